"""Searches from before the grammar, whose settings and data were hashed in other ways."""

from dataclasses import make_dataclass
from pathlib import Path
from typing import Any

import numpy as np

from cogsmith.console import say
from cogsmith.fits.people import FitSettings, evaluate_model
from cogsmith.llm.cache import REPLIES_FORMAT, read_settings
from cogsmith.llm.interface import SHORTEST_LIMIT, LLMSettings
from cogsmith.migrations.replies import as_version_1, cache_version_1_replies
from cogsmith.models.contract import ModelError
from cogsmith.search.record import load_search
from cogsmith.search.settings import SearchSettings
from cogsmith.search.subject import Subject
from cogsmith.storage import WORK, fingerprint, read_record, study_root

# The settings that version 1 had.
_OF_SEARCH = """protocol runs iterations candidates repairs reruns prompt_trials metric
    system_prompt regret_problems without seed""".split()
_MAX_LINES = 35  # the default, before the grammar
_OF_FIELD = "name offset after kind shape n_codes".split()


def has_earlier_replies(folder: Path) -> bool:
    """Then a stage keeps it if it is the same search. Today's library or scores would give other
    prompts, whose replies would have to be paid for."""
    is_search = (folder / "search.json").is_file() and (folder / "replies").is_dir()
    return is_search and _is_earlier(read_settings(folder))


def _is_earlier(stored: dict[str, Any]) -> bool:
    return "search" in stored and "grammar" not in stored["search"]


def is_same_search(
    folder: Path, stored: dict[str, Any], asked: dict[str, Any], subject: Subject, llm: LLMSettings
) -> bool:
    """Whether the folder holds an earlier release's search with these settings, description,
    template, people and trials. The trials are the same if the winner's likelihoods are."""
    if not _is_earlier(stored) or not (folder / "search.json").is_file():
        return False
    search = load_search(folder)
    brief = subject.brief.without(search.settings.without)
    replies = [read_record(path, REPLIES_FORMAT) for path in folder.glob("replies/[!.]*.json")]
    if not (
        _has_settings(stored, asked, llm)
        and all(brief.description in reply["request"]["prompt"] for reply in replies)
        and search.template.model.source == brief.template.source
        and search.participants_seen == subject.seen
    ):
        return False
    fit = search.winner or search.template
    points = [person.best_point for person in fit.participants]
    try:
        nlls = evaluate_model(fit.model, subject.layout, subject.validation, points, FitSettings())
    except ModelError:
        return False
    if is_same := np.allclose(nlls, fit.values("nll"), rtol=1e-6):
        say(f"An earlier release made this search, and it is kept. To redo it, remove {folder}.")
    return bool(is_same)


def _has_settings(stored: dict[str, Any], asked: dict[str, Any], llm: LLMSettings) -> bool:
    """A setting that the release did not store had its default."""
    was = LLMSettings.parse(stored["llm"]).changed(token_budget=llm.token_budget)
    if was.max_tokens == SHORTEST_LIMIT and not llm.max_tokens:  # it was the default
        was = was.changed(max_tokens=None)
    search = SearchSettings.parse(stored["search"]).changed(grammar=asked["search"]["grammar"])
    if search.max_lines == _MAX_LINES != asked["search"]["max_lines"]:
        search = search.changed(max_lines=SearchSettings().max_lines)
    return (
        was.in_effect() == llm.in_effect()
        and stored.get("server", llm.server) == llm.server
        and stored["fitting"] == asked["fitting"]
        and search.model_dump() == asked["search"]
    )


def cache_unfinished_replies(subject: Subject, asked: dict[str, Any], llm: LLMSettings) -> None:
    """Version 1 kept them in a folder that is named by the search's hash, and by nothing else."""
    name = f"search-{subject.name}"
    if not any((study_root() / WORK).glob("search-*/replies")):
        return
    llm = llm.changed(max_tokens=llm.max_tokens or SHORTEST_LIMIT)
    settings = {
        "search": {x: asked["search"][x] for x in _OF_SEARCH},
        "llm": as_version_1(llm) | {"token_budget": None},
        "fitting": asked["fitting"],
    }
    people = [person.to_json() for person in subject.validation]
    key = fingerprint(settings, _brief_text(subject) + subject.feedback_key, people, None)
    cache_version_1_replies(name, llm, key)


def _brief_text(subject: Subject) -> str:
    brief, layout = subject.brief, subject.brief.layout
    fields = tuple(_as_then("Field", x, _OF_FIELD) for x in layout.fields)
    choices = tuple(_as_then("Choice", x, ["name", "offset", "n_options"]) for x in layout.choices)
    names = ["width", "fields", "choices", "constants", "by_rate"]
    parts = {
        "layout": _as_then("Layout", layout, names, fields=fields, choices=choices),
        "template": _as_then("Model", brief.template, ["name", "source"]),
    }
    names = ["description", "interface", "examples", "template", "layout", "example_name"]
    return repr(_as_then("Brief", brief, names, **parts))


def _as_then(kind: str, today: object, names: list[str], **parts: object) -> object:
    """With the repr that it had."""
    return make_dataclass(kind, names)(*(parts.get(x, getattr(today, x)) for x in names))
