"""Finds the model that a name stands for in a task."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from cogsmith.errors import CogsmithError
from cogsmith.models import contract, plain_code
from cogsmith.models.contract import Bounds, Model, ModelError, read_model
from cogsmith.models.functions import model_of_function
from cogsmith.models.guesser import random_source
from cogsmith.models.library.composition import compose
from cogsmith.models.library.definitions import Definitions, built_in, with_files, with_responses
from cogsmith.models.library.moves import composition_of, named
from cogsmith.models.library.parts import Library, library_of
from cogsmith.models.library.roles import rate_stages, task_stages
from cogsmith.responses.choices import CHOICES
from cogsmith.tasks.layout import Layout, Trials
from cogsmith.tasks.ledger import is_study
from cogsmith.tasks.outcomes import Learning
from cogsmith.tasks.rates import Rates, as_trials
from cogsmith.tasks.task import Task

# What any task has, and the mechanisms that each name stands for.
GENERIC = {
    "random": "",
    "repeat": "perseveration",
    "delta_rule": "delta_rule",
    "delta_rule_repeat": "delta_rule+perseveration",
}
_OF_GENERIC = ("received_outcome", "delta_rule", "last_choice", "perseveration")
GivenModel = str | Path | Model | Callable[..., Any]
_IN_STUDY = Path("tasks", "mechanisms")
EXPECTED_VALUE = Model(
    "template",
    """def model(task, beta=(0, 5)):
    \"\"\"Prefers the option with the higher expected value.\"\"\"
    while task.next_trial():
        values = np.zeros(2)
        for option in range(2):
            for k in range(task.n_outcomes[option]):
                amount = task.outcomes[option, k]
                weight = task.probabilities[option, k]
                values[option] += weight * amount
        task.choose(softmax(beta * values))
""",
)


def find_model(task: Task | Rates, name: GivenModel) -> Model:
    """A function, a file, or by name: the template, a file in the task's `models`, a generic model,
    a classic one, or mechanisms joined by +."""
    if isinstance(name, Model):
        return name
    if callable(name):
        return model_of_function(name)
    if is_file_name(name):
        return read_model(Path(name))
    if isinstance(task, Rates):
        if name == "template":
            return EXPECTED_VALUE
        return _library_model(task_library(task), str(name), "This table of rates", "template")
    if name == "template":
        if not task.spec.template and task.layout.responses != (CHOICES,):
            return Model("template", random_source(task.layout))
        return replace(_listed(task, task.spec.template or "random"), name="template")
    files = model_files(task)
    if name in files:
        return read_model(files[str(name)])
    if name in GENERIC:
        return Model(str(name), _generic_source(task, str(name)))
    names = ", ".join(["template", *GENERIC, *files])
    return _library_model(task_library(task), str(name), task.name, names)


def find_models(
    task: Task | Rates, names: Sequence[GivenModel], bounds: Mapping[str, Sequence[float]] | None
) -> list[Model]:
    """With these bounds in place of their own, in every model that has the parameter."""
    models = [find_model(task, name) for name in names]
    given: Bounds = {}
    for name, pair in (bounds or {}).items():
        if len(pair) != 2 or not (pair[0] < pair[1] and math.isfinite(pair[1] - pair[0])):
            raise CogsmithError(f"{name}'s bounds must be two finite numbers that rise.")
        given[name] = (float(pair[0]), float(pair[1]))
    if not given:
        return models
    bounded = []
    known = set[str]()
    for model in models:
        with suppress(ModelError):  # it is reported when the model is used
            kind = plain_code if plain_code.is_plain(model.source) else contract
            known.update(kind.parameter_names(model.source))
            model = replace(model, source=kind.with_bounds(model.source, given))
        bounded.append(model)
    if known and (unknown := [name for name in given if name not in known]):
        raise CogsmithError(
            f"There are bounds for {unknown[0]}, but the parameters are {', '.join(sorted(known))}."
        )
    return bounded


def is_file_name(name: str | Path) -> bool:
    return Path(name).suffix in (".py", ".txt")


def is_composed(task: Task | Rates, name: GivenModel) -> bool:
    """Then its bounds are the library's for people's trials, and no one has stated them."""
    if isinstance(task, Rates) or not isinstance(name, str | Path):
        return False
    name = (task.spec.template or "random") if name == "template" else name
    return not is_file_name(name) and name not in model_files(task)


def _generic_source(task: Task, name: str) -> str:
    """From a library of its own few mechanisms, which is quick, and asks nothing else of a task."""
    if name == "random":
        return random_source(task.layout.only([CHOICES]) if task.spec.choices else task.layout)
    if not task.spec.choices:
        raise CogsmithError(f"{task.name} has no model {name!r}, as it has no choice.")
    if name == "repeat":
        task = replace(task, learning=Learning())
    few = Definitions(mechanisms={x: built_in().mechanisms[x] for x in _OF_GENERIC})
    library = library_of(few, task_stages(task, _outside_test(task), describes=False))
    if "delta_rule" in name and "delta_rule" in library.unsuited:
        raise CogsmithError(
            f"{task.name} has no model {name!r}, as it has no outcome to learn from."
        )
    return compose(library, named(library, GENERIC[name]))


def _library_model(library: Library, name: str, task_name: str, other_names: str) -> Model:
    try:
        return Model(name, compose(library, named(library, name)))
    except CogsmithError as error:
        raise CogsmithError(
            f"{task_name} has no model {name!r}: {error}. Give a .py file, one of {other_names}, "
            "or what `cogsmith models` lists."
        ) from None


def model_files(task: Task) -> dict[str, Path]:
    return {path.stem: path for path in sorted(task.folder.glob("models/*.py"))}


def literature_models(task: Task) -> list[Model]:
    return [_listed(task, name) for name in task.spec.literature]


def _listed(task: Task, name: str) -> Model:
    return find_model(task, task.folder / name if name.endswith(".py") else name)


def _outside_test(task: Task) -> list[Trials]:
    """A named model's scales are those that a search would give it. Asking for the splits would
    freeze a study's, so they count only once they are frozen, or outside a study."""
    is_open = bool(task.ledger and not task.ledger.frozen())
    try:
        return task.participants(None if is_open else "validation")
    except CogsmithError:  # too few people to split
        return task.participants()


def users_mechanisms(task: Task | None = None) -> list[Path]:
    """Those beside the task file, and those of the study."""
    study = task.ledger.study if task and task.ledger else Path()
    folders = [task.folder / _IN_STUDY.name] if task else []
    folders += [study / _IN_STUDY] if is_study(study) else []
    paths = [x.resolve() for folder in folders for x in sorted(folder.glob("[!.]*"))]
    return list(dict.fromkeys(x for x in paths if x.suffix.lower() in (".yaml", ".yml")))


def task_library(task: Task | Rates, people: Sequence[Trials] | None = None) -> Library:
    """By default with the scales that a search would give it."""
    if isinstance(task, Rates):
        return rates_library(*as_trials(task.splits.validation))
    # Users' mechanisms for other tasks are free to have the names that times and ratings take.
    known = built_in() if task.layout.responses == (CHOICES,) else with_responses()
    definitions = with_files(known, users_mechanisms(task))
    stages = task_stages(task, people or _outside_test(task))
    return _checked(library_of(definitions, stages), task.layout, known)


def search_library_of(task: Task, people: Sequence[Trials]) -> Library:
    """All of its models predict every response in the task's layout, so that they compare."""
    library = task_library(task, people)
    bases = [x for x in library.mechanisms if x.is_base]
    # One compiled model screens them all, so it has the diffusion or the race.
    left_out = [x.name for i, x in enumerate(bases) if any(map(x.clashes_with, bases[:i]))]
    notes = list(library.notes)
    for index, stage in enumerate(library.stages):
        if stage.gives_answer_away:
            own = [x for x in library.mechanisms if x.stage == index]
            left_out += [x.name for x in own if x.definition.for_each == "option"]
            notes.append(
                f"One option of {task.spec.choices[index].name} pays clearly more, so the search "
                "tries no bias, which would know the answer. `relabel: false` allows one."
            )
    if library.has_many_options:  # a term for each would take long, and explain little
        wide = [x for x in library.mechanisms if library.stages[x.stage].has_many_options]
        left_out += [x.name for x in wide if x.definition.for_each in ("option", "trial_input")]
        notes = [x for x in notes if not x.startswith(("bias is tried", "trial_input is tried"))]
    required = tuple(x.name for x in bases if x.name not in left_out)
    return replace(library.without(left_out), required=required, notes=tuple(notes))


def rates_library(layout: Layout, trials: Trials) -> Library:
    definitions = with_files(built_in(), users_mechanisms())
    return _checked(library_of(definitions, rate_stages(layout, trials)), layout, built_in())


def _checked(library: Library, layout: Layout, known: Definitions) -> Library:
    """Names a user's mechanism that is no valid code, or that suits none of the task's choices."""
    notes = list(library.notes)
    for part in library.mechanisms:
        if part.mechanism in known.mechanisms:
            continue
        try:
            if not (alone := composition_of(library, [part.name])):
                raise ModelError("contract", "it needs mechanisms that exclude each other")
            contract.check(compose(library, alone), layout)
        except ModelError as error:
            reason = error.reason.partition(": ")[2] or error.reason
            raise CogsmithError(f"The mechanism {part.mechanism} is not valid: {reason}") from None
    if unused := [name for name in library.unsuited if name not in known.mechanisms]:
        notes.append(f"This task lacks what these mechanisms need: {', '.join(unused)}.")
    return replace(library, notes=tuple(notes))
