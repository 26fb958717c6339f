"""Threads leave each other's precision alone, and the user's."""

import traceback
from concurrent.futures import ThreadPoolExecutor

import mpmath
import pytest
import sympy as sp

import hmmsym as hs
from hmmsym import experiments, threads
from hmmsym.results.margin import margin_bound
from hmmsym.results.separability import candes_sur

POINT = {"alpha": 2, "gamma": 0.5, "lam": 0.1}


@pytest.mark.slow
def test_threads_get_the_digits_of_a_serial_run():
    def work(k):
        model = hs.Model(f"tanh({k + 2}x/7)", loss=f"huber(delta={k + 1})", noise=0.25)
        return model.solve(**POINT, digits=(15, 60)[k % 2]).test_error

    with mpmath.workdps(23):
        with ThreadPoolExecutor(4) as pool:
            together = list(pool.map(work, range(8)))
        assert mpmath.mp.dps == 23
    for k, value in enumerate(together):
        assert abs(value - work(k)) < 10.0 ** -(15, 60)[k % 2]


def use_everything():
    """Formulas that no other test uses, so that no cache hides the work."""
    loss = "softplus(-erf(1)*y*x) + max(0, tanh(1) - y*x)"
    model = hs.Model("erf(x - tanh(2))", loss=loss, teacher="sign(x - erf(1/3))", rho="tanh(3)")
    solution = model.solve(**POINT)
    shown = [model.kappas, model.channel, model.equations, model.equations.paper_form(), solution]
    shown += [model.derivation(), model.derivation()[0], hs.kernel("erf(x*tanh(4))")]
    shown += [hs.Deep(["erf(x*erf(2))", "tanh"], hidden=["tanh(5)"]), model]
    for value in shown:
        repr(value)
        for method in ("_repr_latex_", "_repr_markdown_", "latex"):
            getattr(value, method, str)()
    other = model.replace(loss="max(0, erf(3) - y*x)", noise="erf(1/5)")
    for name in ("prox", "likelihood", "V_hat", "m_hat", "test_error", "conditions", "closed_form"):
        getattr(other.channel, name)
    list(other.iterate(**POINT, steps=2))
    other.to_python(), other.solve(**POINT).check(), other.kappas.hermite(3), other.kappas.k_star
    other.separability(gamma=1), other.bayes_error(alpha=1, gamma=1), candes_sur(1.25)
    margin_bound(other.solve(**POINT))
    escaping = other.replace(loss="softplus(-erf(4)*y*x)", intercept=False)
    escaping.simulate(alpha=[30, 0.5], gamma=1, lam=0, d=10, seeds=2, n_jobs=2)
    experiments.draw_data(hs.Model("tanh(x*erf(5))", rho="erf(6)"), n=3, p=3, d=3)
    experiments.fit([[1.0], [2.0]], [2.0, 3.0], loss="cosh(erf(7)*(y - x))", lam=1)
    experiments.train_first_layer(hs.Model("tanh(x*erf(8))"), step=1, n=8, p=4, d=4)
    hs.kernel("tanh(x*erf(9))")(0.5)
    repr(hs.mei_montanari("tanh(x*erf(1/7))", psi1=2, psi2=3, lam=0.1, digits=20))


@pytest.mark.slow
def test_the_precision_changes_only_under_the_lock(monkeypatch):
    context, unguarded = type(mpmath.mp), set()

    def watched(setting):
        def change(self, value):
            if self is mpmath.mp and not threads.LOCK._is_owned():
                frames = [f for f in traceback.extract_stack() if "/hmmsym/" in f.filename]
                unguarded.add(" > ".join(f"{f.filename[-20:]}:{f.lineno}" for f in frames[:6]))
            setting.fset(self, value)

        return property(setting.fget, change)

    for name in ("prec", "dps"):
        monkeypatch.setattr(context, name, watched(getattr(context, name)))
    sp.core.cache.clear_cache()
    use_everything()
    assert not unguarded, "\n".join(sorted(unguarded))
