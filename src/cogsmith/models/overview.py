"""`cogsmith models`: the models and mechanisms that suit a task."""

from collections.abc import Sequence

import pandas as pd

from cogsmith.console import say
from cogsmith.errors import CogsmithError
from cogsmith.models import catalog, contract
from cogsmith.models.contract import Model
from cogsmith.models.library.composition import Composition, compose
from cogsmith.models.library.moves import classics, composition_of
from cogsmith.models.library.parts import Library
from cogsmith.tasks.rates import Rates
from cogsmith.tasks.task import Task

_COLUMNS = ["name", "type", "family", "parameters", "equation", "source", "code"]


def model_table(task: Task | Rates, names: Sequence[str]) -> pd.DataFrame:
    """With `names`, only those."""
    library = catalog.task_library(task)
    for note in library.notes:
        say(f"  {note}")
    rows = _task_models(task)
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
            known[name] = _row(catalog.find_model(task, name), "composition")
    listed = [known[name] for name in names] or rows
    return pd.DataFrame([dict.fromkeys(_COLUMNS, "") | row for row in listed])


def _task_models(task: Task | Rates) -> list[dict[str, str]]:
    rows = []
    others = [*catalog.model_files(task), *catalog.GENERIC] if isinstance(task, Task) else []
    for name in ["template", *others]:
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
