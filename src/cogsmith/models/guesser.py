"""The model of someone who guesses, written out for any task."""

from cogsmith.tasks.layout import Layout


def random_source(layout: Layout) -> str:
    """Its times and ratings have a level and a spread, and depend on nothing."""
    parameters = []
    setup = []
    calls = {}
    for number, choice in enumerate(layout.choices, 1):
        suffix = f"_{number}" if len(layout.choices) > 1 else ""
        values = f"values{suffix}"
        setup.append(f"{values} = np.zeros({choice.n_options})")
        prediction = f"softmax({values})"
        if timing := choice.timing:
            unit = timing.typical**0.5
            boundary, delay = f"boundary{suffix}", f"delay{suffix}"
            parameters.append(f"{boundary}=({0.1 * unit:.2g}, {6 * unit:.2g})")
            parameters.append(f"{delay}=(0, {2 * timing.typical:g})")
            prediction = f"diffusion({values}[1] - {values}[0], {boundary}, 0.5, {delay})"
            if choice.n_options > 2:
                parameters.append(f"urgency{suffix}=(0, {8 / unit:.2g})")
                prediction = f"race(urgency{suffix} + {values}, {boundary}, {delay})"
        calls[choice.name] = f"choice{suffix} = task.choose({prediction})"
    for rating in layout.ratings:
        suffix = f"_{rating.name}" if len(layout.ratings) > 1 else ""
        span = rating.high - rating.low
        parameters.append(
            f"baseline{suffix}=({rating.low - span / 2:g}, {rating.high + span / 2:g})"
        )
        parameters.append(f"rating_noise{suffix}=(0, {span:g})")
        calls[rating.name] = f"task.respond(normal(baseline{suffix}, rating_noise{suffix}))"
    loop = [f"        {calls[step.name]}" for step in layout.steps]
    body = ['"""Guesses at random."""', *setup, "while task.next_trial():"]
    head = f"def model({', '.join(['task', *parameters])}):"
    return "\n".join([head, *(f"    {line}" for line in body), *loop, ""])
