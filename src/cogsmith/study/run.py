"""`cogsmith run` and `sweep`: gets the data, picks the study, runs DVC, and prints the results."""

import shutil
from collections.abc import Sequence
from contextlib import chdir
from pathlib import Path

from cogsmith.console import printable, say
from cogsmith.data.download import DataUnavailable, fetch_data
from cogsmith.data.sources import DATA_FOLDER
from cogsmith.errors import AwaitingReplies, CogsmithError
from cogsmith.storage import STUDIES, atomic_path, work_folder
from cogsmith.study.folder import make_study, require_pulled_data, run_tool
from cogsmith.study.params import PAGE, PARAMS, REPORT, WAITING, Params, read_params
from cogsmith.study.sources import public_source
from cogsmith.study.upgrade import upgrade_unasked
from cogsmith.tasks.ledger import repeated_scorings


def run_pipeline(profile: str | None = None) -> None:
    here = read_params()
    study = _choose_study(here, profile, [*here.choice_datasets, *here.tasks])
    params = read_params(study / PARAMS)
    if (study / DATA_FOLDER / "agrawal23").is_dir() and "agrawal23" not in params.choice_datasets:
        say(f"To use agrawal23, add it to `choice_datasets` in {study / PARAMS}.")
    (waiting := work_folder(study) / WAITING).unlink(missing_ok=True)
    # One engine's failure, such as an LLM that will not load, must not cost the other's results.
    failed = run_tool(study, "dvc", "repro", "--keep-going")
    for section in ("choice", "gecco", "rates", "controls"):
        if failed and run_tool(study, "dvc", "status", "-q", "--with-deps", f"{section}_report"):
            continue
        if summary := (study / REPORT / section / "summary.txt").read_text("utf-8"):
            print(f"\n{printable(summary)}", end="")
    for line in repeated_scorings(study):
        print(f"\n{printable(line)}")
    if not failed:
        print(f"\nThe report: {study / PAGE}. The runs: `cogsmith ui`.")
    if params.simulated:
        print("These results are on simulated data, and say nothing about people.")
    if failed and waiting.exists():
        raise AwaitingReplies(f"\n{waiting.read_text('utf-8')}Any other stage's failure is above.")
    if failed:
        raise CogsmithError(
            f"A stage failed; its message is above. What finished is kept, with its tables in "
            f"{study / REPORT}."
        )


def sweep(profile: str | None = None, tune: bool = False) -> str:
    """Runs the study's grid, or its TPE study, and returns the tables as text."""
    from cogsmith.study.sweeps import grid, tuner

    here = read_params()
    names = [here.tune.get("objective")] if tune else here.sweep.get("datasets") or []
    study = _choose_study(
        here, profile, ["ericson15" if n == "intertemporal" else str(n) for n in names]
    )
    with chdir(study):
        summary = (tuner.run_tuning if tune else grid.run_sweep)(read_params())
    return f"{summary}\nThe files are in {study / REPORT}. The runs: `cogsmith ui`."


def _choose_study(here: Params, profile: str | None, names: Sequence[str]) -> Path:
    """This study, if its profile and data allow; otherwise one below it."""
    upgrade_unasked(Path())
    require_pulled_data()
    profile = profile or here.profile
    if profile == here.profile and not any(public_source(here, name) for name in names):
        return Path()
    try:
        fetch_data()
    except DataUnavailable as error:
        say(f"{error}\nGoing on with simulated data and the quick profile, in a study of its own.")
        return _study(STUDIES / "simulated", "quick", here.mlruns, simulated=True)
    if profile == here.profile:
        return Path()
    study = _study(STUDIES / profile, profile, here.mlruns)
    for path in DATA_FOLDER.rglob("*"):
        if path.is_file() and not (study / path).exists():
            with atomic_path(study / path) as scratch:
                shutil.copyfile(path, scratch)
    return study


def _study(folder: Path, profile: str, mlruns: str, simulated: bool = False) -> Path:
    if not (folder / PARAMS).exists():
        make_study(folder, profile, simulated, mlruns)
    upgrade_unasked(folder)
    return folder
