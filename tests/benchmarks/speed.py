"""Speed and memory against their targets. Run: python -m tests.benchmarks.speed [PART ...]

A part is one of the functions in `PARTS`. With none named, all of them run.
"""

import subprocess
import sys
from functools import partial

import numpy as np

import hmmsym as hs
from hmmsym.definitions.activations import ACTIVATIONS
from tests import sweeps
from tests.benchmarks import baseline
from tests.benchmarks.timing import in_turn, seconds

MODEL = hs.Model("sign", loss="logistic", teacher="sign", projection="orthogonal")
POINT = {"alpha": 2, "gamma": 0.5, "lam": 0.1}


def curve(model, count=200):
    return model.solve(n_over_d=4, p_over_n=np.linspace(0.25, 5, count), lam=0.1, progress=False)


def fresh(setup, work):
    """Seconds and peak gigabytes of `work` in a new process, where nothing is cached."""
    code = (
        f"import resource, time, numpy as np, hmmsym as hs\n{setup}\n"
        f"start = time.process_time()\n{work}\n"
        "print(time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)"
    )
    time, peak = map(float, subprocess.check_output([sys.executable, "-c", code]).split())
    return time, peak * (1 if sys.platform == "darwin" else 1024) / 1e9


def repeated(job, count):
    return lambda: [job() for _ in range(count)]


def against_the_baseline():
    assert abs(baseline.solve(**POINT) - MODEL.solve(**POINT).test_error) < 1e-7
    jobs = partial(baseline.solve, **POINT), repeated(partial(MODEL.solve, **POINT), 400)
    slow, fast = in_turn([jobs] * 12) / [1, 400]
    print(f"one point: {1e3 * fast:.2f} ms, baseline {slow:.2f} s, {slow / fast:,.0f}x (600x)")
    ours, widths = repeated(partial(curve, MODEL), 60), np.linspace(0.25, 5, 200)[10::20]
    rounds = [(partial(baseline.solve, 1 / w, 1 / (4 * w), 0.1), ours) for w in widths]
    slow, fast = in_turn(rounds) / [1, 60 * 200]
    print(f"on a curve: {1e3 * fast:.3f} ms, baseline {slow:.2f} s, {slow / fast:,.0f}x (20,000x)")
    typed = MODEL.replace(activation="2*Heaviside(x) - 1", loss="ln(1 + e^(-x y))")
    curve(typed)
    jobs = partial(curve, MODEL), partial(curve, typed), partial(curve, MODEL, 2000)
    named, twin, longer = in_turn([jobs] * 20)
    print(f"typed formulas: {twin / named:.2f}x as long (2x)")
    print(f"ten times the points: {longer / named:.1f}x as long (12x)")


def other_models():
    """What a slider waits for."""

    def slider(model, lam=0.01, every=1):
        widths = np.linspace(0.05, 5, 100)[every // 2 :: every]
        return partial(model.solve, n_over_d=3, p_over_n=widths, lam=lam, progress=False)

    def report(name, job, unit, target):
        job(), unit()  # the first call compiles
        time, one = in_turn([(job, repeated(unit, 15))] * 20) / [1, 15]
        print(f"{name}: {time:.3f} s, {time / one:.1f} units of {one:.3f} s ({target})", flush=True)

    logistic = hs.Model("sign", loss="logistic", teacher="sign")
    huber = hs.Model("relu", loss="huber", teacher="relu", noise=0.25)
    log_cosh = hs.Model("tanh", loss="log(cosh(y - x))", teacher="tanh", noise=0.25)
    print("A curve of 100 points, in units of the logistic one:")
    report("Huber", slider(huber), slider(logistic), 5)
    report("log-cosh", slider(log_cosh), slider(logistic), 25)
    print("The best penalty, in units of the same points at one penalty:")
    report("logistic", slider(logistic, "optimal"), slider(logistic), 20)
    report("Huber", slider(huber, "optimal"), slider(huber), 20)
    report("log-cosh, 20 points", slider(log_cosh, "optimal", 5), slider(log_cosh, every=5), 20)


AWKWARD = [
    "hs.Model('erf', loss='|y-x|^1.1', noise=0.25).solve(**P)",
    "hs.Model('erf', loss='|y-x|^1.2', noise=0.1).solve(alpha=0.6, gamma=0.5, lam=1e-10)",
    "hs.Model('erf', loss='logistic', teacher='logit', rho=1e6).solve(**P)",
    "hs.Model('erf', loss='logistic', teacher='sign(x-1)', rho=1e-8).solve(**P)",
    "hs.Model('erf', loss='logistic', teacher='exp(-1000*(x-1)^2)', labels='binary').solve(**P)",
    "hs.Model(features=hs.Deep(['tanh'] * 10, hidden=[2] * 9)).solve(**P)",
    "hs.Model('gelu(' * 12 + 'x' + ')' * 12).solve(**P)",
    "hs.Model('silu(' * 24 + 'x' + ')' * 24).solve(**P)",
]


def awkward_models():
    """Each must be solved or refused soon, in a new process."""
    for case in AWKWARD:
        work = f"with suppress(hs.InputError, hs.ConvergenceError): {case}"
        time, _ = fresh(f"from contextlib import suppress\nP = {POINT}", work)
        print(f"{time:.1f} s (5 s): {case}", flush=True)
    work = f"hs.Model('erf', loss='logistic', teacher='sign').solve(**{POINT}, digits=900)"
    try:
        command = [sys.executable, "-c", f"import hmmsym as hs; {work}"]
        shown = subprocess.run(command, capture_output=True, timeout=10).stderr
    except subprocess.TimeoutExpired as running:
        shown = running.stderr or b""
    print(f"900 digits show their progress: {b'point' in shown} (True)")


def building():
    """The first solve of a model, which derives and compiles its equations."""
    solve = "hs.Model(features=hs.Deep(['tanh'] * {0}, hidden=[2] * ({0} - 1))).solve(**P)"
    warm = f"P = {POINT}\nhs.Model('erf').solve(**P)"
    times = {depth: fresh(warm, solve.format(depth))[0] for depth in (5, 10, 20, 40)}
    each = ", ".join(f"{time / depth:.2f} s at {depth}" for depth, time in times.items())
    print(f"building tanh layers, each: {each} (no growth with depth)")
    MODEL.solve(**POINT)
    for change in ({"loss": "log(1 + exp(-2*y*x)) + x^2/10"}, {"noise": 0.3}, {"rho": 1.7}):
        time = seconds(lambda change=change: MODEL.replace(**change).solve(**POINT))
        print(f"a first point with {change}: {1e3 * time:.0f} ms")


def long_spectrum():
    time, peak = fresh(
        "t = np.random.default_rng(0).exponential(size=10_000)\n"
        "model = hs.Model('sign', loss='logistic', teacher='sign', projection=t / t.mean())",
        "model.solve(n_over_d=4, p_over_n=np.linspace(0.25, 5, 200), lam=0.1, progress=False)",
    )
    print(f"10,000 eigenvalues, 200 points: {time:.1f} s, {1e3 * peak:.0f} MB (300 MB)")


def bias_and_variance():
    for name, model in (("ridge", hs.Model("relu", noise=0.25)), ("logistic", MODEL)):
        curve(model, 2).bias_variance()
        split = seconds(lambda model=model: curve(model, 100).bias_variance().variance)
        terms = seconds(lambda model=model: curve(model, 100).bias_variance().terms)
        print(f"bias and variance of 100 points, {name}: {split:.2f} s, by source {terms:.2f} s")


def grid():
    time, peak = fresh(
        "model = hs.Model('sign', loss='logistic', teacher='sign')\n"
        "axis = np.geomspace(0.01, 100, 300)",
        "model.solve(alpha=axis[:, None], gamma=axis, lam=1e-3, progress=False)",
    )
    print(f"a 300 x 300 logistic grid: {time:.0f} s, {peak:.2f} GB (1 GB)")


def digits():
    for name, model, target in (("ridge", hs.Model("relu"), 1), ("logistic", MODEL, 20)):
        time = seconds(lambda model=model: model.solve(**POINT, digits=50))
        print(f"50 digits, {name}: {time:.2f} s ({target} s)")


def derivations():
    models = [(name, "logistic", "sign") for name in ACTIVATIONS]
    models += [("relu", loss, teacher) for loss, teacher in sweeps.pairs()]
    work = "hs.Model({!r}, loss={!r}, teacher={!r}).derivation()"
    times = {model: fresh("", work.format(*model))[0] for model in models}
    worst = max(times, key=times.get)
    median = np.median(list(times.values()))
    print(f"deriving: median {median:.2f} s, worst {times[worst]:.2f} s for {worst} (2 s)")


def special_cases():
    time, peak = fresh("", "assert hs.verify().ok")
    print(f"verify: {time:.1f} s (60 s), {peak:.2f} GB (1 GB)")
    time = seconds(lambda: hs.rademacher(np.geomspace(2, 1e4, 100)))
    print(f"100 one-step Rademacher points: {time:.1f} s (5 s)")


PARTS = (
    # Memory comes first, as a new process's peak starts from its parent's.
    *(long_spectrum, grid, special_cases, against_the_baseline, other_models, awkward_models),
    *(building, bias_and_variance, digits, derivations),
)

if __name__ == "__main__":
    print("Processor time; targets in brackets.")
    named = {part.__name__: part for part in PARTS}
    for name in sys.argv[1:] or named:
        named[name]()
