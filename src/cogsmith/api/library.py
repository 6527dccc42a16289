"""`cogsmith models`: the models and mechanisms that suit a task."""

from pathlib import Path

import pandas as pd

from cogsmith.api.models import Data, open_task
from cogsmith.console import say
from cogsmith.data.choice_files import is_choice_data, read_rates
from cogsmith.errors import CogsmithError
from cogsmith.models import catalog, contract
from cogsmith.models.contract import Model
from cogsmith.models.library.composition import Composition, compose
from cogsmith.models.library.moves import classics, composition_of
from cogsmith.models.library.parts import Library
from cogsmith.search.rates import EXPECTED_VALUE
from cogsmith.tasks.rates import as_trials, split_problems
from cogsmith.tasks.task import GivenTask, Task

_COLUMNS = ["name", "type", "family", "parameters", "equation", "source", "code"]


def list_models(task: GivenTask | pd.DataFrame, *names: str, data: Data = None) -> pd.DataFrame:
    """A row for each of the task's own models, classic models and mechanisms, with its code.

    With `names`, only those. A name may be mechanisms joined by +, as `fit` takes it.
    """
    loaded = None
    if (table := rates_in(task, data)) is None:
        loaded = open_task(task, data)
        library = catalog.task_library(loaded)
    else:
        library = library_for_rates(table)
    for note in library.notes:
        say(f"  {note}")
    rows = _task_models(loaded) if loaded else [_row(EXPECTED_VALUE, "task's model")]
    for name, composition in classics(library).items():
        classic = library.classics[name]
        about = {"family": classic.family, "source": classic.source}
        rows.append(_composed(library, name, composition, "classic model") | about)
    for part in library.mechanisms:
        if alone := composition_of(library, [part.name]):
            about = {"equation": part.equation, "source": part.definition.source}
            about |= {"family": part.definition.kind, "parameters": ", ".join(part.dials)}
            rows.append(_composed(library, part.name, alone, "mechanism") | about)
    known = {row["name"]: row for row in reversed(rows)}
    for name in names:
        if name not in known:
            model = catalog.find_model(loaded, name) if loaded else rates_model(library, name)
            known[name] = _row(model, "composition")
    return pd.DataFrame([known[name] for name in names] or rows, columns=_COLUMNS).fillna("")


def rates_in(task: GivenTask | pd.DataFrame, data: Data) -> pd.DataFrame | None:
    if not is_choice_data(task):
        return None
    if data is not None:
        raise CogsmithError("A table of choice rates is its own data; leave out --data.")
    return read_rates(task)


def library_for_rates(table: pd.DataFrame) -> Library:
    """With the scales that a search would give it."""
    return catalog.rates_library(*as_trials(split_problems(table).validation))


def rates_model(library: Library, name: str | Path) -> Model:
    if catalog.is_file_name(name):
        return contract.read_model(Path(name))
    if name == EXPECTED_VALUE.name:
        return EXPECTED_VALUE
    return catalog.library_model(library, str(name), "This table of rates", "template")


def _task_models(task: Task) -> list[dict[str, str]]:
    rows = []
    for name in ["template", *catalog.model_files(task), *catalog.GENERIC]:
        try:
            rows.append(_row(catalog.find_model(task, name), "task's model"))
        except CogsmithError:  # a learner where there is no outcome, or a file that is no model
            continue
    return rows


def _row(model: Model, kind: str) -> dict[str, str]:
    parameters = ", ".join(contract.parameter_names(model.source))
    return {"name": model.name, "type": kind, "parameters": parameters, "code": model.source}


def _composed(library: Library, name: str, composition: Composition, kind: str) -> dict[str, str]:
    parts = [library.parts[x] for x in composition.parts]
    equations = list(dict.fromkeys(f"{x.general_name}: {x.equation}" for x in parts))
    equations += [" = ".join(group) for group in composition.ties]
    row = _row(Model(name, compose(library, composition)), kind)
    return row | {"equation": "\n".join(equations)}
