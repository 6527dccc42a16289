"""Guesses what an export's columns and rows are, for a draft that its user then settles."""

import keyword
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Any

import numpy as np
import pandas as pd

from cogsmith.data import tables
from cogsmith.data.formats import JATOS_RESULT
from cogsmith.data.numbers import parse_numbers
from cogsmith.tasks import columns
from cogsmith.tasks.columns import named_like
from cogsmith.tasks.people import JATOS_IDS, pattern_for_parts
from cogsmith.tasks.task_file import RESERVED

_MAX_CODES = 12
_MOSTLY = 0.8
_FEWEST_WIDE, _FEWEST_WITHOUT_IDS = 3, 10  # numbered columns of a kind
_OF_OTREE = r".*\.(id_in_group|id_in_subsession|round_number|role)"
_CHOICE = (
    r"(?!.*(node|correct|corr_?ans|cresp|type|_id$|prev|total|allowed|valid|choices$))"
    r".*(choice|chose|response|resp$|keys?$|key_?press|button_pressed|clicked_name|action|decision).*"
)
# These follow from the response, or give the answer away.
_SCORE = (
    r"(.*[_.])?(correct|incorrect|corr|corr_?ans|accuracy|acc|cresp|timed_out|total|cum\w*|"
    r"avg|average)([_.].*)?"
)
_TOTAL = r"(.*[_.])?(total|cum\w*)([_.](points?|score|money|earnings?|reward))?"
_BOOKKEEPING = (
    r"(.*[_.])?(trials?|index|this\w+|ran|unnamed:?|attempt|row|node|version|sample|cycle|element|"
    r"matrix|count|previous|second_next|(trial|block)num)([_.].*)?"
)
# Gorilla, jsPsych, PsychoPy and E-Prime tell trials from other rows in columns like these.
_KIND_OF_ROW = (
    r"(zone|response|trial|block|event)_?type|task|phase|(trial|test|task)_part|exp_stage|display|"
    r"screen(_name)?|(procedure|running)(\[\w+\])?|(trial|block)?code"
)
_NO_STEP = "|".join((_BOOKKEEPING, columns.TIME_NAMES, columns.PART_NAMES, _KIND_OF_ROW, _CHOICE))
_NOT_MAIN = r"practi[cs]e|^prac|instruct|tutorial|demo|welcome|fixation"
_FLAG_OF_PRACTICE = r"(is_?)?practi[cs]e"
_NO_RESPONSE = re.compile(r"\[\]|-9+|time_?d?[ _]?out|miss(ed|ing)?|no[ _]?resp(onse)?")


def wide_patterns(parts: Sequence[pd.DataFrame], participant: str | None) -> dict[str, str]:
    """For tables with about one row a person, and columns that differ in a number."""
    ids = [part[participant] for part in parts if participant in part]
    if any(x.nunique() <= len(x) / 2 for x in ids):
        return {}
    names = dict.fromkeys(name for part in parts for name in part)
    numbered = [name for name in names if re.search(r"\d", name) and not re.search(r"[{}*]", name)]
    counts = Counter(map(_numbered_pattern, numbered))
    fewest = _FEWEST_WIDE if participant else _FEWEST_WITHOUT_IDS
    patterns = [x for x, n in counts.items() if n == max(counts.values()) >= fewest]
    if not participant and not named_like(_CHOICE, patterns):
        return {}
    patterns = [x for x in patterns if not re.fullmatch(_OF_OTREE, x)]
    plain = [x.replace("{trial}", "").strip("_-. ") or "response" for x in patterns]
    short = [x.rpartition(".")[2] if re.search(r"\.(player|group)\.", x) else x for x in plain]
    return dict(zip(short if len(set(short)) == len(short) else plain, patterns, strict=True))


def _numbered_pattern(name: str) -> str:
    """oTree writes app.ROUND.player.field, and an app's name may have a digit."""
    number = r"(?<=\.)\d+(?=\.)" if re.search(r"\.\d+\.", name) else r"\d+"
    return re.sub(number, "{trial}", name, count=1)


def pattern_of_ids(names: Sequence[str]) -> str | None:
    """A `from_file` pattern, where files' names or folders stand for sessions too."""
    paths = [PurePosixPath(name) for name in names]
    if all(map(JATOS_RESULT.fullmatch, names)):
        return JATOS_IDS
    folders, stems = {x.parent.name for x in paths}, [x.stem for x in paths]
    sessions = rf"({columns.SESSION_WORDS})_?\w{{0,2}}|t\d|pre|post|(re)?test"
    if len(folders) > 1 and len(named_like(sessions, folders)) == len(folders):
        inner = pattern_for_parts(list(set(stems))) or "{id}"
        return f"{{session}}/{inner}"
    is_same_name = len(set(stems)) == 1 or len(named_like(sessions, stems)) == len(stems)
    if len(folders) > 1 and is_same_name:
        return "{id}/*"
    return pattern_for_parts(stems) if len(set(stems)) == len(stems) else None


def _choice_columns(cells: pd.DataFrame) -> list[str]:
    """The one that is most often answered comes first."""
    others = named_like("|".join((columns.TIME_NAMES, *columns.ID_NAMES)), cells)
    names = [name for name in named_like(_CHOICE, cells) if name not in others]
    counts = {name: _answers(cells[name]).value_counts() for name in names}
    varied = [name for name in names if len(counts[name]) > 1]
    # Otherwise, as in go/no-go, the other option may be no response.
    varied = varied or [x for x in names if 0.1 < counts[x].sum() / len(cells) < 0.95]
    return sorted(varied, key=lambda name: -counts[name].head(_MAX_CODES).sum())


def row_filters(
    cells: pd.DataFrame, participant: str | None
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """The rows that look like trials, and the `filled` and `keep` that leave them."""
    choice = min(_choice_columns(cells)[:1], default=None)
    filled = [participant] if participant else []
    loops = [x for x in named_like(r".*\.thisn", cells) if not re.search(_NOT_MAIN, x, re.I)]
    if choice and loops:
        answered = ~tables.is_empty(cells[choice])
        # An outer loop's count is also in the rows between the inner one's trials.
        covered = {name: ~tables.is_empty(cells[name]) for name in loops}
        filled.append(max(loops, key=lambda x: ((covered[x] & answered).sum(), -covered[x].sum())))
    filled = [name for name in filled if tables.is_empty(cells[name]).any()]
    for name in filled:
        cells = cells[~tables.is_empty(cells[name])]
    keep = {}
    for name in named_like(f"{_KIND_OF_ROW}|{_FLAG_OF_PRACTICE}", cells) if choice else ():
        labels = tables.labels(cells[name])
        n_codes = _answers(cells[choice]).groupby(labels).nunique()
        kinds = [x for x in n_codes.index if 1 < n_codes[x] <= _MAX_CODES]
        kinds = [x for x in kinds if not re.search(_NOT_MAIN, x)]
        if named_like(_FLAG_OF_PRACTICE, [name]):
            kinds = [x for x in kinds if x not in ("1", "yes")]
        if kinds and not labels.isin(kinds).all():
            keep[name] = [_as_code(kind) for kind in kinds]
            cells = cells[labels.isin(kinds)]
    return cells, {key: value for key, value in (("filled", filled), ("keep", keep)) if value}


def order_column(cells: pd.DataFrame, people: pd.Series) -> str | None:
    """A count through all of each person's trials, if the rows do not follow it."""
    for name in named_like(columns.COUNTER_NAMES, cells):
        counts = parse_numbers(cells[name])
        is_unique = not pd.concat([people, counts], axis=1).duplicated().any()
        if is_unique and np.isfinite(counts).all():
            return name if (counts.groupby(people).diff() < 0).any() else None
    return None


def step_columns(cells: pd.DataFrame, people: pd.Series, taken: Sequence[str]) -> list[str]:
    """Those that may be steps, with outcomes after the choices."""
    choices = _choice_columns(cells)
    choices = _without_recodings(cells, [x for x in cells if x in choices])
    ignored = named_like(_NO_STEP, cells)
    names = [x for x in cells if x not in taken and (x in choices or x not in ignored)]
    names = [x for x in names if tables.varies_within(cells[x], people)]
    # One that mostly goes up by one is a count.
    names = [x for x in names if (parse_numbers(cells[x]).diff() == 1).mean() < _MOSTLY]
    scores = named_like(_SCORE, names)
    outcomes = [name for name in named_like(columns.OUTCOME_NAMES, names) if name not in scores]
    # Where nothing else was fed back, being right may have been.
    flags = [name for name in scores if _answers(cells[name]).nunique() == 2]  # no running means
    outcomes = outcomes or named_like(r"(.*\.)?(correct|corr|accuracy|acc)", flags)[-1:]
    outcomes = outcomes or named_like("next_code", names) or named_like(_TOTAL, scores)[:1]
    before = [name for name in names if name not in (*scores, *outcomes)]
    return before + outcomes


def draft_steps(cells: pd.DataFrame, names: Sequence[str]) -> dict[str, dict[str, Any]]:
    """By column. One of free text is left out."""
    steps = {}
    taken = set(RESERVED)
    choices = _choice_columns(cells[list(names)])
    answered = pd.Series(True, cells.index)
    for column in choices:
        answered &= cells.index.isin(_answers(cells[column]).index)
    for column in names:
        name = re.sub(r"^[^a-z]+", "", re.sub(r"[^a-z0-9]+", "_", column.lower())).strip("_") or "x"
        while name in taken or keyword.iskeyword(name):
            name += "_"
        taken.add(name)
        header = {} if name == column else {"column": column}
        is_empty = tables.is_empty(cells[column])
        values = cells[column][~is_empty]
        optional = {"optional": True} if (is_empty & answered).any() else {}
        if column in choices and _answers(cells[column]).nunique() <= _MAX_CODES:
            steps[column] = {"choose": name, **header, **_options(cells[column])}
        elif np.isfinite(parse_numbers(values.str.replace(",", ""))).all():
            steps[column] = {"see": name, **header, **optional}
        elif len(levels := set(tables.labels(values))) <= _MAX_CODES:
            codes = [_as_code(level) for level in sorted(levels, key=tables.natural_order)]
            steps[column] = {"see": name, **header, "levels": codes, **optional}
    if {"trialcode", "latency"} <= set(cells) and 0 in steps.get("response", {}).get("options", ()):
        steps["response"]["options"].remove(0)  # Inquisit's code for no response
        steps["response"]["missed"].append(0)
    return steps


def _answers(column: pd.Series) -> pd.Series:
    """Each response, without the brackets and quotes in which PsychoPy may write it."""
    labels = tables.labels(column[~tables.is_empty(column) | (column == tables.SPACE)])
    labels = labels[~labels.str.fullmatch(_NO_RESPONSE.pattern)]
    return labels.str.replace(r"""^\[u?['"]([^'"]+)['"]\]$""", r"\1", regex=True)


def _options(column: pd.Series) -> dict[str, Any]:
    answers = _answers(column)
    labels = tables.labels(column)
    names = sorted(answers.unique(), key=tables.natural_order)
    spellings = {x: sorted(set(labels[answers.index][answers == x])) for x in names}
    missed = sorted(set(filter(_NO_RESPONSE.fullmatch, labels.unique())))
    is_plain = all(codes == [name] for name, codes in spellings.items())
    options = [_as_code(name) for name in names] if is_plain else spellings
    if len(names) == 1:
        return {"options": [sorted(spellings[names[0]])[0], None], "missed": []}
    return {"options": options, "missed": [_as_code(code) for code in missed]}


def _as_code(label: str) -> int | str:
    return int(label) if re.fullmatch(r"-?[0-9]{1,15}", label) else label


def _without_recodings(cells: pd.DataFrame, choices: list[str]) -> list[str]:
    """A key and the option that it stands for are one choice."""
    kept: list[str] = []
    for name in choices:
        n_codes = tables.labels(cells[name]).nunique()
        n_pairs = [len(cells[[name, x]].apply(tables.labels).drop_duplicates()) for x in kept]
        if n_codes not in n_pairs:
            kept.append(name)
    return kept
