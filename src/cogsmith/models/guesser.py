"""The model of someone who guesses, written out for any task."""

from cogsmith.tasks.layout import Layout


def random_source(layout: Layout) -> str:
    """Its times and ratings have a level and a spread, and depend on nothing."""
    parameters = list[str]()
    setup = list[str]()
    calls = {}
    for number, step in enumerate([*layout.choices, *layout.scales], 1):
        if step in layout.choices:
            suffix = f"_{number}" if len(layout.choices) > 1 else ""
            result = f"choice{suffix} = "
        else:
            suffix = f"_{step.name}" if len(layout.scales) > 1 else ""
            result = ""
        guess = step.guess(suffix)
        parameters += guess.parameters
        setup += guess.setup
        calls[step.name] = f"{result}task.{step.verb}({guess.prediction})"
    loop = [f"        {calls[step.name]}" for step in layout.steps]
    body = ['"""Guesses at random."""', *setup, "while task.next_trial():"]
    head = f"def model({', '.join(['task', *parameters])}):"
    return "\n".join([head, *(f"    {line}" for line in body), *loop, ""])
