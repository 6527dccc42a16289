"""Explainable variance: a causal LLM reads each test participant's trials, as Centaur does."""

import string
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
from scipy import stats
from scipy.special import logsumexp

from cogsmith.errors import CogsmithError
from cogsmith.fits.people import split_trials
from cogsmith.llm.reader import Reader
from cogsmith.search.proposers.brief import in_figures
from cogsmith.storage import seed_from
from cogsmith.tasks.layout import Floats, Trials
from cogsmith.tasks.steps import Choose
from cogsmith.tasks.task import Task


@dataclass(frozen=True)
class _Press:
    position: int  # of the key's token, in its trial
    options: list[int]  # the tokens of the keys on offer
    held_out: bool


@dataclass(frozen=True)
class _Line:
    tokens: list[int]
    presses: list[_Press]


def transcript(task: Task, person: Trials) -> tuple[str, list[list[str]], dict[str, list[str]]]:
    """The instructions, each trial's text, and each choice's keys, which are random letters.

    A trial's text is a list in which every second piece is a scored key, between << and >>.
    """
    rng, choices = np.random.default_rng(seed_from("keys", person.id)), task.layout.choices
    if sum(choice.n_options for choice in choices) > len(string.ascii_uppercase):
        raise CogsmithError(f"{task.name} has more options than there are letters for keys.")
    letters = iter(rng.permutation(list(string.ascii_uppercase)).tolist())
    keys = {choice.name: [next(letters) for _ in range(choice.n_options)] for choice in choices}
    told = [task.spec.description, "You are one of these people."]
    told += [f"The {name} are {value}." for name, value in task.spec.constants.items()]
    for name, own in keys.items():
        meanings = ", ".join(f"key {key} is option {option}" for option, key in enumerate(own))
        told.append(f"For {name}, {meanings}.")
    trials = []
    for index, row in enumerate(person.rows):
        pieces = ["\nA new block begins.\n" * (index in person.block_ends)]
        for step in task.spec.trial:
            field = task.layout.field(step.name)
            if not isinstance(step, Choose):
                seen = in_figures(row[field.span].reshape(field.shape))
                pieces[-1] += f" You see {step.name} {seen}."
            elif row[task.layout.choice(step.name).scored]:
                pieces[-1] += " You press <<"
                pieces += [keys[step.name][int(row[field.offset])], ">>."]
            elif row[field.offset] >= 0:  # otherwise it was not asked
                pieces[-1] += f" You are told to press {keys[step.name][int(row[field.offset])]}."
        pieces[0] = pieces[0].lstrip(" ")
        pieces[-1] += "\n"
        trials.append(pieces)
    return " ".join(told).replace("<<", "< <") + "\n\n", trials, keys


def read_participant(reader: Reader, task: Task, person: Trials) -> tuple[float, float]:
    """The NLL of every scored choice over the whole vocabulary, as in the paper; and that of the
    held-out choices among the keys on offer, which is what a cognitive model gets."""
    instructions, trials, keys = transcript(task, person)

    def encode(text: str) -> list[int]:
        return list(reader.tokenizer.encode(text, add_special_tokens=False))

    token_of = {key: encode(f"<<{key}")[-1] for own in keys.values() for key in own}
    lines, held_out = [], split_trials(person, task.layout)[1]
    for pieces, row, late in zip(trials, person.rows, held_out.rows, strict=True):
        line = _Line(encode(pieces[0]), [])
        scored = [choice for choice in task.layout.choices if row[choice.scored]]
        for choice, key, after in zip(scored, pieces[1::2], pieces[2::2], strict=True):
            offered = [token_of[x] for x in compress(keys[choice.name], row[choice.mask])]
            line.presses.append(_Press(len(line.tokens), offered, bool(late[choice.scored])))
            line.tokens.extend([token_of[key], *encode(after)])
        lines.append(line)
    opening = list(reader.tokenizer.encode(instructions))
    return _score(reader.next_token_log_probabilities, opening, lines, reader.context)


def _score(
    predict: Callable[[list[int], list[int]], Floats],
    opening: list[int],
    lines: Sequence[_Line],
    context: int,
) -> tuple[float, float]:
    """A transcript that outgrows the context is read in windows that overlap by half."""
    room, ends = context - len(opening), np.cumsum([0, *(len(line.tokens) for line in lines)])
    if np.diff(ends).max() > room // 2:
        raise CogsmithError(f"The instructions and two trials do not fit a context of {context}.")
    whole, held_out, done = 0.0, 0.0, 0
    while done < len(lines):
        first = int(ends.searchsorted(ends[done] - room // 2))
        last = int(ends.searchsorted(ends[first] + room, "right")) - 1
        tokens = opening + [token for line in lines[first:last] for token in line.tokens]
        presses = [
            (len(opening) + int(ends[index] - ends[first]) + press.position, press)
            for index in range(done, last)
            for press in lines[index].presses
        ]
        rows = predict(tokens, [position for position, _ in presses]) if presses else ()
        for (position, press), row in zip(presses, rows, strict=True):
            whole -= row[tokens[position]]
            held_out -= press.held_out * (row[tokens[position]] - logsumexp(row[press.options]))
        done = last
    return float(whole), float(held_out)


def compare_with_reader(ours: Floats, theirs: Floats) -> dict[str, float]:
    """t > 0 favours the cognitive model."""
    t, p = stats.ttest_rel(theirs, ours)
    means = {"LLM": theirs.mean(), "LLM sem": stats.sem(theirs), "winner": ours.mean()}
    return {**means, "winner sem": stats.sem(ours), "t": t, "p": p}
