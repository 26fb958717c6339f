"""Speed and memory against their targets. Run: python -m tests.benchmarks.speed"""

import subprocess
import sys
from functools import partial

import numpy as np

import hmmsym as hs
from hmmsym.definitions.activations import ACTIVATIONS
from tests import sweeps
from tests.benchmarks import baseline
from tests.benchmarks.features import seconds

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


def in_turn(rounds):
    """The mean seconds of each column of jobs. They take turns, as a machine's pace drifts."""
    return np.mean([[seconds(job) for job in jobs] for jobs in rounds], axis=0)


def repeated(job, count):
    return lambda: [job() for _ in range(count)]


def against_the_baseline():
    assert abs(baseline.solve(**POINT) - MODEL.solve(**POINT).test_error) < 1e-7
    jobs = partial(baseline.solve, **POINT), repeated(partial(MODEL.solve, **POINT), 200)
    slow, fast = in_turn([jobs] * 5) / [1, 200]
    print(f"one point: {1e3 * fast:.2f} ms, baseline {slow:.2f} s, {slow / fast:,.0f}x (1,000x)")
    ours, widths = repeated(partial(curve, MODEL), 20), np.linspace(0.25, 5, 200)[10::20]
    rounds = [(partial(baseline.solve, 1 / w, 1 / (4 * w), 0.1), ours) for w in widths]
    slow, fast = in_turn(rounds) / [1, 20 * 200]
    print(f"on a curve: {1e3 * fast:.3f} ms, baseline {slow:.2f} s, {slow / fast:,.0f}x (20,000x)")
    typed = MODEL.replace(activation="2*Heaviside(x) - 1", loss="ln(1 + e^(-x y))")
    curve(typed)
    jobs = partial(curve, MODEL), partial(curve, typed), partial(curve, MODEL, 2000)
    named, twin, longer = in_turn([jobs] * 20)
    print(f"typed formulas: {twin / named:.2f}x as long (2x)")
    print(f"ten times the points: {longer / named:.1f}x as long (12x)")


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


if __name__ == "__main__":
    print("Processor time; targets in brackets.")
    for part in (against_the_baseline, digits, grid, special_cases, derivations):
        part()
