import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from cogsmith import CogsmithError
from cogsmith.papers.arithmetic_gpt.network import tokenizer
from cogsmith.papers.arithmetic_gpt.network.equations import generate, sample_values
from cogsmith.papers.arithmetic_gpt.network.settings import EquationSettings


def texts(settings):
    return [tokenizer.decode(row).removesuffix("<END>") for row in generate(settings)]


def test_the_vocabulary_has_320_tokens_and_tells_decimals_apart():
    assert len(set(tokenizer.VOCABULARY)) == 320
    assert tokenizer.encode("0.05") != tokenizer.encode("0.5")
    with pytest.raises(CogsmithError, match="'/'"):
        tokenizer.encode("1/2")


@given(st.lists(st.sampled_from([*"0123456789+-*.^=", "<AMB>"])).map("".join))
def test_any_expression_round_trips(text):
    assert tokenizer.decode(tokenizer.encode(text)) == text


@pytest.mark.parametrize("variant", ["uniform", "ecological"])
def test_python_agrees_with_every_answer_and_the_tokenizer_with_every_token(variant):
    settings = EquationSettings(count=3000, terms=(1, 2, 3, 4), gamble_share=0.4, ambiguous_share=0)
    for row in generate(settings.variant(variant)):
        text = tokenizer.decode(row)
        assert tokenizer.encode(text) == row[row != tokenizer.PAD].tolist()
        left, right = text.removesuffix("<END>").split("=")
        assert eval(left.replace("^", "**")) == pytest.approx(float(right), abs=0.00501)


def test_ablation_keeps_the_questions_and_randomises_the_sign():
    settings = EquationSettings(count=4000)
    true, ablated = texts(settings), texts(settings.variant("ecological_ablated"))
    assert [re.sub("=.", "=", t) for t in true] == [re.sub("=.", "=", t) for t in ablated]
    assert np.mean(np.array(true) == ablated) == pytest.approx(0.5, abs=0.03)
    assert all(text[-2] == "=" for text in texts(settings.changed(ablation="sign_only")))


def test_shares_follow_the_settings_and_the_papers_form_fits_its_context():
    settings = EquationSettings(count=20_000)
    joined = "".join(texts(settings))
    assert joined.count("<AMB>") / joined.count("*") == pytest.approx(0.1, abs=0.01)
    assert joined.count("^") / joined.count("*") == pytest.approx(0.25, abs=0.01)
    assert generate(settings.variant("uniform")).shape[1] - 1 <= 26


@pytest.mark.parametrize(
    ("exponent", "distribution"),
    [(0, stats.uniform(0, 300)), (-1, stats.loguniform(1, 300)), (-2, stats.truncpareto(1, 300))],
)
def test_values_follow_the_power_law(exponent, distribution):
    values = sample_values(
        np.random.default_rng(0), EquationSettings(value_exponent=exponent), (5000,)
    )
    assert stats.kstest(values, distribution.cdf).pvalue > 0.01
