"""The lab, used in Chromium with no network, against the package as it runs here."""

import csv
import json
import runpy
import shutil
from urllib.parse import urlsplit

import mpmath
import numpy as np
import pytest
from playwright.sync_api import expect

import hmmsym as hs
from tests.book.built import PAGES, ROOT, unavailable

pytestmark = pytest.mark.slow

START = "activation=erf&loss=logistic&teacher=sign&n_over_d=3&p_over_n=0.1:3&lam=0.01"
MODEL = dict(activation="erf", loss="logistic", teacher="sign")
MOST_MEGABYTES = 30


@pytest.fixture(scope="module")
def built_lab(site):
    if not (site / "_static/lab/stored.json").exists():
        unavailable("the book was built without npm, and has no lab")
    expect.set_options(timeout=120_000)
    return site / "_static/lab"


@pytest.fixture(scope="module")
def live(built_lab, long_visit):
    """Python starts once, for all the tests that follow."""
    return long_visit("book/lab")


@pytest.fixture
def lab(live):
    live.set_viewport_size({"width": 1280, "height": 900})
    return open_link(live, START)


def open_link(tab, query):
    tab.evaluate(
        """query => new Promise(done => {
            history.replaceState(null, "", "#elsewhere");
            addEventListener("hashchange", done, {once: true});
            location.hash = query;
        })""",
        query,
    )
    return settled(tab)


def settled(tab, state="idle"):
    tab.wait_for_selector(f"#lab[data-state={state}]")
    return tab


def enter(tab, name, text, state="idle"):
    tab.fill(f"#lab-{name}-value", text)
    tab.press(f"#lab-{name}-value", "Enter")
    settled(tab, state)


def download(tab, kind):
    with tab.expect_download() as saved:
        tab.dispatch_event(f"[data-download={kind}]", "click")
    return saved.value.path()


def table(tab, source="theory", curve=0):
    """The columns of the downloaded table: the swept variable, the value and its error."""
    _, *rows = csv.reader(download(tab, "table").read_text("utf-8-sig").splitlines())
    label = list(dict.fromkeys(row[0] for row in rows))[curve]
    numbers = [row[3:] for row in rows if row[0] == label and row[2] == source]
    return np.array([[float(cell or "nan") for cell in row] for row in numbers]).T


def assert_native(tab, model, curve=0, **held):
    x, y, _ = table(tab, curve=curve)
    native = hs.Model(**model).solve(p_over_n=x, **{"n_over_d": 3, "lam": 0.01} | held)
    assert len(x) > 100 and y == pytest.approx(native.test_error, rel=1e-9)


def test_a_stored_curve_shows_before_python_has_started(built_lab, browser, address):
    with browser.new_context() as context:
        context.route("**/worker.js", lambda route: route.fulfill(content_type="text/javascript"))
        tab = context.new_page()
        tab.goto(f"{address}book/lab.html")
        expect(tab.locator("#lab-chart [aria-label=line]")).to_have_count(2)
        expect(tab.locator("#lab-status")).to_contain_text("Starting Python")
        expect(tab.locator("#lab-status")).to_contain_text("This curve is stored")


def test_a_loss_in_no_catalogue_gets_the_native_numbers(lab):
    loss = "log(1 + exp(1 - 2*y*x)) + max(0, -y*x)^2/3"
    enter(lab, "loss", loss)
    expect(lab.locator("#lab-loss mjx-container")).to_contain_text("max")
    assert_native(lab, MODEL | {"loss": loss})


def test_a_slider_moves_the_curve_by_keyboard_and_a_pin_stays(lab):
    lab.click("#lab-pin")
    for _ in range(5):
        lab.press("#lab-lam-slider", "ArrowRight")
    lam = float(settled(lab).input_value("#lab-lam-value"))
    assert 0.014 < lam < 0.018
    assert_native(lab, MODEL, lam=lam)
    assert_native(lab, MODEL, curve=1)


def test_the_best_penalty_and_none(lab):
    for lam in (0, "optimal"):
        lab.click(f"[data-lam='{lam}']")
        assert_native(settled(lab), MODEL, lam=lam)


def test_a_metric_of_an_ensemble_with_outliers(lab):
    open_link(lab, "activation=erf&loss=huber&teacher=linear&n_over_d=3&p_over_n=0.5:2&lam=0.3")
    lab.select_option("#lab-law", "outliers")
    lab.select_option("[data-setting=plot]", "excess")
    enter(lab, "ensemble", "3")
    x, y, _ = table(lab)
    noise = "outliers(share=0.1, variance=0.1, outlier_variance=25)"
    model = hs.Model("erf", loss="huber", teacher="linear", noise=noise)
    native = model.solve(n_over_d=3, p_over_n=x[::25], lam=0.3).ensemble(3)
    assert y[::25] == pytest.approx(native.excess, rel=1e-9)


def test_fits_lie_on_their_curve_and_not_on_another(lab):
    enter(lab, "lam", "1")
    lab.click("#lab-fit")
    expect(settled(lab).locator(".lab-fits circle")).to_have_count(9)
    x, y, error = table(lab, "fits")
    right, wrong = (hs.Model(**MODEL).solve(n_over_d=n, p_over_n=x, lam=1) for n in (3, 1))
    assert np.all(abs(y - right.test_error) < 4 * error)
    assert np.any(abs(y - wrong.test_error) > 8 * error)
    enter(lab, "lam", "2")
    expect(lab.locator(".lab-fits circle")).to_have_count(0)


def test_long_work_can_be_stopped(lab):
    lab.evaluate("query => location.hash = query", f"{START}&d=200&seeds=1000&fits=true")
    expect(lab.locator("#lab-status")).to_have_text("Fitting…")
    lab.click("#lab-stop")
    enter(lab, "lam", "0.77")
    assert_native(lab, MODEL, lam=0.77)


def test_the_derivation_steps_by_keyboard(lab):
    steps = hs.Model(**MODEL).derivation()
    lab.press("#lab-derivation summary", "Enter")
    for number in range(1, len(steps) + 1):
        expect(lab.locator("#lab-count")).to_have_text(f"Step {number} of {len(steps)}")
        formulas = lab.locator("#lab-step .lab-formula mjx-container")
        expect(formulas).to_have_count(len(steps[number - 1].to_dict(width=38)["formulas"]))
        expect(lab.locator("#lab mjx-merror")).to_have_count(0)
        lab.keyboard.press("ArrowRight")
    lab.keyboard.press("ArrowLeft")
    expect(lab.locator("#lab-count")).to_contain_text(f"Step {len(steps) - 1} ")


def test_fifty_digits_are_the_native_ones(lab):
    open_link(lab, "activation=erf&loss=square&teacher=sign&n_over_d=3&p_over_n=0.1:3&lam=1/7")
    enter(lab, "at", "2/3")
    lab.click("#lab-digits")
    model = hs.Model("erf", loss="square", teacher="sign")
    native = model.solve(n_over_d=3, p_over_n="2/3", lam="1/7", digits=50).test_error
    shown = settled(lab).locator("#lab-point dd").first.inner_text()
    assert len(shown) > 50 and shown == mpmath.nstr(native, 50)


def test_the_downloads_are_those_of_the_model(lab):
    model = hs.Model(**MODEL)
    assert download(lab, "latex").read_text("utf-8") == model.derivation().latex()
    solved = runpy.run_path(str(download(lab, "solver")))["solve"](2, 1, 1)
    native = model.solve(alpha=2, gamma=1, lam=1)
    assert solved["test_error"] == pytest.approx(native.test_error, rel=1e-7)
    assert "loss='logistic'" in download(lab, "python").read_text("utf-8")
    assert "separability" in download(lab, "figure").read_text("utf-8")


def test_a_link_reopens_the_whole_view(lab, visit):
    teacher = "Piecewise((1, x >= 1/2), (-1, True))"
    enter(lab, "teacher", teacher)
    lab.click("#lab-pin")
    enter(lab, "loss", "max(0, 1 - y*x)^2/2 + 0")
    enter(lab, "rho", "2")
    lab.click("#lab-derivation summary")
    expect(lab.locator("#lab-count")).to_contain_text("Step 1 ")
    lab.click("#lab-next")
    lab.wait_for_url("**step=2**")
    reopened = settled(visit("book/lab", f"#{urlsplit(lab.url).fragment}"))
    expect(reopened.locator("#lab-count")).to_contain_text("Step 2 ")
    assert_native(reopened, MODEL | dict(teacher=teacher, loss="squared_hinge", rho=2))
    assert_native(reopened, MODEL | dict(teacher=teacher), curve=1)


@pytest.mark.parametrize(
    ("name", "bad", "words", "good"),
    [("loss", "sin(y*x)", "convex", "logistic"), ("lam", "-1", "-1", "1/100")],
)
def test_bad_input_is_named_beside_its_field_and_can_be_mended(lab, name, bad, words, good):
    line = lab.locator("#lab-chart [aria-label=line] path")
    before = line.get_attribute("d")
    enter(lab, name, bad, "refused")
    expect(lab.locator(f"#lab-{name}-value ~ .lab-message")).to_contain_text(words)
    expect(lab.locator("#lab-chart")).to_have_attribute("data-current", "false")
    assert line.get_attribute("d") == before
    enter(lab, name, good)
    expect(lab.locator(".lab-message:visible")).to_have_count(0)
    assert_native(lab, MODEL)


def test_text_from_a_link_stays_text(lab):
    markup = "<img src=x onerror=document.title=1>"
    lab.evaluate("query => location.hash = query", f"{START}&pin=loss={markup}&rho={markup}")
    expect(settled(lab, "refused").locator("#lab-rho .lab-message")).to_contain_text("<img")
    assert not lab.locator("#lab img").count()


def test_a_link_is_followed_even_if_the_address_is_rewritten_at_that_moment(lab):
    follow = "query => { location.hash = query; history.replaceState(null, '', '#elsewhere'); }"
    lab.evaluate(follow, f"{START}&rho=-1")
    expect(settled(lab, "refused").locator("#lab-rho .lab-message")).to_contain_text("-1")


def test_it_fits_a_phone(lab):
    lab.set_viewport_size({"width": 375, "height": 700})
    expect(lab.locator("#lab-chart > svg")).to_be_visible()
    lab.wait_for_function("document.documentElement.scrollWidth <= 375")


def test_every_example_and_every_link_in_the_book_is_drawn(lab, built_lab, site):
    soup = pytest.importorskip("bs4").BeautifulSoup
    examples = json.loads((built_lab / "stored.json").read_text("utf-8"))["examples"]
    queries = {example["query"] for example in examples}
    for page in PAGES:
        article = soup((site / f"{page}.html").read_text("utf-8"), "html.parser").article
        links = [urlsplit(link["href"]) for link in article.select("a[href*='lab.html#']")]
        queries |= {link.fragment for link in links if "=" in link.fragment}
    assert len(queries) > len(examples) + 10
    faults = {}
    for query in sorted(queries):
        lab.evaluate("query => location.hash = query", query)
        lab.wait_for_timeout(50)
        lab.wait_for_selector("#lab:is([data-state=idle], [data-state=refused])")
        if said := lab.locator(".lab-message:visible, #lab-notes :text('gaps')").all_inner_texts():
            faults[query] = said
    assert not faults


def test_only_the_lab_downloads_its_runtime_and_that_is_small(built_lab, site, browser, address):
    with browser.new_context() as context:
        paths = set()
        context.on("request", lambda request: paths.add(urlsplit(request.url).path))
        tab = context.new_page()
        tab.goto(f"{address}book/index.html", wait_until="networkidle")
        assert not [path for path in paths if "/lab/" in path]
        paths.clear()
        tab.goto(f"{address}book/lab.html")
        tab.wait_for_selector("#lab[data-state=idle]", timeout=120_000)
    files = [site / path[1:] for path in paths if path.startswith("/")]
    assert any(file.suffix == ".wasm" for file in files)
    assert sum(file.stat().st_size for file in files) < MOST_MEGABYTES * 1e6


def test_from_a_file_the_page_gives_the_command_that_serves_it(built_lab, site, browser):
    with browser.new_context() as context:
        tab = context.new_page()
        tab.goto((site / "book/lab.html").as_uri())
        command = tab.locator("#lab-needs-server code")
        expect(command).to_be_visible()
        assert command.inner_text() in (ROOT / "README.md").read_text("utf-8")


def test_without_npm_the_book_builds_and_says_that_it_has_no_lab(tmp_path, monkeypatch):
    build = pytest.importorskip("sphinx.cmd.build", reason="the book extra is not installed")
    (tmp_path / "conf.py").write_text("extensions = ['lab']")
    (tmp_path / "index.rst").write_text("The lab\n=======\n\n.. lab::\n")
    monkeypatch.setattr(shutil, "which", lambda _: None)
    monkeypatch.delenv("CI", raising=False)
    assert build.main(["-q", str(tmp_path), str(tmp_path / "site")]) == 0
    assert "has no lab" in (tmp_path / "site/index.html").read_text("utf-8")
    monkeypatch.setenv("CI", "true")
    assert build.main(["-q", str(tmp_path), str(tmp_path / "site")]) != 0
