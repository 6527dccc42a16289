from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

from cogsmith.fits.comparison import compare
from cogsmith.fits.cross_validation import Row, Score
from cogsmith.fits.result import Fit, ParticipantFit
from cogsmith.models.contract import Model
from cogsmith.papers.arithmetic_gpt.prediction.combined import COMBINED, THEORIES
from cogsmith.papers.arithmetic_gpt.probe import PAPERS_PROBE
from cogsmith.papers.arithmetic_gpt.report.choice_tables import Result, findings, worth_of_combining
from cogsmith.papers.gecco import discovery_tables
from cogsmith.report import figures
from cogsmith.report.page import render_page
from cogsmith.report.population_tables import column_notes
from cogsmith.report.sections import Code, Picture, Section
from cogsmith.report.tables import Table, grid

MARKUP = "<script>document.title = 'ran'</script> {{ 7 * 7 }}"


@pytest.fixture
def page():
    cells = pd.DataFrame(
        {"model": [MARKUP, "=1+1"], **{f"dataset {n}": [1.5, 2.5] for n in range(12)}}
    )
    items = [
        MARKUP,
        Table("scores", MARKUP, cells, (MARKUP,)),
        Picture("curves", "$x^$", figures.cumulative({"text": [0, -1, -3]})),
        Code("winner", MARKUP, f"# {MARKUP * 5}"),
    ]
    section = Section("Part", "A recipe.", [MARKUP], items, ["A detail."])
    section.save(Path("part"), "quick", simulated=True)
    return render_page([Path("part")], True, ["The sweep"], {"LLM": MARKUP})


def test_text_stays_text_in_the_page_and_the_exports(page):
    assert "<script>" not in page
    assert "{{ 7 * 7 }}" in page
    assert pd.read_csv("part/scores.csv").iloc[1][["model", "data"]].tolist() == [
        "'=1+1",
        "simulated",
    ]
    assert r"\{\{ 7 {*} 7 \}\}" in Path("part/scores.tex").read_text()


def test_the_opening_covers_every_dataset_and_leaves_details_to_their_section(page):
    opening, _, rest = page.partition("<nav>")
    assert ("A detail." in opening, "A detail." in rest) == (False, True)
    scores = {"a": (0.6, 0.3), "b": (0.5, 0.4), "c": (0.1, 0.8)}
    results = [
        Result(dataset, model, False, Row(PAPERS_PROBE, Score(r2, 0, r2, 0, ()), None))
        for dataset, pair in scores.items()
        for model, r2 in zip(("ecological", "untrained"), pair, strict=True)
    ]
    [line] = findings(results, tuned=["a"])
    assert "60% on a, where our recipe was tuned (untrained: 30%)" in line
    assert "10% on c (untrained: 80%)" in line


def test_the_combined_predictor_is_compared_with_trees_and_with_the_theory():
    def result(dataset, model, name, *folds):
        mean = sum(folds) / len(folds)
        return Result(dataset, model, False, Row(name, Score(mean, 0, mean, 0, folds), None))

    first, second = worth_of_combining(
        [
            result("a", "baselines", "trees", 0.69, 0.70, 0.71),
            result("c", "baselines", "trees", 0.10, 0.20, 0.30),
            result("a", "predictor", THEORIES[0], 0.70, 0.79, 0.88),
            result("a", "predictor", COMBINED, 0.78, 0.80, 0.82),
            result("b", "predictor", THEORIES[0], 0.59, 0.60, 0.61),
            result("b", "predictor", COMBINED, 0.50, 0.50, 0.50),
        ]
    )
    # t is 0.1 / (0.01 * sqrt(1/3 + 1/2)), and on 2 degrees p is 1 - t / sqrt(t² + 2).
    assert "80.0% on a. It is better than trees alone (+10.0 points, p = 0.0082)." in first
    assert "not detectably different from the discovered theory (+1.0 points" in first
    assert "50.0% on b. It is worse than the discovered theory (-10.0 points" in second


def test_the_opening_names_the_winner_and_tells_a_tie_on_bic_from_a_loss_on_new_people():
    fit = SimpleNamespace(model=SimpleNamespace(source="def model(task): pass"))
    job = "delta_rule@1 + delta_rule@2 + lapse + beta_1=beta_2; shared: lapse"
    chosen = SimpleNamespace(name="library_3", is_composed=True, job=job, parts=())
    settings = SimpleNamespace(metric="bic")
    search = SimpleNamespace(settings=settings, winner=fit, chosen=chosen, credit="the library")
    verdict = {
        "pair": [{"bic": 53}, {"model": "rival", "bic": 52, "t": -0.3, "p": 0.7}],
        "pair_on_new_people": [{"p_new_person": 0.6}, {"p_new_person": 0.7, "t": -4.8, "p": 0.001}],
    }
    found = discovery_tables.Discovery("task", "llm", search, verdict, None, {}, False)
    [summary], _ = discovery_tables.findings([found])
    assert "the best model is by the library: delta rule, lapse." in summary
    assert "its BIC is not clearly different from that of its main rival, rival." in summary
    assert "are worse than the rival's (a typical response gets 0.600 against 0.700)" in summary


def test_only_a_probability_is_shown_as_under_a_thousandth():
    cells = pd.DataFrame({"sem": [0.00012, 0.0], "bias": [-0.00034, 0.25], "p": [0.00012, 0.0]})
    assert grid(cells)[1:] == [["0.00012", "-0.00034", "<0.001"], ["0", "0.250", "<0.001"]]


@pytest.mark.parametrize(("gain", "disagree"), [(60, True), (5, False)])
def test_a_note_explains_when_one_persons_gain_outweighs_the_rest(gain, disagree):
    def fit(name, nlls):
        people = [ParticipantFit(str(n), 100, nll, {}) for n, nll in enumerate(nlls)]
        return Fit(Model(name, "def model(task): pass"), tuple(people), True, ())

    cells = compare([fit("common", [50] * 9 + [10 + gain]), fit("rare", [53] * 9 + [10])])
    notes = [note[:60] for note in column_notes(cells, ("choices",))]
    expected = "The mean BIC favours rare, and the exceedance common. The me"
    assert notes == ([expected] if disagree else [])


@pytest.mark.slow
def test_in_a_browser_it_needs_no_network_and_fits_a_phone(page, browser):
    Path("report.html").write_text(page, "utf-8")
    with browser.new_page(offline=True) as tab:
        requests = []
        tab.on("request", lambda request: requests.append(request.url))
        tab.goto(address := Path("report.html").absolute().as_uri())
        assert tab.title() == "cogsmith report (simulated data)"
        assert tab.inner_text("#findings").strip() == MARKUP
        assert tab.evaluate("document.images[0].naturalWidth") > 500
        for width in (360, 1400):
            tab.set_viewport_size({"width": width, "height": 800})
            assert tab.evaluate("document.documentElement.scrollWidth") <= width
        with tab.expect_download() as saving:
            tab.click("text=PDF")
        assert saving.value.path().read_bytes() == Path("part/curves.pdf").read_bytes()
    assert [url for url in requests if not url.startswith("data:")] == [address]
