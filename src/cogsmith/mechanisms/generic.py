"""Models that any task has, written out for its own choices and outcomes."""

from cogsmith.tasks.layout import Field, Layout

_DESCRIPTIONS = {
    "random": "Guesses at random.",
    "repeat": "Tends to repeat, or to avoid, its last choice.",
    "delta_rule": "Learns the value of the chosen option.",
    "delta_rule_repeat": "Learns the value of the chosen option, and tends to repeat or avoid it.",
}


def generic_models(layout: Layout) -> dict[str, str]:
    """Sources by name. Learning needs a number that is seen after the trial's last choice."""
    outcomes = [
        field
        for field in layout.fields
        if field.kind == "number" and not field.shape and field.after == len(layout.choices)
    ]
    return {
        name: _source(layout, text, outcomes[0] if "delta" in name else None, "repeat" in name)
        for name, text in _DESCRIPTIONS.items()
        if outcomes or "delta" not in name
    }


def _source(layout: Layout, description: str, outcome: Field | None, repeats: bool) -> str:
    parameters = ", learning_rate=(0, 1), beta=(0, 10)" * bool(outcome)
    parameters += ", stickiness=(-5, 5)" * repeats
    setup, choosing, learning = [], [], []
    for number, choice in enumerate(layout.choices):
        own, n = f"_{number + 1}" * (len(layout.choices) > 1), choice.n_options
        # A category seen just before a choice is its state, with values of its own.
        states = [
            field
            for field in layout.fields
            if outcome and field.n_codes and not field.shape and field.after == number
            if field.name not in [earlier.name for earlier in layout.choices]
        ]
        values = f"values{own}[task.{states[-1].name}]" if states else f"values{own}"
        terms = [f"beta * {values}"] * bool(outcome) + [f"stickiness * last{own}"] * repeats
        if outcome or not repeats:
            setup.append(f"values{own} = np.zeros({(states[-1].n_codes, n) if states else n})")
        choosing.append(f"choice{own} = task.choose(softmax({' + '.join(terms) or values}))")
        if outcome:
            value = f"{values}[choice{own}]"
            learning.append(f"{value} += learning_rate * (task.{outcome.name} - {value})")
        if repeats:
            setup.append(f"last{own} = np.zeros({n})")
            learning += [f"last{own}[:] = 0", f"last{own}[choice{own}] = 1"]
    lines = [f'"""{description}"""', *setup, "while task.next_trial():"]
    lines += [f"    {line}" for line in choosing + learning]
    return f"def model(task{parameters}):\n" + "".join(f"    {line}\n" for line in lines)
