"""Where every search starts. It survives being killed, and can be replayed."""

from dataclasses import replace
from pathlib import Path

from cogsmith.code_hashes import code_hash
from cogsmith.console import say
from cogsmith.errors import CogsmithError
from cogsmith.inference.fits import POPULATION_METRICS, Fit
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
from cogsmith.models.contract import Model, ModelError
from cogsmith.search.loop import run_search
from cogsmith.search.record import Search, load_search, save_search
from cogsmith.search.settings import SearchSettings
from cogsmith.search.subject import Subject
from cogsmith.storage import fingerprint, read_record, resumable, write_record

_NOT_VERDICTS = ("timeout", "crash")  # the machine may be to blame, so they are tried again


def search_to_folder(
    subject: Subject,
    folder: Path,
    settings: SearchSettings,
    llm_settings: LLMSettings,
    fitting: FitSettings,
) -> Search:
    """Writes the finished search to `folder`. Until then, replies and fits wait in `.cogsmith`."""
    backend, label = open_llm(llm_settings), llm_settings.model
    if replay := llm_settings.backend == "replay":
        recorded, asked = load_search(label), read_record(Path(label) / SETTINGS_FILE)
        settings, fitting, label = (
            recorded.settings,
            FitSettings.parse(asked["fitting"]),
            recorded.llm,
        )
        llm_settings = llm_settings.changed(
            max_tokens=asked["llm"]["max_tokens"], token_budget=asked["llm"]["token_budget"]
        )
    if subject.layout.by_rate and settings.metric in POPULATION_METRICS:
        say("Choice rates have no population of people, so this search goes by BIC.")
        settings = settings.changed(metric="bic")
    brief, people = subject.brief, subject.validation
    asked = {
        "search": settings.model_dump(),
        "llm": llm_settings.model_dump(exclude=TRANSPORT),
        "fitting": fitting.model_dump(exclude={"workers"}),
    }
    # Without the budget in the key, a search that it stopped goes on when it is raised.
    key = fingerprint(
        {**asked, "llm": {**asked["llm"], "token_budget": None}},
        repr(brief) + subject.feedback_key,
        [person.to_json() for person in people],
        repr(recorded) if replay else None,
    )
    if _is_finished(folder, key, llm_settings.token_budget):
        return load_search(folder)

    cache_version_1_replies(f"search-{subject.name}", llm_settings, key)
    with resumable(f"search-{subject.name}-{fingerprint(key, code_hash(fit_for))}") as state:

        def evaluate(model: Model) -> Fit:
            path = state / "fits" / f"{fingerprint(model.source)}.json"
            if not path.exists():
                try:  # candidates are fitted side by side, so each gets one worker
                    alone = fitting.changed(workers=1)
                    fit = fit_for(settings.metric, model, subject.layout, people, alone)
                    write_record(path, fit.to_json())
                except ModelError as error:
                    if error.kind in _NOT_VERDICTS:
                        raise
                    write_record(path, {"kind": error.kind, "reason": error.reason})
            if "reason" in (record := read_record(path)):
                raise ModelError(**record)
            return replace(Fit.from_json(record), model=model)

        llm = RecordedLLM(backend, llm_settings)
        search = run_search(
            brief, llm, evaluate, settings, llm_settings, fitting.workers, subject.feedback
        )
        (folder / "search.json").unlink(missing_ok=True)  # written last, it marks a whole folder
        write_record(folder / SETTINGS_FILE, {"key": key, **asked})
        llm.save_to(folder)
    search = replace(search, llm=label, replay=replay, participants_seen=subject.seen)
    save_search(search, folder)
    return search


def _is_finished(folder: Path, key: str, token_budget: int | None) -> bool:
    """Refuses a folder that holds anything but this very search."""
    if not folder.exists() or not any(folder.iterdir()):
        return False
    stored = read_record(path) if (path := folder / SETTINGS_FILE).exists() else {}
    if stored.get("key") != key:
        what = "another search" if stored else "other files"
        raise CogsmithError(f"{folder} holds {what}. Choose another folder, or remove it.")
    return (folder / "search.json").exists() and stored["llm"]["token_budget"] == token_budget
