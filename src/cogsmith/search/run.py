"""Where every search starts. It survives being killed, and can be replayed."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from cogsmith.code_hashes import code_hash
from cogsmith.console import say
from cogsmith.errors import CogsmithError
from cogsmith.fits.held_out import fit_for
from cogsmith.fits.people import FitSettings
from cogsmith.fits.result import FEWEST_IN_POPULATION, POPULATION_METRICS
from cogsmith.llm.cache import (
    REPLIES_FORMAT,
    SETTINGS_FILE,
    cache_version_1_replies,
    read_settings,
)
from cogsmith.llm.interface import SHORTEST_LIMIT, LLMSettings
from cogsmith.llm.recorder import RecordedLLM, open_llm
from cogsmith.search.evaluator import Evaluator
from cogsmith.search.loop import run_search
from cogsmith.search.proposers.meter import Meter
from cogsmith.search.record import NO_LLM, Search, load_search, save_search
from cogsmith.search.settings import SearchSettings
from cogsmith.search.subject import Subject
from cogsmith.storage import fingerprint, holding, resumable, write_record

_LOCK = ".lock"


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
    asked = {"search": settings.in_effect(), "fitting": fitting.model_dump(exclude={"workers"})}
    settings, llm_settings = suited(settings, llm_settings)
    key = _key(subject, asked, llm_settings, llm_settings.server, recorded)
    # Earlier releases had one default limit, and left the server out.
    as_earlier = llm_settings.model_copy(
        update={"max_tokens": llm_settings.max_tokens or SHORTEST_LIMIT}
    )
    earlier_key = _key(subject, asked, as_earlier, None, recorded)
    keys = {key, earlier_key}
    if _is_finished(folder, keys, llm_settings.token_budget):
        return load_search(folder)

    has_llm = llm_settings.backend != "none" and not (settings.library and label == NO_LLM)
    cache_version_1_replies(f"search-{subject.name}", as_earlier, earlier_key)
    work = f"search-{subject.name}-{fingerprint(key, code_hash(fit_for))}"
    with resumable(work) as state, _claimed(folder):
        if _is_finished(folder, keys, llm_settings.token_budget):  # by one that was waited for
            return load_search(folder)
        people = subject.validation
        evaluator = Evaluator(subject.layout, people, settings.metric, fitting, state / "fits")
        llm = RecordedLLM(open_llm(llm_settings, subject.name), llm_settings) if has_llm else None
        meter = Meter(llm, llm_settings) if llm else None
        search = run_search(subject, evaluator, meter, settings, recorded)
        (folder / "search.json").unlink(missing_ok=True)  # written last, it marks a whole folder
        if llm and meter:
            llm.save_to(folder, {"key": key, **asked, "reply_limit": meter.limit})
        else:
            described = {"key": key, **asked, "llm": llm_settings.in_effect()}
            write_record(folder / SETTINGS_FILE, described, REPLIES_FORMAT)
        search = replace(search, llm=label, replay=bool(recorded), participants_seen=subject.seen)
        save_search(search, folder)
    return search


def _why_by_bic(subject: Subject, settings: SearchSettings) -> str | None:
    if subject.layout.by_rate and settings.metric in POPULATION_METRICS:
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


def _key(
    subject: Subject,
    asked: dict[str, Any],
    llm: LLMSettings,
    server: str | None,
    recorded: Search | None,
) -> str:
    """Without the budget in it, a search that the budget stopped goes on when that is raised."""
    described = llm.in_effect() | {"token_budget": None} | ({"server": server} if server else {})
    return fingerprint(
        {**asked, "llm": described},
        (subject.brief_key or repr(subject.brief))
        + subject.feedback_key
        + (subject.library_key if asked["search"].get("library") else ""),
        [person.to_json() for person in subject.validation],
        repr(recorded) if recorded else None,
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


def _is_finished(folder: Path, keys: set[str], token_budget: int | None) -> bool:
    """Refuses a folder that holds anything but this very search."""
    if not folder.exists() or all(path.name == _LOCK for path in folder.iterdir()):
        return False
    stored = read_settings(folder) if (folder / SETTINGS_FILE).exists() else {}
    if stored.get("key") not in keys:
        what = "another search" if stored else "other files"
        raise CogsmithError(f"{folder} holds {what}. Choose another folder, or remove it.")
    return (folder / "search.json").exists() and stored["llm"]["token_budget"] == token_budget
