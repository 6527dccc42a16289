"""Options that are described before a choice: by amounts, chances and delays, or by attributes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from cogsmith.data.tables import label
from cogsmith.errors import CogsmithError
from cogsmith.models.library.inputs import Sample, Seen, Stage, number
from cogsmith.tasks.layout import Floats
from cogsmith.tasks.steps import Choose


@dataclass(frozen=True, eq=False)
class _Cell:
    """One number in each trial, and how a model reads it."""

    code: str
    values: Floats

    @property
    def text(self) -> str:
        return self.code.replace("task.", "")


@dataclass
class _Prospect:
    amounts: list[_Cell]
    chances: list[_Cell] = field(default_factory=list)
    delay: _Cell | None = None
    hidden: str = "0.0"


def add_problems(stage: Stage, sample: Sample) -> None:
    """For choice rates."""
    names = ("outcomes", "probabilities", "delays", "ambiguous")
    amounts, chances, delays, hidden = map(sample.values, names)
    _add_amounts(stage, "task.outcomes", amounts, "task.probabilities", chances)
    _add_delays(stage, "task.delays", delays)
    if hidden.any():
        stage.roles["hidden"] = "task.ambiguous"


def add_prospects(
    stage: Stage, seen: Sequence[Seen], step: Choose, chosen: Floats, design: Sample
) -> None:
    """`design` has everyone's trials, since anyone's chances may leave something over."""
    amounts, chances, delays = (
        [x for x in seen if x.step.role == role] for role in ("amount", "probability", "delay")
    )
    if not amounts:
        return
    prospects = _by_amount(amounts, len(step.options))
    own = _shared_out(chances, prospects)
    everyones = _shared_out([design.seen(x.step) for x in chances], prospects)
    for (prospect, cells), (_, all_cells) in zip(own, everyones, strict=True):
        most_left = np.abs(np.nan_to_num(1 - np.sum([x.values for x in all_cells], axis=0))).max()
        _add_chances(prospect, cells, any(x.step.may_be_absent for x in chances), most_left)
    for prospect, cells in _shared_out(delays, prospects):
        prospect.delay = cells[0]
    width = max(len(prospect.amounts) for prospect in prospects)
    n_trials = len(chosen)
    zero = _Cell("0.0", np.zeros(n_trials))
    for prospect in prospects:
        n_amounts = len(prospect.amounts)
        even = _Cell("1.0" if n_amounts == 1 else f"1 / {n_amounts}", zero.values + 1 / n_amounts)
        prospect.chances = prospect.chances or [even] * n_amounts
    if not amounts[0].shape and len(prospects) == 2 and _is_reversed(prospects, step, chosen):
        prospects.reverse()
    for code, prospect in zip(step.codes, prospects, strict=True):
        stage.notes.append(f"Option {code} of {step.name} {_in_words(prospect)}.")
        prospect.chances += [zero] * (width - len(prospect.amounts))
        prospect.amounts += prospect.amounts[-1:] * (width - len(prospect.amounts))
    sizes, shares = _table([x.amounts for x in prospects]), _table([x.chances for x in prospects])
    _add_amounts(stage, *sizes, *shares)
    waits = [prospect.delay or zero for prospect in prospects]
    _add_delays(stage, _array([x.code for x in waits]), np.array([x.values for x in waits]))
    if any(prospect.hidden != "0.0" for prospect in prospects):
        stage.roles["hidden"] = _array([prospect.hidden for prospect in prospects])


def _add_amounts(stage: Stage, amounts: str, sizes: Floats, chances: str, shares: Floats) -> None:
    if not sizes.any():
        return
    typical = number(np.median(np.abs(sizes[(sizes != 0) & (shares > 0)])))
    facts = {"risk": ((shares > 0) & (shares < 1)).any(), "losses": (sizes < 0).any()}
    stage.facts |= {name for name, holds in facts.items() if holds}
    stage.roles |= {"given_amounts": f"{amounts} / {typical}", "given_chances": chances}
    stage.roles["typical_amount"] = typical


def _add_delays(stage: Stage, code: str, delays: Floats) -> None:
    if (delays > 0).any():
        typical = number(np.median(delays[delays > 0]))
        stage.roles |= {"given_delays": code, "typical_delay": typical}
        stage.roles["typical_log_rate"] = f"{-np.log(float(typical)):.1f}"


def _cells(seen: Seen) -> list[list[_Cell]]:
    """A row for each option if it is an array, and otherwise one row of one."""
    code, values = seen.signed() if seen.step.role == "amount" else (seen.code, seen.values)
    if not seen.shape:
        return [[_known(seen, code, values)]]
    tails = [(k,) for k in range(seen.shape[1])] if len(seen.shape) > 1 else [()]
    indices = [[(option, *tail) for tail in tails] for option in range(seen.shape[0])]
    return [
        [_known(seen, f"{code}[{', '.join(map(str, i))}]", values[:, *i]) for i in row]
        for row in indices
    ]


def _known(seen: Seen, code: str, values: Floats) -> _Cell:
    if seen.step.role == "probability":
        in_percent = np.nanmax(seen.values) > 1
        return _Cell(f"{code} / 100", values / 100) if in_percent else _Cell(code, values)
    return _Cell(seen.or_zero(code), np.nan_to_num(values))


def _by_amount(amounts: Sequence[Seen], n_options: int) -> list[_Prospect]:
    rows = [_cells(seen) for seen in amounts]
    if all(len(row) == n_options for row in rows):
        return [_Prospect([x for row in rows for x in row[i]]) for i in range(n_options)]
    if not any(seen.shape for seen in amounts):
        cells = [row[0][0] for row in rows]
        gains = [x for x in cells if (x.values > 0).any()]
        losses = [x for x in cells if x not in gains]
        nothing = _Prospect([_Cell("0.0", np.zeros(len(cells[0].values)))])
        if n_options == 2 and (len(cells) == 1 or len(gains) == len(losses) == 1):
            return [nothing, _Prospect([*gains, *losses])]  # an offer, to take or leave
        if len(cells) == n_options:
            return [_Prospect([cell]) for cell in cells]
    raise _unclear(amounts, n_options)


def _shared_out(
    steps: Sequence[Seen], prospects: Sequence[_Prospect]
) -> list[tuple[_Prospect, list[_Cell]]]:
    """A single chance or delay belongs to the option that pays more."""
    rows = [_cells(seen) for seen in steps]
    if rows and all(len(row) == len(prospects) for row in rows):
        return [(x, [cell for row in rows for cell in row[i]]) for i, x in enumerate(prospects)]
    if any(seen.shape for seen in steps) or len(steps) not in (0, 1, len(prospects)):
        raise _unclear(steps, len(prospects))
    if len(steps) == 1:
        return [(max(prospects, key=lambda x: np.abs(x.amounts[0].values).mean()), rows[0][0])]
    return [(prospect, row[0]) for prospect, row in zip(prospects, rows, strict=False)]


def _unclear(steps: Sequence[Seen], n_options: int) -> CogsmithError:
    return CogsmithError(
        f"It is not clear which of the {n_options} options {', '.join(x.step.name for x in steps)} "
        f"describe. Give the role `{steps[0].step.role}` to one `see` whose `column` lists one "
        "column for each option, or one list of columns for each."
    )


def _add_chances(
    prospect: _Prospect, cells: list[_Cell], may_be_hidden: bool, most_left: float
) -> None:
    """What the chances leave over goes to the last amount, or else to getting nothing."""
    if may_be_hidden:
        prospect.hidden = f"1.0 * np.isnan({cells[0].code})"
        even = 1 / max(2, len(cells))
        cells = [
            _Cell(
                f"({even} if np.isnan({x.code}) else {x.code})", np.nan_to_num(x.values, nan=even)
            )
            for x in cells
        ]
    rest = 1 - np.sum([cell.values for cell in cells], axis=0)
    most_left = max(most_left, np.abs(rest).max())
    if len(prospect.amounts) == len(cells) and most_left > 0.02:
        prospect.amounts.append(_Cell("0.0", np.zeros(len(rest))))
    elif len(prospect.amounts) == len(cells) > 1 and most_left > 1e-9:
        # Three times 0.33 must make 1, as a weighted 0.99 is far less.
        *cells, last = cells
        rest = rest + last.values
    if len(prospect.amounts) == len(cells) + 1:
        code = " - ".join(["1", *(cell.code for cell in cells)])
        # Unrounded, 1 - 0.2 - 0.7 - 0.1 would be a possible outcome.
        cells = [*cells, _Cell(f"max(0.0, round({code}, 9))" if len(cells) > 1 else code, rest)]
    if (
        len(cells) != len(prospect.amounts)
        or rest.min() < -0.02
        or any((cell.values < -0.02).any() for cell in cells)
    ):
        raise CogsmithError(
            f"The probabilities in {cells[0].text} do not fit the amounts: an option needs one for "
            "each, or for all but the last, and they sum to 1 at most, or to 100."
        )
    prospect.chances = cells


def _is_reversed(prospects: Sequence[_Prospect], step: Choose, chosen: Floats) -> bool:
    """By the options' names in the steps' names, or else by which way choices follow value."""
    words = [x.amounts[0].text.lower().split("_") for x in prospects]
    named = [[label(code) in each for code in step.codes] for each in words]
    has_words = not any(label(code).isdecimal() for code in step.codes)
    if has_words and named[0] != named[1] and not (all(named[0]) or all(named[1])):
        return named[0][1] or named[1][0]
    worth = []
    for prospect in prospects:
        pairs = zip(prospect.amounts, prospect.chances, strict=True)
        worth.append(np.sum([amount.values * chance.values for amount, chance in pairs], axis=0))
    asked = chosen >= 0
    gaps = (worth[1] - worth[0])[asked]
    ranks = np.searchsorted(np.sort(gaps), gaps)
    return bool((ranks - ranks.mean()) @ chosen[asked] < 0)


def _in_words(prospect: _Prospect) -> str:
    pairs = zip(prospect.amounts, prospect.chances, strict=True)
    pays = [x.text if p.code == "1.0" else f"{x.text} with chance {p.text}" for x, p in pairs]
    when = f", after {prospect.delay.text}" if prospect.delay else ""
    return f"pays {', or '.join(pays)}{when}"


def _array(codes: Sequence[str]) -> str:
    return f"np.array([{', '.join(codes)}])"


def _table(rows: Sequence[Sequence[_Cell]]) -> tuple[str, Floats]:
    values = np.array([[cell.values for cell in row] for row in rows])
    name = rows[0][0].code.partition("[")[0]
    if all(x.code == f"{name}[{i}, {k}]" for i, row in enumerate(rows) for k, x in enumerate(row)):
        return name, values
    return _array([f"[{', '.join(cell.code for cell in row)}]" for row in rows]), values


def add_attributes(stage: Stage, seen: Sequence[Seen], constants: Mapping[str, Any]) -> None:
    numbers = [x for x in seen if not x.step.levels and x.shape[:1] == (stage.n_options,)]
    numbers = [x for x in numbers if not x.step.may_be_absent]
    tables = [x for x in numbers if len(x.shape) == 2 and x.step.role in ("attribute", None)]
    lists = [x for x in numbers if len(x.shape) == 1 and x.step.role == "attribute"]
    if tables:
        used = [max(tables, key=lambda x: x.step.role == "attribute")]
        code, values = used[0].code, used[0].values
    elif len(lists) > 1:
        used = lists
        code = f"np.column_stack(({', '.join(x.code for x in lists)}))"
        values = np.stack([x.values for x in lists], axis=-1)
    else:
        return
    ranges = [number(span or 1) for span in np.ptp(values, axis=(0, 1))]
    divisor = ranges[0] if len(set(ranges)) == 1 else _array(ranges)
    code += "" if divisor == "1" else f" / {divisor}"
    count = len(ranges)
    stage.roles |= {"attributes": code, "n_attributes": str(count)}
    stage.roles["attribute_ranges"] = divisor.removeprefix("np.array(").removesuffix(")")
    note = f"The attributes are in {', '.join(x.step.name for x in used)}, and more is better"
    order = np.arange(count)
    for name, weights in constants.items():
        if np.shape(weights) == (count,) and min(weights) > 0:
            stage.roles["stated"] = f"task.{name}"
            stage.facts |= {"validities"} if min(weights) >= 0.5 and max(weights) < 1 else set()
            order = np.argsort(np.negative(weights), kind="stable")
            note += f"; their stated weights are {name}"
            break
    is_plain = (order == np.arange(count)).all()
    for role, listed in (("cue_order", order), ("ranks", order.argsort())):
        stage.roles[role] = f"np.arange({count})" if is_plain else _array(list(map(str, listed)))
    stage.notes.append(f"{note}.")
