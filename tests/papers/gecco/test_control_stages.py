"""The controls' tables on planted records, and their stages with a scripted LLM."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import change, make_tiny
from mock_endpoint import completion, handler_for

from cogsmith.papers.gecco import agents, contamination, identification
from cogsmith.papers.gecco import control_tables as tables
from cogsmith.papers.gecco.regressions import Effects
from cogsmith.search.record import load_search
from cogsmith.storage import read_record
from cogsmith.study.folder import make_study
from cogsmith.study.params import REPORT, control_folder
from cogsmith.study.stages import controls


def test_only_clear_ablations_are_named():
    table = pd.DataFrame(
        {"effect": ["no_data", "no_template"], "estimate": [9, 4], "p": [0.3, 0.01]}
    )
    assert tables.ablations("m", Effects(table, ())).finding.endswith(": no_template (+4.0).")


@pytest.mark.parametrize(
    ("memorised", "novel", "ending"),
    [(3, -1, "controls apart."), (0, -1, "says little."), (3, 2, "says little.")],
)
def test_logprober_is_trusted_only_if_it_passes_both_controls(memorised, novel, ending):
    logs = {"memorised control": memorised, "novel control": novel}
    logs |= {"a prompt": 1.2, "b prompt": 0.8, "c prompt": 0}
    record = {"fits": {name: {"log B": x} for name, x in logs.items()}, "curves": {"x": [0, -1]}}
    finding = tables.contamination("m", record).finding
    assert ("flags 1 of 3 prompts" in finding, finding.endswith(ending)) == (True, True)


def test_a_generated_model_counts_unless_it_is_clearly_worse():
    def record(bic, p):
        return {"bic": {"truth": 50, **bic}, "p_against_truth": p, "template_agreement": 0.5}

    records = {
        "better": record({"winner": 40}, 0.001),
        "within noise": record({"winner": 52}, 0.4),
        "worse": record({"winner": 70}, 0.001),
        "also worse": record({"winner": 60}, 0.04),
        "failed": record({}, None),
    }
    assert "for 2 of 5 groups" in tables.generation("m", records).finding


def test_the_reader_and_the_programs_are_counted():
    rows = {name: {"t": t} for name, t in zip("abc", (2, 0.1, -3), strict=True)}
    assert "in 2 of 3 comparisons" in tables.variance("r", {"task": {"rows": rows}}).finding
    programs = [{"validation": 0.7}, {"error": "no name x"}, {"error": "too slow"}]
    record = {"programs": programs, "test": [0.9, 0.5], "by_bic": [0.6, 0.8], "best": "code"}
    assert "1 ran. The best is right for 70%" in tables.learners("m", record).finding


class Reader:
    """It knows the memorised text after its first words, and is steadily surprised by the rest."""

    context = 4000

    class tokenizer:
        encode = staticmethod(lambda text, **_: list(text.encode()))

    def token_log_probabilities(self, text):
        known = text == contamination.memorised_text()
        return -3 * np.exp(-np.arange(100) / 5) if known else np.full(100, -3.0)

    def next_token_log_probabilities(self, tokens, positions):
        return np.full((len(positions), 256), -np.log(256))


LEARNER = """def model(task, rate=(0, 1), beta=(0, 10), bias=(-2, 2)):
    values = np.zeros(2)
    while task.next_trial():
        choice = task.choose(softmax((beta * values[0], beta * values[1] + bias)))
        values[choice] += rate * (task.reward - values[choice])
        values[1 - choice] += rate * (task.forgone - values[1 - choice])
"""
COIN = "def model(task, x=(0, 1)):\n    while task.next_trial():\n        task.choose((x, 1 - x))\n"


def answer(body):
    """It can only write a learner where the prompt describes the task."""
    prompt = body["messages"][-1]["content"]
    if "Which model made" in prompt:
        return completion("Answer: model 1")
    if "identify(choices" in prompt:
        return completion("```python\ndef identify(choices, rewards):\n    return 2\n```")
    return completion(LEARNER if "two symbols" in prompt else COIN)


@pytest.mark.slow
def test_every_control_runs_and_its_table_shows_what_was_planted(run, serve, monkeypatch):
    monkeypatch.setattr(controls, "open_reader", lambda *_: Reader())
    monkeypatch.setattr(agents, "_N_LEARNERS", 20)
    monkeypatch.setattr(identification, "NOISES", (0,))
    conditions, task = ["no_description", "aic", "own_template"], "learning_full"
    make_tiny(make_study(Path(), simulated=True), has_library=False)
    with serve(handler_for(answer, [])) as url:
        change(
            ".",
            llms={"m": {"model": "scripted", "base_url": url}, "r": {"model": "reader"}},
            proposers=["m"],
            search={"library": False, "metric": "bic", "runs": 2, "repairs": 0, "reruns": 0},
            comparison={"gru": False, "simulations": 1},
            controls={
                "llms": ["m"],
                "tasks": [task],
                "conditions": conditions,
                "agents": ["tallying_0"],
                "agent_search": {"runs": 1},
                "identification_runs": 2,
                "programs": 1,
                "readers": ["r"],
            },
        )
        for stage in [
            ("validate",),
            ("prepare_task", task),
            *((name, task, "m") for name in ("search", "compare")),
            *(("vary_search", task, condition, "m") for condition in conditions),
            ("generate", "tallying_0", "m"),
            *((name, "m") for name in ("identify_heuristics", "identify_learners", "logprober")),
            ("explainable_variance", task, "r"),
            ("controls_report",),
        ]:
            code, _, err = run("stage", *stage)
            assert code == 0, err

    def table(name):
        return pd.read_csv(REPORT / "controls" / f"{name}.csv")

    best = table("conditions-m").set_index("condition")
    gain = best["template bic"]["full prompt"] - best["best bic"]["full prompt"]
    assert gain > 0
    assert best["best bic"]["no_description"] == best["template bic"]["full prompt"]
    assert best["template bic"]["own_template"] == pytest.approx(
        best["best bic"]["full prompt"], abs=0.01
    )
    assert load_search(control_folder(task, "aic", "m") / "search").settings.metric == "aic"
    [effect] = table("ablations-m").itertuples()
    assert (effect.effect, effect.estimate) == ("no_description", pytest.approx(gain, abs=0.01))
    assert table("logprober-m")["flagged"].tolist() == ["yes", "no", "no"]
    assert set(table("heuristics-m")[list(identification.STYLES)].stack()) == {0.5}
    assert table("learners-m")["the LLM's program"].tolist() == [0, 1]
    [generated] = table("generation-m").to_dict("records")
    assert generated["winner bic"] > generated["truth bic"]
    assert generated["agreement"] == pytest.approx(0.5, abs=0.1)
    as_in_the_paper, held_out = table("variance-r").to_dict("records")
    assert as_in_the_paper["LLM"] / held_out["LLM"] == pytest.approx(8 * 4, rel=0.15)
    findings = " ".join(read_record(REPORT / "controls" / "section.json")["findings"])
    assert re.search("tells its two controls apart.*for 0 of 1 groups.*in 2 of 2 comp", findings)
