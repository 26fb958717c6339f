"""A message marks the arguments that it mentions, and leaves a user's text alone."""

import pickle

import pytest

import hmmsym as hs
from hmmsym.cli import main
from hmmsym.errors import InputError, NeedsTeacherError, marked, message_of


@pytest.mark.parametrize(
    "model, point, argument",
    [
        ({"rho": -1}, {}, "rho"),
        ({"noise": "a lot"}, {}, "noise"),
        ({"loss": "logistc"}, {}, "loss"),
        ({"teacher": "heaviside"}, {}, "teacher"),
        ({"projection": "normal"}, {}, "projection"),
        ({}, {"alpha": -1}, "alpha"),
        ({}, {"lam": "best"}, "lam"),
        ({}, {"on_failure": "skip"}, "on_failure"),
        ({"intercept": "yes"}, {}, "intercept"),
        ({}, {"digits": 0}, "digits"),
        ({}, {"n_over_d": 2}, None),
    ],
)
def test_an_error_names_the_argument_at_fault(model, point, argument):
    with pytest.raises(InputError) as caught:
        hs.Model("erf", **model).solve(**{"alpha": 2, "gamma": 1, "lam": 1} | point)
    assert caught.value.argument == argument
    assert "`" not in str(caught.value)


@pytest.mark.parametrize("kind", [InputError, NeedsTeacherError])
def test_an_error_pickles_with_its_marks(kind):
    error = kind("`a` {0} %s: " + marked("pass `centre=True`") + "!", argument="hidden")
    copy = pickle.loads(pickle.dumps(error))
    assert (str(copy), copy.argument) == ("`a` {0} %s: pass centre=True!", "hidden")
    assert message_of(copy).parts == ["`a` {0} %s: pass ", "centre=True", "!"]


@pytest.mark.parametrize("formula", ["x + n_over_d", "x + n_jobs", "x + `d` {0} %s intercept=True"])
def test_the_command_quotes_a_formula_as_it_was_typed(formula, capsys):
    assert main(["derive", "--activation", formula]) == 2
    assert repr(formula) in capsys.readouterr().err
