"""Generates expected-value equations, such as `0.80*12-0.25^2*7.50=+9.13<END>`, as tokens.

Every equation gets the same slots, filled a column at a time, and the unused ones are squeezed
out at the end. No string is built, which is what makes a million equations take seconds.
"""

import numpy as np
from numpy.typing import NDArray

from cogsmith.papers.arithmetic_gpt.network import tokenizer as tok
from cogsmith.papers.arithmetic_gpt.network.settings import EquationSettings

Tokens = NDArray[np.int16]  # (equations, length), padded on the right
Integers = NDArray[np.int64]

_CHUNK = 50_000  # small enough to stay in the processor's cache
_MAX_ANSWER_TOKENS = 7


def sample_probabilities(
    rng: np.random.Generator, settings: EquationSettings, shape: tuple[int, ...]
) -> NDArray[np.float64]:
    return rng.beta(settings.probability_shape, settings.probability_shape, shape)


def sample_values(
    rng: np.random.Generator, settings: EquationSettings, shape: tuple[int, ...]
) -> NDArray[np.float64]:
    """Inverts the distribution function of a power law that is cut off at both ends."""
    quantiles, low, high = rng.random(shape), settings.min_value, tok.MAX_NUMBER
    rise = settings.value_exponent + 1
    if rise == 1:
        return high * quantiles
    if abs(rise) < 1e-9:
        return np.asarray(low * (high / low) ** quantiles)
    return np.asarray((low**rise + quantiles * (high**rise - low**rise)) ** (1 / rise))


def generate(settings: EquationSettings) -> Tokens:
    """A larger set begins with a smaller one. An ablated set has the same left-hand sides as the
    set that it is matched with."""
    chunks = [_generate_chunk(settings, start) for start in range(0, settings.count, _CHUNK)]
    tokens = np.concatenate(chunks)[: settings.count]
    return np.ascontiguousarray(tokens[:, : lengths(tokens).max()])


def lengths(tokens: Tokens) -> Integers:
    return np.asarray((tokens != tok.PAD).sum(axis=1))


def question_lengths(tokens: Tokens) -> Integers:
    """Tokens up to and including the equals sign."""
    return np.asarray((tokens == tok.EQUALS).argmax(axis=1) + 1)


def _generate_chunk(settings: EquationSettings, start: int) -> Tokens:
    rng = np.random.default_rng([settings.seed, start])
    shape = (_CHUNK, max(settings.terms))
    position = np.arange(shape[1])
    n_terms = rng.choice(settings.terms, (_CHUNK, 1))
    percents = np.rint(100 * sample_probabilities(rng, settings, shape)).astype(np.int64)
    values = sample_values(rng, settings, shape)
    whole = rng.random((_CHUNK, 1)) < settings.whole_share
    cents = np.where(whole, 100 * np.rint(values), np.rint(100 * values)).astype(np.int64)
    negative = rng.random(shape) < 0.5
    hidden = rng.random(shape) < settings.ambiguous_share
    gamble = rng.random((_CHUNK, 1)) < settings.gamble_share
    has_power = ~gamble & (rng.random(shape) < settings.power_share)
    powers = rng.integers(0, settings.max_power + 1, shape)

    # Gambles pair up from the right, so that an odd first term is a sure amount.
    closes_pair = gamble & ((n_terms - position) % 2 == 1)
    percents = np.where(closes_pair, 100 - np.roll(percents, 1, axis=1), percents)
    hidden = np.where(closes_pair, np.roll(hidden, 1, axis=1), hidden)
    sure = closes_pair & (position == 0)
    percents, hidden = np.where(sure, 100, percents), hidden & ~sure

    used = position < n_terms
    weights = (percents / 100) ** np.where(has_power, powers, 1)
    terms = np.where(negative, -1, 1) * weights * cents * used
    answer_cents = np.rint(terms.sum(axis=1)).astype(np.int64)

    percent_slots = _number_slots(percents)
    term_slots = np.stack(
        [
            np.where(negative, tok.MINUS, np.where(position == 0, tok.PAD, tok.PLUS)),
            np.where(hidden, tok.AMB, percent_slots[0]),
            *(np.where(hidden, tok.PAD, slot) for slot in percent_slots[1:]),
            np.where(has_power, tok.POWER, tok.PAD),
            np.where(has_power, powers, tok.PAD),
            np.full(shape, tok.TIMES),
            *_number_slots(cents),
        ],
        axis=-1,
    ).astype(np.int16)
    term_slots[~used] = tok.PAD
    answer = _answer_slots(answer_cents, settings.ablation, rng)
    return _squeeze(np.concatenate([term_slots.reshape(_CHUNK, -1), answer], axis=1))


def _number_slots(hundredths: Integers) -> list[Integers]:
    """Whole part, point and two decimals. A whole number has neither of the last two."""
    whole, fraction = np.divmod(hundredths, 100)
    decimals = np.where(fraction < 10, tok.ZERO_PADDED + fraction, fraction)
    return [whole, np.where(fraction, tok.POINT, tok.PAD), np.where(fraction, decimals, tok.PAD)]


def _answer_slots(cents: Integers, ablation: str, rng: np.random.Generator) -> Tokens:
    negative = cents < 0 if ablation == "none" else rng.random(len(cents)) < 0.5
    whole, point, decimals = _number_slots(np.abs(cents))
    split = whole > tok.MAX_NUMBER  # as the tokenizer would: 456 is 45, 6
    slots = np.empty((len(cents), _MAX_ANSWER_TOKENS), dtype=np.int16)
    slots[:, 0], slots[:, -1] = tok.EQUALS, tok.END
    slots[:, 1] = np.where(negative, tok.MINUS, tok.PLUS)
    digits = [np.where(split, whole // 10, whole), np.where(split, whole % 10, tok.PAD)]
    slots[:, 2:-1] = tok.PAD if ablation == "sign_only" else np.stack([*digits, point, decimals], 1)
    return slots


def _squeeze(slots: Tokens) -> Tokens:
    filled = slots != tok.PAD
    tokens = np.full_like(slots, tok.PAD)
    tokens[np.arange(slots.shape[1]) < filled.sum(axis=1, keepdims=True)] = slots[filled]
    return tokens
