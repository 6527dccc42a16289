"""A plan as its user sees it: tables, a plot, a trial list, and a sentence to preregister."""

import re
import textwrap
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from cogsmith import __version__
from cogsmith.console import printable
from cogsmith.data import tables
from cogsmith.planning.choice import Choice
from cogsmith.planning.forecast import Forecast
from cogsmith.planning.populations import ASSUMED, STATED
from cogsmith.planning.settings import BATCH, MOST_PEOPLE
from cogsmith.planning.studies import LEVEL, N_STUDIES
from cogsmith.report.response_notes import joined
from cogsmith.report.tables import Table, as_csv
from cogsmith.storage import write_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_INTERVAL = f"{LEVEL:.0%} interval"
_EFFECTS = {
    "between": "a difference of d = {size:g} in {name} between the groups",
    "within": "a change of d = {size:g} in {name} between the conditions",
    "covariate": "a correlation of r = {size:g} between {name} and a covariate",
}


@dataclass(frozen=True, repr=False)
class StudyPlan:
    """What a study can expect. A number's Monte Carlo interval is in NAME_low and NAME_high."""

    forecast: Forecast

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each size of study, and each effect."""
        found, settings = self.forecast, self.forecast.study.settings
        sizes = pd.MultiIndex.from_product([settings.people, settings.trials])
        table = sizes.to_frame(index=False, name=["people", "trials"])
        if len(found.power):
            table = table.merge(found.power)
        is_alone = len(found.study.sources) == 1
        for rows, name, by in (
            (found.identification, "identified", ["model"]),
            (found.recovery, "r", ["parameter"] if is_alone else ["model", "parameter"]),
        ):
            for labels, own in rows.groupby(by, sort=False) if len(rows) else ():
                own = own.drop(columns=["model", "parameter"], errors="ignore")
                names = {name + x: "_".join([name, *labels]) + x for x in ("", "_low", "_high")}
                table = table.merge(
                    own.rename(columns=names), on=[x for x in own if x not in names]
                )
        return table

    @property
    def population(self) -> pd.DataFrame:
        """Each parameter's mean and SD among the simulated people, and their source."""
        return pd.DataFrame(row for x in self.forecast.study.sources for row in x.expected.rows())

    @property
    def needed(self) -> pd.DataFrame:
        """For each number of trials, the fewest people who give the power that is wanted."""
        return self.forecast.needed

    @property
    def recovery(self) -> pd.DataFrame:
        return self.forecast.recovery

    @property
    def identification(self) -> pd.DataFrame:
        """Where `people` is 1, it is of single people."""
        return self.forecast.identification

    @property
    def gain(self) -> pd.DataFrame | None:
        """Of the chosen schedule over a random one, on fresh simulations."""
        return self.forecast.choice.gain if self.forecast.choice else None

    @property
    def trial_list(self) -> pd.DataFrame | None:
        """Of the chosen schedule."""
        return _loadable(self.forecast.choice.trial_list) if self.forecast.choice else None

    @property
    def sentence(self) -> str:
        """For a preregistration."""
        found = self.forecast
        if len(found.power):
            return _of_power(found)
        return _of_identification(found) if len(found.identification) else _of_recovery(found)

    def plot(self) -> "Figure":
        from cogsmith.report import figures, plan_figure

        return figures.for_notebooks(plan_figure.plan(self.forecast))

    def __repr__(self) -> str:
        shown = [table.text() for table in _tables(self)]
        return printable(
            "\n".join([*shown, "For a preregistration:", textwrap.fill(self.sentence, 100)])
        )

    def save(self, folder: Path) -> list[Path]:
        from cogsmith.report.figures import save_figure

        texts = {"plan.csv": as_csv(self.table), "plan.txt": f"{self}\n"}
        if (trials := self.trial_list) is not None:
            texts["chosen_trials.csv"] = as_csv(trials)
            texts["chosen_trials.json"] = trials.to_json(orient="records", indent=1)
        for name, text in texts.items():
            write_text(folder / name, text)
        save_figure(self.plot(), self.sentence, folder / "plan", simulated=True)
        return [folder / name for name in (*texts, "plan.png", "plan.pdf")]


def _loadable(cells: pd.DataFrame) -> pd.DataFrame:
    """PsychoPy makes a variable of each header, and jsPsych should get numbers as numbers."""
    table = cells.mask(cells == "").rename(columns=lambda x: re.sub(r"[\s-]+", "_", x))
    for name, column in table.items():
        texts = column.dropna().astype(str)
        if texts.map(tables.is_number).all() and not texts.str.match(r"0\d|.*,").any():
            table[name] = pd.to_numeric(column).convert_dtypes()
    return table


def _with_interval(rows: pd.DataFrame, name: str, form: str = "{:z.0%}") -> pd.DataFrame:
    low, high = rows[f"{name}_low"], rows[f"{name}_high"]
    ends = [f"[{form}, {form}]".format(*x) for x in zip(low, high, strict=True)]
    shown = rows.drop(columns=[low.name, high.name]).assign(**{_INTERVAL: ends})
    return shown.assign(**{name: rows[name].map(form.format)})[rows[name].notna()]


def _tables(plan: StudyPlan) -> list[Table]:
    found, settings = plan.forecast, plan.forecast.study.settings
    people = "people is the number in each of two groups. " * (settings.n_groups > 1)
    shown = []
    if len(population := plan.population):
        shown.append(Table("population", "The simulated people", population))
    if found.choice:
        shown.append(_choice(found.choice, settings.trials[-1]))
    if len(found.recovery) and len(cells := _with_interval(found.recovery, "r", "{:z.2f}")):
        title = "Parameter recovery: the correlation of true and estimated values"
        shown.append(Table("recovery", title, cells))
    if len(found.identification):
        title = "Model recovery: how often the model that was simulated fits best"
        note = f"{people}Where people is 1, each person is judged alone."
        cells = _with_interval(found.identification, "identified")
        shown.append(Table("identification", title, cells, (note,)))
    if len(found.power):
        title = f"Power, at a two-sided p < {settings.alpha:g}"
        notes = (f"{people}Intervals are for the simulations' own error.", *_in_own_units(found))
        shown.append(Table("power", title, _with_interval(found.power, "power"), notes))
    if len(found.needed):
        counts = found.needed["people"].astype(object).fillna(f"over {MOST_PEOPLE:,}")
        title = f"The people needed for {settings.power:.0%} power"
        shown.append(Table("needed", title, found.needed.assign(people=counts)))
    return shown


def _in_own_units(found: Forecast) -> list[str]:
    notes = []
    for source in found.study.sources:
        for name, size in source.effect.items():
            ends = [source.expected.moments(name, side * size / 2)[0] for side in (-1, 1)]
            where = "over one SD of the covariate" if source.design == "covariate" else ""
            change = f"from {ends[0]:.3g} to {ends[1]:.3g} {where}".strip()
            notes.append(f"The effect takes the mean of {name} {change}.")
    return notes


def _choice(choice: Choice, n_trials: int) -> Table:
    values = []
    for name, spans in choice.spans.items():
        phases = (" to ".join(f"{x:g}" for x in dict.fromkeys(span)) for span in spans)
        values.append(f"{name} {', then '.join(x for x, _ in groupby(phases))}")
    notes = [
        f"It is {'; '.join(filter(None, [choice.name, *values]))}. All that follows is for it."
    ]
    cells, form = choice.gain, "{:z.0%}"
    aim = "how often the model that was simulated fits best"
    if choice.pinned:
        cells, form = cells.drop(columns="people"), "{:z.2f}"
        aim = f"the recovery of {joined(choice.pinned)}"
    notes.append(f"The figures are {aim}, in fresh simulations of {n_trials} trials.")
    notes += ["It is not clearly better than a random one."] * bool((cells["gain_low"] <= 0).all())
    cells = cells.assign(**{name: cells[name].map(form.format) for name in ("random", "chosen")})
    title = "The chosen schedule, against one drawn at random"
    return Table("gain", title, _with_interval(cells, "gain", form), tuple(notes))


def _size(found: Forecast, people: int | None, trials: int) -> str:
    settings = found.study.settings
    each = (
        f"{trials} trials {'in each of two conditions' if settings.design == 'within' else 'each'}"
    )
    return f"With {people} {settings.counted} and {each}" if people else f"With {each}"


def _chance(row: pd.Series, name: str) -> str:
    ends = f"{row[f'{name}_low']:.0%} to {row[f'{name}_high']:.0%}"
    return f"{row[name]:.0%} ({LEVEL:.0%} Monte Carlo interval {ends})"


def _smallest_enough(rows: pd.DataFrame, name: str, wanted: float) -> pd.Series:
    """Of each study's weakest row, that of the smallest study which is enough, or the largest."""
    weakest = rows.sort_values(name).drop_duplicates(["people", "trials"])
    weakest = weakest.sort_values(["people", "trials"])
    enough = weakest[weakest[name] >= wanted]
    return enough.iloc[0] if len(enough) else weakest.iloc[-1]


def _of_power(found: Forecast) -> str:
    settings = found.study.settings
    [source] = [x for x in found.study.sources if x.effect]
    real = found.power[found.power["effect"] != 0]
    row = _smallest_enough(real if len(real) else found.power, "power", settings.power)
    name, expected = row["parameter"], source.expected
    mean, sd = expected.moments(name)
    origin = expected.normals[name].origin
    whence = {STATED: "assumed", ASSUMED: f"assumed, {ASSUMED}"}.get(origin, f"from {origin}")
    retest = f", retest correlation {settings.retest:g}" * (settings.design == "within")
    described = f"{name} (mean {mean:.3g}, SD {sd:.3g}{retest}; {whence})"
    sentence = (
        f"{_size(found, row['people'], row['trials'])}, a hierarchical fit of "
        f"{expected.model.name} has a power of {_chance(row, 'power')} to detect "
        f"{_EFFECTS[settings.design].format(size=row['effect'], name=described)} at a two-sided "
        f"alpha of {settings.alpha:g}, {_method(found)}"
    )
    needed = found.needed.query("trials == @row.trials and parameter == @name")["people"]
    if row["power"] >= settings.power or needed.empty:
        return f"{sentence}."
    count = f"over {MOST_PEOPLE:,}" if needed.isna().all() else f"about {needed.iloc[0]}"
    return f"{sentence}; a power of {settings.power:.0%} takes {count} {settings.counted}."


def _of_identification(found: Forecast) -> str:
    rows = found.identification[found.identification["people"] > 1]
    row = _smallest_enough(rows, "identified", found.study.settings.power)
    return (
        f"{_size(found, row['people'], row['trials'])}, whichever of "
        f"{joined(rows['model'].unique())} is true has the best evidence with a probability of at "
        f"least {_chance(row, 'identified')}, {_method(found)}."
    )


def _of_recovery(found: Forecast) -> str:
    trials = found.study.settings.trials[-1]
    rows = found.recovery.query("trials == @trials").dropna().to_dict("records")
    each = [f"r = {x['r']:.2f} for {x['parameter']}" for x in rows]
    return (
        f"{_size(found, None, trials)}, a hierarchical fit of {rows[0]['model']} gives estimates "
        f"that correlate with the true values at {joined(each)}, among {_n_simulated(found):,} "
        f"participants simulated in cogsmith {__version__}."
    )


def _n_simulated(found: Forecast) -> int:
    return found.study.settings.n_batches * BATCH


def _method(found: Forecast) -> str:
    return (
        f"as estimated from {N_STUDIES:,} studies drawn from {_n_simulated(found):,} simulated "
        f"participants in cogsmith {__version__}"
    )
