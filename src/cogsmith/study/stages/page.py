"""The last stage: it puts the saved sections on one page, with their provenance."""

from collections.abc import Collection

from cogsmith import __version__
from cogsmith.llm.interface import LLMSettings
from cogsmith.papers.arithmetic_gpt.network.settings import VARIANTS
from cogsmith.report.page import render_page
from cogsmith.storage import file_hash, read_record, study_root, write_text
from cogsmith.study.params import PAGE, REPORT, Params, prepared, tracked_hash
from cogsmith.study.sources import data_notes
from cogsmith.study.stages.logs import tracker
from cogsmith.study.tracker import git_tags, log_files
from cogsmith.tasks.ledger import repeated_scorings
from cogsmith.tasks.task import built_in_tasks

_SECTIONS = {  # in their order, and what is missing without each
    "choice": "Arithmetic-GPT",
    "gecco": "GeCCo on trials",
    "population": "Population fits",
    "rates": "Discovery on choice rates (list datasets under rates in params.yaml)",
    "sweep": "Tables A3 and A4 (cogsmith sweep)",
    "tuning": "",
    "controls": "GeCCo's controls (cogsmith run --profile controls, with a report of its own)",
}
_PAPERS = (
    "Language Models Trained to do Arithmetic Predict Human Risky and Intertemporal Choice; "
    "Generating Computational Cognitive Models using Large Language Models."
)


def report(params: Params) -> None:
    log = tracker(params)
    saved = [REPORT / name for name in _SECTIONS if (REPORT / name).is_dir()]
    folders = [folder for folder in saved if read_record(folder / "section.json")["items"]]
    not_run = [text for name, text in _SECTIONS.items() if text and REPORT / name not in folders]
    not_run += _left_out(params)
    warnings = repeated_scorings(study_root())
    write_text(PAGE, render_page(folders, params.simulated, not_run, _provenance(params), warnings))
    inputs = {name: prepared(name) for name in [*params.choice_datasets, *params.tasks]}
    with log.run("Reports", f"report of {params.profile}", {}, inputs):
        log_files(PAGE, REPORT)


def _left_out(params: Params) -> list[str]:
    datasets = ("choices13k", "cpc18", "gershman20", "agrawal23", "choices13k_all")
    baselines = (
        "expected_value",
        "prospect",
        "hyperbolic",
        "hyperbolic_power",
        "itch",
        "mlp",
        "trees",
    )
    wanted: dict[str, tuple[Collection[str], Collection[str]]] = {
        "Datasets": (datasets * (not params.simulated), params.choice_datasets),
        "Pretraining variants": (VARIANTS, params.variants),
        "Baselines": (baselines, params.baselines),
        "Table A5 and the implicit functions of": (params.variants, params.inspection.variants),
        "LLM rows on": (
            params.choice_datasets,
            params.llm_rows.datasets * bool(params.llm_rows.llms),
        ),
    }
    wanted = wanted if params.choice_datasets else {}
    wanted["Built-in tasks"] = (built_in_tasks(), params.tasks)
    return [
        f"{what}: {', '.join(missing)}"
        for what, (whole, done) in wanted.items()
        if (missing := [name for name in whole if name not in done])
    ]


def _provenance(params: Params) -> dict[str, str]:
    names, git = [*params.choice_datasets, *params.tasks], git_tags()
    used = [*params.proposers, *params.llm_rows.llms, *params.controls.readers]
    llms = [params.llm(name, LLMSettings) for name in dict.fromkeys(used)]
    commit = git.get("mlflow.source.git.commit", "none, as this study has no commit yet")
    if git.get("uncommitted_changes") == "True":
        commit += ", with uncommitted changes"
    return {
        "Profile": params.profile,
        "LLMs": "; ".join(f"{llm.model} ({llm.server or llm.backend})" for llm in llms) or "none",
        "Commit": f"{commit}; cogsmith {__version__}",
        "DVC hash of data/": tracked_hash() or "none",
        **{f"DVC hash of {name}, prepared": file_hash(prepared(name), "md5") for name in names},
        "Credits": " ".join([f"Methods: {_PAPERS}", *data_notes(params, names)]),
    }
