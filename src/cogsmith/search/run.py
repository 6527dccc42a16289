"""Where every search starts. It survives being killed, and can be replayed."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from cogsmith.console import say
from cogsmith.errors import CogsmithError
from cogsmith.fits.people import FitSettings
from cogsmith.fits.scores import FEWEST_IN_POPULATION, SCORES
from cogsmith.llm.cache import (
    REPLIES_FORMAT,
    SETTINGS_FILE,
    read_settings,
)
from cogsmith.llm.interface import SHORTEST_LIMIT, LLMSettings
from cogsmith.llm.recorder import RecordedLLM, open_llm
from cogsmith.migrations.searches import cache_unfinished_replies, is_same_search
from cogsmith.search.evaluator import Evaluator
from cogsmith.search.loop import run_search
from cogsmith.search.proposers.meter import Meter
from cogsmith.search.record import NO_LLM, Search, load_search, save_search
from cogsmith.search.settings import SearchSettings
from cogsmith.search.subject import Subject
from cogsmith.storage import file_hash, fingerprint, holding, write_record

_LOCK = ".lock"


class FolderTaken(CogsmithError):
    """It holds something other than the search that was asked for."""


def search_to_folder(
    subject: Subject,
    folder: Path,
    settings: SearchSettings,
    llm_settings: LLMSettings,
    fitting: FitSettings,
) -> Search:
    """Writes the finished search to `folder`. Until then, replies and fits wait in `.cogsmith`."""
    recorded = None
    label = llm_settings.label
    if llm_settings.backend == "none":
        settings = settings.changed(library=True)
    elif llm_settings.backend == "replay":
        recorded = load_search(label)
        stored = read_settings(Path(label))
        settings = recorded.settings
        fitting = FitSettings.parse(stored["fitting"])
        label = recorded.llm
        llm_settings = llm_settings.changed(
            max_tokens=stored.get("reply_limit") or stored["llm"]["max_tokens"],
            token_budget=stored["llm"]["token_budget"],
        )
    if reason := _why_by_bic(subject, settings):
        say(f"{reason}, so this search goes by BIC.")
        settings = settings.changed(metric="bic")
    asked = {"search": settings.model_dump(), "fitting": fitting.model_dump(exclude={"workers"})}
    settings, llm_settings = suited(settings, llm_settings)
    described = {"inputs": _inputs(subject, asked, llm_settings), **asked}
    is_finished = partial(_is_finished, folder, described, subject, llm_settings)
    if is_finished():
        return load_search(folder)

    has_llm = llm_settings.backend != "none" and not (settings.library and label == NO_LLM)
    cache_unfinished_replies(subject, asked, llm_settings)
    with _claimed(folder):
        if is_finished():  # by one that was waited for
            return load_search(folder)
        evaluator = Evaluator(subject.layout, subject.validation, settings.metric, fitting)
        llm = RecordedLLM(open_llm(llm_settings, subject.name), llm_settings) if has_llm else None
        meter = Meter(llm, llm_settings) if llm else None
        search = run_search(subject, evaluator, meter, settings, recorded)
        (folder / "search.json").unlink(missing_ok=True)  # written last, it marks a whole folder
        if llm and meter:
            llm.save_to(folder, described | {"reply_limit": meter.limit})
        else:
            described |= {"llm": llm_settings.in_effect()}
            write_record(folder / SETTINGS_FILE, described, REPLIES_FORMAT)
        search = replace(search, llm=label, replay=bool(recorded), participants_seen=subject.seen)
        save_search(search, folder)
    return search


def _why_by_bic(subject: Subject, settings: SearchSettings) -> str | None:
    if subject.layout.by_rate and SCORES[settings.metric].needs_population:
        return "Choice rates have no population of people"
    if "metric" in settings.model_fields_set:
        return None
    if len(subject.validation) < FEWEST_IN_POPULATION:
        return "The validation split is too small for a population"
    return "The protocol is the paper's" if settings.protocol == "paper" else None


def suited(settings: SearchSettings, llm: LLMSettings) -> tuple[SearchSettings, LLMSettings]:
    """With the protocol that suits the back end, and the limit that suits an edit."""
    if settings.protocol == "edit" and llm.backend in ("endpoint", "file"):
        raise CogsmithError(
            "The `edit` protocol needs a local LLM. Set `search.protocol` to auto, jobs, function "
            "or paper."
        )
    if settings.protocol == "auto":
        whole = "jobs" if settings.library or llm.backend == "file" else "function"
        settings = settings.changed(protocol="edit" if llm.backend == "local" else whole)
    if settings.protocol == "edit" and not llm.max_tokens:
        llm = llm.changed(max_tokens=SHORTEST_LIMIT)
    return settings, llm


def _inputs(subject: Subject, asked: dict[str, Any], llm: LLMSettings) -> str:
    """A hash of them all. Without the budget in it, a search that the budget stopped goes on when
    that is raised."""
    brief = subject.brief
    return fingerprint(
        asked,
        [llm.in_effect() | {"token_budget": None}, llm.server],
        [brief.description, brief.interface, brief.examples, brief.template.source],
        [subject.feedback_key, subject.library_key if asked["search"]["library"] else ""],
        [subject.layout.to_json(), *(person.to_json() for person in subject.validation)],
        file_hash(Path(llm.model, "search.json")) if llm.backend == "replay" else None,
    )


@contextmanager
def _claimed(folder: Path) -> Iterator[None]:
    """One search at a time works on a folder. One that fails leaves no claim behind."""
    is_new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with holding(folder / _LOCK):
            try:
                yield
            finally:
                (folder / _LOCK).unlink(missing_ok=True)
    finally:
        with suppress(OSError):
            if is_new:
                folder.rmdir()


def _is_finished(folder: Path, asked: dict[str, Any], subject: Subject, llm: LLMSettings) -> bool:
    """Refuses a folder that holds anything but this very search."""
    if not folder.exists() or all(path.name == _LOCK for path in folder.iterdir()):
        return False
    stored = read_settings(folder) if (folder / SETTINGS_FILE).exists() else {}
    if stored.get("inputs") != asked["inputs"] and not is_same_search(
        folder, stored, asked, subject, llm
    ):
        what = "another search" if stored else "other files"
        raise FolderTaken(f"{folder} holds {what}. Choose another folder, or remove it.")
    return (folder / "search.json").exists() and stored["llm"]["token_budget"] == llm.token_budget
