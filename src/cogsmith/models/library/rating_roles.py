"""What each rating offers to mechanisms: its scale, and what came before and after it."""

import numpy as np

from cogsmith.models.library.inputs import Sample, Target, number, trial_terms
from cogsmith.tasks.layout import Choice, Rating
from cogsmith.tasks.outcomes import typical_size
from cogsmith.tasks.task import Task

RATING_ROLES = frozenset(
    """rated scale_span scale_middle chosen choice_time felt was_felt felt_unit coming
    coming_middle coming_span""".split()
)


def rating_targets(
    task: Task, rating: Rating, sample: Sample, choice: Choice | None, variable: str
) -> dict[str, list[Target]]:
    """`choice` is the latest before it, which the model holds in `variable`."""
    roles = {
        "rated": f"task.{rating.name}",
        "scale_span": f"{rating.high - rating.low:.12g}",
        "scale_middle": f"{(rating.high + rating.low) / 2:.12g}",
    }
    if choice and not any(x.asked_if for x in task.spec.choices if x.name == choice.name):
        roles["chosen"] = variable
    if choice and choice.timing:
        roles["choice_time"] = f"task.{choice.timing.field}"
    earlier = [x for x in task.spec.sees if task.layout.field(x.name).offset < rating.offset]
    for step in task.spec.sees:
        values = sample.values(step.name)
        if step.name != task.learning.outcome or not np.nanstd(values) > 0:
            continue
        seen = sample.seen(step)
        if step in earlier:
            roles |= {"felt": seen.or_zero(seen.code), "felt_unit": number(typical_size(values))}
            roles["was_felt"] = f"(not np.isnan({seen.code}))" if step.may_be_absent else "1"
        else:
            low, high = np.nanmin(values), np.nanmax(values)
            roles["coming"] = seen.code
            roles |= {"coming_middle": number((low + high) / 2), "coming_span": number(high - low)}
    name = rating.name if len(task.layout.ratings) > 1 else ""
    inputs = [
        Target("_on_".join(filter(None, [term.name, name])), roles | term.roles, rating.name)
        for step in earlier
        for term in trial_terms(sample.seen(step), n_options=0)
    ]
    return {"rating": [Target(name, roles, rating.name)], "rating_input": inputs}
