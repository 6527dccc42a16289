"""The loops that screen the grammar's terms, eight at a time. `loops` translates them."""

import math

from cogsmith.engine.bayes.placement import Lanes
from cogsmith.models.grammar.memories import FIRST_ODDS, MEMORIES
from cogsmith.tasks.layout import Floats

LAST, TRACE, DELTA, SHARED_ERROR, MEAN, TOTAL, FAMILIARITY, UNCERTAINTY, BELIEF = (
    memory.rule for memory in MEMORIES
)
CELL, SHARE = range(2)  # on the last axis of `reads` and `writes`
BEGINS, ROW = range(2)  # of `trials`
VALUE, PRESENT = range(2)  # of `signals`
SLOPE, WEIGHT, CENTRE, CROSSED = range(4)  # of `options`; from CROSSED on, one for each parameter
SCORE, INFORMATION, SHARED = range(3)  # of `sums`; from SHARED on, one for each parameter


def remember(
    values: Lanes,
    table: Lanes,
    counts: Lanes,
    rule: Floats,
    rates: Lanes,
    trials: Floats,
    reads: Floats,
    writes: Floats,
    signals: Lanes,
) -> None:
    """Fills in each option's value in each trial, by the rules of `models/grammar/memories.py`."""
    kind = int(rule[0])
    size = table.shape[1]
    for trial in range(len(trials)):
        for row in range(len(table) * int(trials[trial, BEGINS])):
            for cell in range(size):
                table[row, cell] = 1 / size if kind == BELIEF else 0.0
                counts[row, cell] = 1.0
        row = int(trials[trial, ROW])
        for option in range(reads.shape[1]):
            total = 0.0
            for slot in range(reads.shape[2]):
                held = table[row, int(reads[trial, option, slot, CELL])]
                if kind == FAMILIARITY:
                    held = math.log(1 + held)
                if kind == UNCERTAINTY:
                    held = 1 / math.sqrt(1 + held)
                total += held * reads[trial, option, slot, SHARE]
            values[trial, option] = total

        signal = signals[trial, VALUE]
        present = signals[trial, PRESENT]
        rate = rates[0] * present
        if kind <= TRACE:  # or LAST, whose rate is 1
            for cell in range(size):
                table[row, cell] *= 1 - rate
        if kind == SHARED_ERROR:
            for slot in range(writes.shape[1]):
                signal -= writes[trial, slot, SHARE] * table[row, int(writes[trial, slot, CELL])]
        for slot in range(writes.shape[1]):
            cell = int(writes[trial, slot, CELL])
            share = present * writes[trial, slot, SHARE]
            if kind == DELTA:
                table[row, cell] += rate * share * (signal - table[row, cell])
            elif kind == MEAN:
                counts[row, cell] += share
                table[row, cell] += share * (signal - table[row, cell]) / counts[row, cell]
            elif kind == BELIEF:  # shares are 0 or 1, and signals -1 or 1
                odds = ((1 + signal) * FIRST_ODDS + (1 - signal) / FIRST_ODDS) / 2
                table[row, cell] *= 1 + share * (odds - 1)
            else:
                table[row, cell] += rate * share * signal
        if kind == BELIEF:
            total = sum(table[row, cell] for cell in range(size))
            for cell in range(size):
                table[row, cell] = (1 - rate) * table[row, cell] / total + rate / size


def add_moments(
    sums: Lanes,
    scores: Lanes,
    own: Lanes,
    values: Lanes,
    options: Floats,
    gates: Floats,
    units: Floats,
) -> None:
    """Adds up, for each person and gate, the score of a weight on these values, its information,
    and what it shares with each parameter. `units` is -1 in a trial that is not scored."""
    for trial in range(len(units)):
        scores[trial] = 0.0
        if units[trial] >= 0:
            centre = 0.0
            for option in range(values.shape[1]):
                centre += options[trial, option, CENTRE] * values[trial, option]
            for index in range(len(own)):
                own[index] = 0.0
            for option in range(values.shape[1]):
                gap = values[trial, option] - centre
                own[SCORE] += options[trial, option, SLOPE] * gap
                own[INFORMATION] += options[trial, option, WEIGHT] * gap * gap
                for index in range(len(own) - SHARED):
                    own[SHARED + index] += options[trial, option, CROSSED + index] * gap
            scores[trial] = own[SCORE]
            # After a surprise the likelihood soon curves far more than it does at zero.
            floor = own[SCORE] * own[SCORE] / 4
            information = (own[INFORMATION] + floor + abs(own[INFORMATION] - floor)) / 2
            unit = int(units[trial])
            for gate in range(gates.shape[1]):
                if gates[trial, gate] != 0:
                    scale = gates[trial, gate]
                    own[INFORMATION] = information * scale
                    for index in range(len(own)):
                        sums[unit, gate, index] += scale * own[index]


KERNELS = [remember, add_moments]
