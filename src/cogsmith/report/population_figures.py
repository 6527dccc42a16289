"""The figures of a population analysis."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from cogsmith.checks.summaries import TRIAL
from cogsmith.errors import CogsmithError
from cogsmith.fits.result import Fit
from cogsmith.report.figures import AS_WORDS, flow_of_panels
from cogsmith.tasks.layout import Floats

_MOST_COLUMNS = 4


def add_legend(figure: Figure) -> None:
    entries: dict[str, Any] = {}
    for axes in figure.axes:
        entries |= {label: x for x, label in zip(*axes.get_legend_handles_labels(), strict=True)}
    n_columns = min(len(entries), max(2, int(figure.get_figwidth() // 2.4)))
    legend = figure.legend(
        entries.values(), list(entries), loc="outside lower center", ncols=n_columns, frameon=False
    )
    for text in legend.get_texts():
        text.set(fontsize=9, **AS_WORDS)


def _name_ticks(axes: Any, labels: list[str]) -> None:
    slant = {"rotation": 35, "ha": "right"} if sum(map(len, labels)) > 26 else {}
    axes.set_xticks(range(len(labels)), labels, fontsize=8, **slant, **AS_WORDS)
    axes.set_xlim(-0.5, len(labels) - 0.5)


def estimates(fits: Sequence[Fit]) -> Figure:
    """For each parameter, everyone's estimate and any interval, in order."""
    found: dict[str, list[list[float]]] = {}
    for fit, person in [(x, person) for x in fits for person in x.participants]:
        for key, value in person.parameters.items():
            if person.intervals or key not in fit.no_effect:
                ends = person.intervals[key] if person.intervals else [value, value]
                name = f"{fit.model.name}: {key}" if len(fits) > 1 else key
                found.setdefault(name, []).append([value, *ends])
    if not found:
        raise CogsmithError("There is no parameter to plot.")
    figure, panels = flow_of_panels(len(found))
    for axes, (key, rows) in zip(panels, found.items(), strict=True):
        values, low, high = np.transpose(sorted(rows))
        ranks = np.arange(1, len(values) + 1)
        axes.vlines(ranks, low, high, color="C0", alpha=0.35, linewidth=min(1.5, 150 / len(ranks)))
        axes.plot(ranks, values, ".", color="k", markersize=3)
        axes.set_xlabel("participants, in order")
        axes.set_ylabel(key, **AS_WORDS)
        axes.locator_params(axis="x", integer=True, nbins=4)
    return figure


def trends(samples: Mapping[str, tuple[Fit, pd.DataFrame]]) -> Figure:
    """Each parameter against each covariate. A sample is a fit and its people's covariates; a
    later one's dots are those whom the earlier ones lack."""
    lines = {
        name: pd.DataFrame(fit.population.trends).groupby(["covariate", "parameter"], sort=False)
        for name, (fit, _) in samples.items()
        if fit.population
    }
    places = [place for place, _ in next(iter(lines.values()))]
    figure, panels = flow_of_panels(
        len(places), min(_MOST_COLUMNS, len({name for _, name in places})), 3
    )
    rng = np.random.default_rng(0)
    for axes, (covariate, parameter) in zip(panels, places, strict=True):
        drawn = set[str]()
        every = [x for line in lines.values() for x in line.get_group((covariate, parameter))["x"]]
        groups = [x for x in dict.fromkeys(every) if isinstance(x, str)]
        for index, (name, (fit, known)) in enumerate(samples.items()):
            line = lines[name].get_group((covariate, parameter))
            people = [person for person in fit.participants if person.id not in drawn]
            drawn |= {person.id for person in people}
            x = known.loc[[person.id for person in people], covariate]
            y = [_over_levels(person.parameters, parameter) for person in people]
            colour = f"C{index}"
            if groups:
                x = x.map(groups.index) + rng.uniform(-0.15, 0.15, len(x))
                at = line["x"].map(groups.index) + 0.25 + 0.1 * index
                reach = [line["mean"] - line["mean_low"], line["mean_high"] - line["mean"]]
                axes.errorbar(at, line["mean"], reach, fmt="o", color=colour, label=name)
                _name_ticks(axes, groups)
            else:
                at = line["x"].astype(float)
                axes.fill_between(at, line["mean_low"], line["mean_high"], color=colour, alpha=0.25)
                axes.plot(at, line["mean"], color=colour, label=name)
            axes.plot(x, y, ".", color=colour, alpha=0.35, markersize=4, zorder=0)
        axes.set_xlabel(covariate, **AS_WORDS)
        axes.set_ylabel(parameter, **AS_WORDS)
    if len(samples) > 1:
        add_legend(figure)
    return figure


def _over_levels(values: Mapping[str, float], parameter: str) -> float:
    return float(np.mean([x for key, x in values.items() if key.partition("[")[0] == parameter]))


def quantiles(points: pd.DataFrame, unit: str) -> Figure:
    """For one time or rating: a panel for each response and axis, with a line for each quantile."""
    models = list(dict.fromkeys(points["model"]))
    responses = list(dict.fromkeys(points["response"]))
    names = list(dict.fromkeys(points["axis"]))
    n_columns = len(responses) if len(responses) > 1 else min(len(names), 3)
    figure, panels = flow_of_panels(len(responses) * len(names), n_columns, 3.3)
    figure.set_figwidth(max(5, 4.2 * n_columns))
    for axes, (axis, response) in zip(panels, product(names, responses), strict=True):
        on_axis = points[points["axis"] == axis]
        labels = list(dict.fromkeys(on_axis.sort_values("place", kind="stable")["x"]))
        part = on_axis[on_axis["response"] == response]
        for (model, _), line in part.groupby(["model", "quantile"], sort=False):
            index = models.index(model)
            x = line["x"].map(labels.index) + 0.4 * (index + 1) / len(models) - 0.15
            style = {"color": f"C{index}"}
            axes.vlines(x, line["low"], line["high"], alpha=0.45, linewidth=4, **style)
            axes.plot(x, line["predicted"], "_-", linewidth=0.6, markersize=7, label=model, **style)
        observed = part.drop_duplicates(["x", "quantile"])
        x = observed["x"].map(labels.index) - 0.15
        axes.plot(x, observed["observed"], "ko", markersize=3.5, label="people")
        if response != responses[0]:
            axes.sharey(panels[panels.index(axes) - responses.index(response)])
        _name_ticks(axes, labels)
        axes.set_title(response, fontsize=10, **AS_WORDS)
        axes.set_xlabel(axis, **AS_WORDS)
        axes.set_ylabel(unit, **AS_WORDS)
    add_legend(figure)
    return figure


def rates(observed: pd.Series, predicted: Mapping[str, Floats]) -> Figure:
    figure, panels = flow_of_panels(len(predicted), height=3.2)
    for axes, (name, values) in zip(panels, predicted.items(), strict=True):
        axes.plot(values, observed, ".", alpha=0.4)
        axes.axline((0.5, 0.5), slope=1, color="grey", linewidth=0.8)
        axes.set_xlabel(f"predicted by {name}", **AS_WORDS)
        axes.set_ylabel("share who chose B")
    return figure


def curves(points: pd.DataFrame) -> Figure:
    """For one choice: a panel for each measure and axis."""
    models = list(dict.fromkeys(points["model"]))
    parts = points.groupby(["measure", "axis"], sort=False)
    n_axes = points["axis"].nunique()
    figure, panels = flow_of_panels(len(parts), n_axes if n_axes <= _MOST_COLUMNS else 3, 2.9)
    for axes, (_, part) in zip(panels, parts, strict=True):
        draw_curve(axes, part, models)
    add_legend(figure)
    return figure


def draw_curve(axes: Any, part: pd.DataFrame, models: Sequence[str]) -> None:
    """Of one measure, against one axis."""
    measure, axis = part.iloc[0][["measure", "axis"]]
    labels = list(dict.fromkeys(part["x"]))
    for model, curve in part.groupby("model", sort=False):
        index = models.index(model)
        style = {"color": f"C{index}"}
        if axis == TRIAL:
            x = curve["x"].astype(float)
            axes.fill_between(x, curve["low"], curve["high"], alpha=0.25, lw=0, **style)
            axes.plot(x, curve["predicted"], label=model, linewidth=1.2, **style)
        else:
            x = curve["x"].map(labels.index) + 0.5 * (index + 1) / (len(models) + 1) - 0.1
            axes.vlines(x, curve["low"], curve["high"], alpha=0.5, linewidth=4, **style)
            axes.plot(x, curve["predicted"], "_", markersize=7, label=model, **style)
    observed = part.drop_duplicates("x")
    x = observed["x"].astype(float) if axis == TRIAL else np.arange(len(labels)) - 0.15
    axes.plot(x, observed["observed"], "ko", markersize=3.5, label="people")
    if axis != TRIAL:
        _name_ticks(axes, labels)
    axes.set_xlabel(axis, **AS_WORDS)
    axes.set_ylabel(measure, **AS_WORDS)
