"""Where every search starts. It survives being killed, and can be replayed."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from cogsmith.code_hashes import code_hash
from cogsmith.console import say
from cogsmith.errors import CogsmithError
from cogsmith.inference.fits import POPULATION_METRICS
from cogsmith.inference.fitting import FitSettings
from cogsmith.inference.held_out import fit_for
from cogsmith.llm.interface import LLMSettings
from cogsmith.llm.recording import (
    SETTINGS_FILE,
    TRANSPORT,
    RecordedLLM,
    cache_version_1_replies,
    open_llm,
)
from cogsmith.search.evaluator import Evaluator
from cogsmith.search.loop import run_search
from cogsmith.search.proposers.llm import Meter
from cogsmith.search.record import NO_LLM, Search, load_search, save_search
from cogsmith.search.settings import SearchSettings
from cogsmith.search.subject import Subject
from cogsmith.storage import fingerprint, holding, read_record, resumable, write_record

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
    label = llm_settings.model
    if llm_settings.backend == "none":
        settings = settings.changed(library=True)
    elif llm_settings.backend == "replay":
        recorded = load_search(label)
        asked = read_record(Path(label) / SETTINGS_FILE)
        settings = recorded.settings
        fitting = FitSettings.parse(asked["fitting"])
        label = recorded.llm
        llm_settings = llm_settings.changed(
            max_tokens=asked["llm"]["max_tokens"], token_budget=asked["llm"]["token_budget"]
        )
    if subject.layout.by_rate and settings.metric in POPULATION_METRICS:
        say("Choice rates have no population of people, so this search goes by BIC.")
        settings = settings.changed(metric="bic")
    asked = {
        "search": settings.in_effect(),
        "llm": llm_settings.model_dump(exclude=TRANSPORT),
        "fitting": fitting.model_dump(exclude={"workers"}),
    }
    # Without the budget in the key, a search that it stopped goes on when it is raised.
    key = fingerprint(
        {**asked, "llm": {**asked["llm"], "token_budget": None}},
        repr(subject.brief)
        + subject.feedback_key
        + (subject.library_key if settings.library else ""),
        [person.to_json() for person in subject.validation],
        repr(recorded) if recorded else None,
    )
    if _is_finished(folder, key, llm_settings.token_budget):
        return load_search(folder)

    settings = _with_protocol(settings, llm_settings)
    has_llm = llm_settings.backend != "none" and not (settings.library and label == NO_LLM)
    cache_version_1_replies(f"search-{subject.name}", llm_settings, key)
    work = f"search-{subject.name}-{fingerprint(key, code_hash(fit_for))}"
    with resumable(work) as state, _claimed(folder):
        if _is_finished(folder, key, llm_settings.token_budget):  # by one that was waited for
            return load_search(folder)
        people = subject.validation
        evaluator = Evaluator(subject.layout, people, settings.metric, fitting, state / "fits")
        llm = RecordedLLM(open_llm(llm_settings), llm_settings) if has_llm else None
        meter = Meter(llm, llm_settings) if llm else None
        search = run_search(subject, evaluator, meter, settings, recorded)
        (folder / "search.json").unlink(missing_ok=True)  # written last, it marks a whole folder
        write_record(folder / SETTINGS_FILE, {"key": key, **asked})
        if llm:
            llm.save_to(folder)
        search = replace(search, llm=label, replay=bool(recorded), participants_seen=subject.seen)
        save_search(search, folder)
    return search


def _with_protocol(settings: SearchSettings, llm: LLMSettings) -> SearchSettings:
    if settings.protocol == "edit" and llm.backend == "endpoint":
        raise CogsmithError(
            "The `edit` protocol needs a local LLM. Use `jobs`, `function` or `paper`."
        )
    if settings.protocol != "auto":
        return settings
    whole = "jobs" if settings.library else "function"
    return settings.changed(protocol="edit" if llm.backend == "local" else whole)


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


def _is_finished(folder: Path, key: str, token_budget: int | None) -> bool:
    """Refuses a folder that holds anything but this very search."""
    if not folder.exists() or all(path.name == _LOCK for path in folder.iterdir()):
        return False
    stored = read_record(path) if (path := folder / SETTINGS_FILE).exists() else {}
    if stored.get("key") != key:
        what = "another search" if stored else "other files"
        raise CogsmithError(f"{folder} holds {what}. Choose another folder, or remove it.")
    return (folder / "search.json").exists() and stored["llm"]["token_budget"] == token_budget
