"""`cogsmith data audit`: which data a study has, what changed, and which runs used what."""

import io
import shutil
import subprocess
import tempfile
from collections import Counter
from collections.abc import Callable
from contextlib import chdir
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import pandas as pd
from pyarrow import parquet

from cogsmith.console import progress
from cogsmith.data import sources, suites
from cogsmith.data.sources import DATA_FOLDER
from cogsmith.errors import CogsmithError
from cogsmith.storage import file_hash, fingerprint
from cogsmith.study.folder import data_files, require_pulled_data
from cogsmith.study.params import Params, prepared, read_params, swept, tracked_hash
from cogsmith.study.sources import (
    TASKS_FOLDER,
    choice_dataset,
    own_file,
    public_source,
    study_task,
    task_source,
)
from cogsmith.study.stages.logs import tracker
from cogsmith.tasks.columns import BLOCK, FILE, PARTICIPANT
from cogsmith.tasks.task_file import TaskFile, read_task_file
from cogsmith.tasks.trial_files import matching_files, read_rows

_Hashes = dict[str, str]  # each file's MD5, by its path


@dataclass(frozen=True)
class DataAudit:
    datasets: pd.DataFrame  # dataset, source, files, bytes, hash, status
    files: pd.DataFrame  # those added, removed or modified since the revision
    contents: pd.DataFrame  # for each changed dataset, its rows and participants added and removed
    runs: pd.DataFrame  # a row for each run and dataset: dataset, version, current, run, run_id
    notes: tuple[str, ...]


@dataclass(frozen=True)
class _Dataset:
    name: str
    source: str
    # These three read from the working folder, which may hold an old version.
    files: Callable[[], list[Path]]
    rows: Callable[[], pd.DataFrame]
    validate: Callable[[], object]


def audit_data(revision: str | None = None) -> DataAudit:
    """Of the study in the working folder. `revision` is a git revision to compare `data/` with."""
    params, notes = read_params(), list[str]()
    require_pulled_data()
    old = _old_files(revision) if revision else None
    datasets = [_public(name) for name in suites.SUITES if (DATA_FOLDER / name).is_dir()]
    own = [n for n in [*params.choice_datasets, *params.tasks] if not public_source(params, n)]
    datasets += [_own(params, name) for name in own]
    rows = [_describe(one, notes) for one in progress("auditing", datasets, leave=False)]
    files, contents = pd.DataFrame(columns=["file", "change"]), pd.DataFrame()
    if revision and old is not None:
        now = {path.as_posix(): file_hash(path, "md5") for path in data_files()}
        for path in sorted(path for path in old | now if old.get(path) != now.get(path)):
            change = "added" if path not in old else "modified" if path in now else "removed"
            files.loc[len(files)] = [path, change]
        if len(files):
            contents = _changed_contents(datasets, revision, old, now, notes)
    return DataAudit(pd.DataFrame(rows), files, contents, _runs(params), tuple(notes))


def _public(name: str) -> _Dataset:
    def rows() -> pd.DataFrame:
        table = sources.TIDIERS[name + "_all" * (name == "choices13k")](sources.read_files(name))
        return table.rename(columns={"participant": PARTICIPANT})

    def validate() -> int:
        return suites.validate_dataset(name, sources.read_files(name))

    files = partial(sources.dataset_files, name)
    return _Dataset(name, sources.CREDITS[name], files, rows, validate)


def _own(params: Params, name: str) -> _Dataset:
    source = "simulated" if params.simulated else "your own"
    if name not in params.tasks:
        read = partial(choice_dataset, name)
        return _Dataset(
            name, source, lambda: [own_file(name)], lambda: read().drop(columns="group"), read
        )

    def spec_and_trials() -> tuple[TaskFile, list[Path]]:
        path, stand_in = task_source(params, name)
        spec = read_task_file(path)
        return spec, [stand_in] if stand_in else matching_files(TASKS_FOLDER, str(spec.data))

    def files() -> list[Path]:
        spec, trials = spec_and_trials()
        people = [TASKS_FOLDER / table.file for table in spec.participants]
        return trials + [path for path in people if path.is_file()]

    def rows() -> pd.DataFrame:
        return read_rows(*spec_and_trials(), TASKS_FOLDER).cells.drop(columns=[BLOCK, FILE])

    return _Dataset(name, source, files, rows, partial(study_task, params, name))


def _describe(dataset: _Dataset, notes: list[str]) -> dict[str, object]:
    paths, status = list[Path](), "valid"
    try:
        paths = dataset.files()
        dataset.validate()
    except CogsmithError as error:
        status = "invalid"
        notes.append(f"{dataset.name}: {error}")
    is_public = dataset.source in sources.CREDITS.values()
    if paths and is_public and sources.pinned_sources(dataset.name):
        edited = sources.unpublished_files(dataset.name)
        status += ", NOT the published data" if edited else ", as published"
        notes += [f"{path} is edited or added, so it is not a published file." for path in edited]
    return {
        "dataset": dataset.name,
        "source": dataset.source,
        "files": len(paths),
        "bytes": sum(path.stat().st_size for path in paths),
        "hash": fingerprint({path.name: file_hash(path) for path in paths}),
        "status": status,
    }


def _old_files(revision: str) -> _Hashes:
    from dvc.api import DVCFileSystem

    asked = ["git", "rev-parse", "--quiet", "--verify", "--end-of-options"]
    if subprocess.run([*asked, f"{revision}^{{commit}}"], capture_output=True).returncode:
        raise CogsmithError(f"{revision!r} is not a git revision of this study.")
    try:
        found = DVCFileSystem(".", rev=revision).find(DATA_FOLDER.name, detail=True)
        hashes = {path.lstrip("/"): about["dvc_info"]["md5"] for path, about in found.items()}
    except Exception:  # DVC, its cache and its remotes each fail in their own way
        hashes = {}
    if not hashes:
        raise CogsmithError(
            f"DVC has no list of data/ at {revision}. It needs the data.dvc that `dvc repro` wrote "
            "to be committed there, and that version in its cache or on a remote."
        )
    return hashes


def _changed_contents(
    datasets: list[_Dataset], revision: str, old: _Hashes, now: _Hashes, notes: list[str]
) -> pd.DataFrame:
    from dvc.api import DVCFileSystem

    stored, rows = DVCFileSystem(".", rev=revision), []
    with tempfile.TemporaryDirectory() as scratch:
        if TASKS_FOLDER.is_dir():
            shutil.copytree(TASKS_FOLDER, Path(scratch, TASKS_FOLDER))
        for path, digest in old.items():
            (target := Path(scratch, path)).parent.mkdir(parents=True, exist_ok=True)
            try:
                if now.get(path) == digest:
                    shutil.copyfile(path, target)
                else:
                    stored.get_file(path, str(target))
            except Exception:
                notes.append(f"DVC no longer has {path} as it was, so rows are not compared.")
                return pd.DataFrame()
        for dataset in datasets:
            try:
                after = dataset.rows()
                with chdir(scratch):
                    before = dataset.rows()
            except (CogsmithError, KeyError, ValueError, TypeError):
                notes.append(f"{dataset.name} is missing or unreadable in one of the two versions.")
                continue
            if row := _difference(before, after):
                rows.append({"dataset": dataset.name, **row})
    return pd.DataFrame(rows)


def _difference(before: pd.DataFrame, after: pd.DataFrame) -> dict[str, object]:
    """A changed row counts as one removed and one added."""
    old, new = (Counter(x.map(str).itertuples(index=False, name=None)) for x in (before, after))
    old_ids, new_ids = (set(map(str, x.get(PARTICIPANT, ()))) for x in (before, after))
    row = {
        "rows added": (new - old).total(),
        "rows removed": (old - new).total(),
        "participants added": ", ".join(sorted(new_ids - old_ids)),
        "participants removed": ", ".join(sorted(old_ids - new_ids)),
    }
    return row if old != new else {}


def _runs(params: Params) -> pd.DataFrame:
    names = {"data", *params.choice_datasets, *params.tasks, *sources.TIDIERS}
    names |= {*params.sweep.get("datasets", ()), params.tune.get("objective", "")}
    current = cache(partial(_current_hashes, params))
    rows = [
        (name, digest, digest in current(name), run, run_id)
        for run, run_id, name, digest in tracker(params).inputs_of_runs()
        if name in names
    ]
    return pd.DataFrame(rows, columns=["dataset", "version", "current", "run", "run_id"])


def _current_hashes(params: Params, name: str) -> set[str | None]:
    """`data` is the whole folder as DVC last saw it, and a task is as last prepared. Choice rates
    are prepared by the pipeline and by sweeps; either counts while the files still give it."""
    if name == "data":
        return {tracked_hash()}
    stored = [path for path in (prepared(name), swept(name)) if path.exists()]
    if name not in params.tasks:
        try:
            today = parquet.read_table(io.BytesIO(choice_dataset(name).to_parquet(index=False)))
        except CogsmithError:
            return set()
        stored = [path for path in stored if parquet.read_table(path).equals(today)]
    return {file_hash(path, "md5") for path in stored}
