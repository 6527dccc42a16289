"""Studies of versions 1 and 2. In version 1, dvc.yaml and dvc.lock named the package's files."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from cogsmith.errors import CogsmithError
from cogsmith.llm.cache import Cache
from cogsmith.llm.interface import LLMSettings
from cogsmith.models.contract import Model
from cogsmith.search.record import load_search
from cogsmith.settings import editable_yaml, yaml_text
from cogsmith.storage import atomic_path, fingerprint, read_record, write_text
from cogsmith.study import params as paths
from cogsmith.study.dvc_file import (
    HEADER,
    LOCK,
    PIPELINE,
    body_of,
    merged_pipeline,
    pipeline_text,
)
from cogsmith.study.params import PARAMS, STUDY_FORMAT, Params, control_folder, search_folder
from cogsmith.study.sources import TASKS_FOLDER
from cogsmith.tasks.ledger import Ledger, read_scorings

_PIPELINE_1 = "f3e506d50a6d0610"  # the hash of its dvc.yaml, if no one has edited that
_STAGES_1 = """validate prepare prepare_task equations pretrain probe probe_untrained baselines
    llm_rows inspect inspect_llm predictor search compare recover reference
    rate_search rate_compare vary_search generate identify_heuristics
    identify_learners logprober explainable_variance choice_report gecco_report
    rates_report controls_report report""".split()
_LATER_KEYS = ("analysis", "more_seeds")  # of params.yaml
_GENERIC_LINE = re.compile(rb"(?m)^(template: *)(['\"]?)(delta_rule(_repeat)?|repeat)\2(?=\s|$)")
_EARLY = re.compile(r'"""(Learns the value of the chosen option|Tends to repeat, or to avoid)')
_PACKAGE_FILE = re.compile(
    r"(?:.*/)?cogsmith/((?:arithmetic|choice|datasets|discovery|llm|modeling|pipeline|report|tasks)\b.*)"
)
_CONTROLS = {
    "identify_heuristics": ("heuristics", "controls.reasoning_tokens"),
    "identify_learners": ("learners", "controls.code_tokens"),
}


def migrated_pipeline(pipeline: str) -> str:
    """Of version 1. One that its user has not edited is simply replaced."""
    if fingerprint(pipeline) == _PIPELINE_1:
        return pipeline_text()
    # Whole lines go as text, since the parser would take the comments after them too.
    text = re.sub(r"(?m)^ *- \$\{code\}/\S+\n", "", pipeline)
    text = re.sub(r"\A# Every study runs this pipeline.*\n# modules that decide.*\n", HEADER, text)
    document = editable_yaml(text, PIPELINE)
    for stage in map(body_of, document["stages"].values()):
        deps = stage.get("deps") or []
        for dep in [dep for dep in deps if str(dep).startswith("${code}/")]:
            deps.remove(dep)
        if not deps:
            stage.pop("deps", None)
    return merged_pipeline(yaml_text(document), _STAGES_1)


def migrated_lock() -> str | None:
    """Without the package's files, or None if it names none of them."""
    text = LOCK.read_text("utf-8") if LOCK.is_file() else ""
    if "cogsmith/" not in text:
        return None
    document = editable_yaml(text, LOCK)
    is_changed = False
    for name, stage in document["stages"].items():
        for dep in list(stage.get("deps", ())):
            if name.partition("@")[0] in _STAGES_1 and _PACKAGE_FILE.fullmatch(dep["path"]):
                stage["deps"].remove(dep)
                is_changed = True
    return yaml_text(document) if is_changed else None


def migrated_params(params: Params, pipeline: str) -> str | None:
    missing = [key for key in _LATER_KEYS if key not in params.model_fields_set]
    if params.format == STUDY_FORMAT and not missing:
        return None
    text = PARAMS.read_text("utf-8")
    if params.format == 1 and "${code}" not in pipeline:
        text = re.sub(r"(?m)^code:.*\n(?: +[^#\s].*\n)*", "", text)
    document = editable_yaml(text, PARAMS)
    document["format"] = STUDY_FORMAT
    if params.format < 3:  # BIC was the default, and cached replies answer prompts that name it
        document["search"].setdefault("metric", "bic")
    for key in missing:  # DVC needs every key that a stage depends on
        document[key] = Params.model_fields[key].get_default()
    return yaml_text(document)


def cache_replies_of_controls() -> None:
    """Their folders did not say which LLM replied. The lock does."""
    locked = editable_yaml(LOCK.read_text("utf-8"), LOCK)["stages"] if LOCK.is_file() else {}
    for name, stage in locked.items():
        kind, _, llm = name.partition("@")
        if kind in _CONTROLS:
            folder, limit = _CONTROLS[kind]
            used = stage["params"][str(PARAMS)]
            settings = LLMSettings.parse({**used[f"llms.{llm}"], "max_tokens": used[limit]}, LOCK)
            Cache(settings, None).take_in(control_folder(folder, llm))


def start_ledger(params: Params) -> None:
    """Version 1 had none. Whoever was searched on or tested stays in that split, and each verdict
    is one scoring."""
    recorded = {scoring["name"] for scoring in read_scorings(Path())}
    for task in params.tasks:
        ledger = Ledger(Path(), task)
        prepared = paths.task_record(task, "task")
        is_early = prepared.is_file() and "participants" not in read_record(prepared)
        if is_early and not ledger.path.exists() and (assigned := _splits_used(params, task)):
            ledger.freeze(assigned, None)
    for llm in params.proposers:
        for task in set(params.tasks) - recorded:
            if (path := paths.verdict_folder(task, llm) / "verdict.json").is_file():
                fits = read_record(path)["fits"]
                _record(task, llm, fits)
        for dataset in set(params.rates.datasets) - recorded:
            if (path := paths.rate_verdict_file(dataset, llm)).is_file():
                winner = read_record(path).get("winner")
                _record(dataset, llm, [winner | {"name": "winner"}] if winner else [])


def _record(name: str, llm: str, fits: list[dict[str, Any]]) -> None:
    models = [Model(fit["name"], fit["source"]) for fit in fits]
    Ledger(Path(), name).record_scoring(f"a run with {llm} before this upgrade", models)


def _splits_used(params: Params, task: str) -> dict[str, str]:
    assigned: dict[str, str] = {}
    for llm in params.proposers:
        if (path := paths.verdict_folder(task, llm) / "verdict.json").is_file():
            people = read_record(path)["fits"][0]["participants"]
            assigned = {person["id"]: "test" for person in people} | assigned
        if (path := paths.search_folder(task, llm) / "search.json").is_file():
            search = read_record(path)
            assigned |= dict.fromkeys(search["participants_seen"], "prompt")
            assigned |= {
                person["id"]: "validation" for person in search["template"]["participants"]
            }
    return assigned


def early_templates(params: Params) -> dict[Path, str]:
    """For each task file that names a generic template, its code as an LLM was shown it, before
    the generic models joined the library. New prompts would have to be paid for."""
    found = {}
    for task in params.tasks:
        path = TASKS_FOLDER / f"{task}.yaml"
        if not (path.is_file() and _GENERIC_LINE.search(path.read_bytes())):
            continue
        for llm in params.proposers:
            with suppress(CogsmithError):  # it has not been searched
                search = load_search(search_folder(task, llm))
                if search.proposals and _EARLY.search(code := search.template.model.source):
                    found[path] = code
    return found


def pin_template(task_file: Path, code: str) -> None:
    """As bytes, so that all else in the user's file stays as it was typed."""
    name = f"{task_file.stem}-earlier-template.py"
    write_text(task_file.with_name(name), code)
    edited = _GENERIC_LINE.sub(rb"\g<1>" + name.encode(), task_file.read_bytes())
    with atomic_path(task_file) as scratch:
        scratch.write_bytes(edited)
