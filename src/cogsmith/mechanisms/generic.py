"""Models that any task has, written out for its own choices and outcomes."""

from cogsmith.errors import CogsmithError
from cogsmith.models.guessing import choice_suffixes, indented, model_source, random_source
from cogsmith.tasks.layout import CHOICES
from cogsmith.tasks.outcomes import state_of
from cogsmith.tasks.task import Task

_DESCRIPTIONS = {
    "repeat": "Tends to repeat, or to avoid, its last choice.",
    "delta_rule": "Learns the value of the chosen option.",
    "delta_rule_repeat": "Learns the value of the chosen option, and tends to repeat or avoid it.",
}
GENERIC = ("random", *_DESCRIPTIONS)
LEARNERS = ("delta_rule", "delta_rule_repeat")
HIGHEST_BETA = 10  # for outcomes of 0 and 1


def generic_source(task: Task, name: str) -> str:
    if name == "random":
        return random_source(task.layout.only([CHOICES]) if task.spec.choices else task.layout)
    if not task.spec.choices:
        raise CogsmithError(f"{task.name} has no model {name!r}, as it has no choice.")
    learns = name in LEARNERS
    repeats = "repeat" in name
    outcome = _outcome(task, name) if learns else ""
    parameters = []
    if learns:  # beta's range follows the outcomes' unit, so that the fit does not depend on it
        parameters += ["learning_rate=(0, 1)", f"beta=(0, {HIGHEST_BETA / task.learning.unit:.6g})"]
    if repeats:
        parameters.append("stickiness=(-5, 5)")
    setup = list[str]()
    choosing = list[str]()
    learning = list[str]()
    for number, suffix in enumerate(choice_suffixes(task.layout)):
        step = task.spec.choices[number]
        choice = f"choice{suffix}"
        n_options = len(step.options)
        was_asked = [f"{choice} >= 0"] if step.asked_if else []
        terms = []
        if learns:
            values = f"values{suffix}"
            shape = str(n_options)
            if state := state_of(task.spec, number)[0]:
                # An absent state is -1, which picks a spare row.
                shape = str((len(state.codes) + state.may_be_absent, n_options))
                values += f"[task.{state.name}]"
            setup.append(f"values{suffix} = np.zeros({shape})")
            terms.append(f"beta * {values}")
            is_optional = any(see.may_be_absent for see in task.spec.sees if see.name == outcome)
            was_seen = [f"not np.isnan(task.{outcome})"] if is_optional else []
            value = f"{values}[{choice}]"
            update = f"{value} += learning_rate * (task.{outcome} - {value})"
            learning += _only_if([*was_asked, *was_seen], [update])
        if repeats:
            setup.append(f"last{suffix} = np.zeros({n_options})")
            terms.append(f"stickiness * last{suffix}")
            learning += _only_if(was_asked, [f"last{suffix}[:] = 0", f"last{suffix}[{choice}] = 1"])
        choosing.append(f"{choice} = task.choose(softmax({' + '.join(terms)}))")
    return model_source(_DESCRIPTIONS[name], parameters, setup, choosing + learning)


def _outcome(task: Task, model: str) -> str:
    if task.learning.outcome:
        return task.learning.outcome
    if task.learning.rivals:
        raise CogsmithError(task.learning.question())
    raise CogsmithError(f"{task.name} has no model {model!r}, as it has no outcome to learn from.")


def _only_if(conditions: list[str], lines: list[str]) -> list[str]:
    return [f"if {' and '.join(conditions)}:", *indented(lines)] if conditions else lines
