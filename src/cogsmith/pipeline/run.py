"""`make run`: gets the data, picks the study, runs DVC, and prints the results."""

import shutil
from contextlib import chdir
from pathlib import Path

from cogsmith.console import say
from cogsmith.datasets.fetch import DataUnavailable, fetch_data
from cogsmith.datasets.sources import DATA_FOLDER
from cogsmith.errors import CogsmithError
from cogsmith.pipeline.params import OUTPUTS, REPORT, read_params
from cogsmith.pipeline.study import init_study, run_tool
from cogsmith.storage import atomic_path

STUDIES = Path("studies")


def run_pipeline(profile: str | None = None) -> None:
    study = _choose_study(profile)
    params = read_params(study / "params.yaml")
    if (study / DATA_FOLDER / "agrawal23").is_dir() and "agrawal23" not in params.choice_datasets:
        say(f"To use agrawal23, add it to `choice_datasets` in {study / 'params.yaml'}.")
    # One engine's failure, such as an LLM that will not load, must not cost the other's results.
    failed = run_tool(study, "dvc", "repro", "--keep-going")
    missing = []
    for engine in ("choice", "gecco"):
        if failed and run_tool(study, "dvc", "status", "-q", "--with-deps", f"{engine}_report"):
            missing.append(engine)
        else:
            print(
                f"\n{(study / OUTPUTS / 'report' / engine / 'summary.txt').read_text('utf-8')}",
                end="",
            )
    if len(missing) < 2:
        print(
            f"\nAll tables, figures and winners: {study / OUTPUTS / 'report'}. The runs: `make ui`."
        )
    if params.simulated:
        print("These results are on simulated data, and say nothing about people.")
    if failed:
        raise CogsmithError(
            "A stage failed; its message is above. What finished is kept for the next run."
        )


def run_sweep(profile: str | None = None, tune: bool = False) -> str:
    """The grid's tables, or the tuner's, as text."""
    from cogsmith.pipeline.sweep import grid, tuning

    study = _choose_study(profile)
    with chdir(study):
        summary = (tuning.run_tuning if tune else grid.run_sweep)(read_params())
    return f"{summary}\nThe files are in {study / REPORT}. The runs: `make ui`."


def _choose_study(profile: str | None) -> Path:
    here = read_params()
    profile = profile or here.profile
    if here.simulated:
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
    return (
        folder
        if (folder / "params.yaml").exists()
        else init_study(folder, profile, simulated, mlruns)
    )
