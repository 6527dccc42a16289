"""Formulas, crossed factors and covariates by session, on the inputs that need them."""

import numpy as np
import pytest
from conftest import ROOT

import cogsmith
from cogsmith import CogsmithError
from cogsmith.tasks.cohort import cohort_of
from cogsmith.tasks.design import Variable, read_formula
from cogsmith.tasks.task import load_task

CASES = ROOT / "tests" / "designs"


def effects(case, **options):
    [fit] = cogsmith.fit(CASES / case / "task.yaml", "delta_rule", starts=1, **options)
    return fit, {(row["parameter"], row["term"]): row for row in fit.population.effects}


def design(case, covariates=(), by=(), formulas=()):
    task = load_task(CASES / case / "task.yaml")
    return cohort_of(task, task.participants(), covariates, by, formulas).design


def test_two_factors_within_people_have_both_effects_and_their_interaction():
    fit, found = effects("two_within_factors", by=["drug", "load"])
    drug, load, both = [row for (name, _), row in found.items() if name == "beta"]
    assert (drug["effect"], drug["p"] < 0.01) == (pytest.approx(-2.2, abs=0.6), True)
    assert (load["p"] > 0.05, both["term"]) == (True, f"({drug['term']}) x ({load['term']})")
    assert "beta[placebo,low]" in fit.participants[0].parameters
    assert [row["across"] for row in fit.population.reliability] == ["drug"] * 2 + ["load"] * 2


def test_an_interaction_is_found_for_the_parameter_that_a_formula_names():
    fit, found = effects("group_by_covariate", formulas="beta ~ group * anxiety")
    assert [(name, row["p"] < 0.01) for (name, _), row in found.items()] == [
        ("beta", False),
        ("beta", False),
        ("beta", True),
    ]
    assert fit.population.n_parameters == 2 + 3 + 2


def test_a_covariate_may_change_by_session():
    fit, found = effects("covariate_by_session", by="session", covariates="mood")
    [mood] = [row for (name, term), row in found.items() if name == "beta" and "mood" in term]
    assert (len(fit.participants), mood["p"] < 0.01) == (24, True)
    assert mood["effect"] == pytest.approx(1.45, abs=0.5)


def test_covariates_are_short_for_a_formula_whose_columns_are_plain_products():
    short = design("group_by_covariate", ["group", "anxiety", "group:anxiety"])
    long = design("group_by_covariate", formulas=["~ group * anxiety"])
    assert (short.columns, short.grouping) == (long.columns, (1,))
    _, group, anxiety, both = long.values[:, 0].T
    assert (both, np.ptp(group), anxiety.std(ddof=1)) == (
        pytest.approx(group * anxiety),
        1,
        pytest.approx(1),
    )


def test_names_need_no_quotes_and_functions_are_never_run():
    formula = read_formula("a + b ~ 7d * C(site, 'x y') + log(age) + I(age^2)", ["7d", "site"])
    assert (formula.parameters, formula.references) == (("a", "b"), {"site": "x y"})
    assert formula.products[2:] == (
        (Variable("age", "log"),),
        (Variable("age", "square"),),
        (Variable("7d"), Variable("site")),
    )
    with pytest.raises(CogsmithError, match="Make anything else a column"):
        read_formula("~ print(1)", [])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--formula ~group:anxiety", "Write group * anxiety"),
        ("--formula ~0+group", "drops the intercept"),
        ("--formula ~group+(1|subject)", "already has a random effect"),
        ("--formula ~group+", "cannot be read"),
        ("--formula ~grop", "Is 'group' meant?"),
        ("--formula ~log(group)", "taken as groups"),
        ("--formula bta~group", "No model has a parameter bta"),
        ("--formula beta~group --shared beta", "the same for everyone"),
        ("--mixture", "at least two models"),
        ("random --mixture", "already allows for people who guess"),
        ("--draws 10", "400"),
    ],
)
def test_a_mistake_gets_one_plain_message(run, options, message):
    task = CASES / "group_by_covariate" / "task.yaml"
    code, output, errors = run("fit", str(task), "delta_rule", *options.split())
    assert (code, output) == (1, "")
    assert message in errors
