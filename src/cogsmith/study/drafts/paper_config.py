"""Converts a config.yaml of the GeCCo authors' code into a draft task and settings."""

import re
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import TypeAdapter, ValidationError

from cogsmith.data import tables
from cogsmith.data.formats import read_sheet
from cogsmith.data.sheets import Reading
from cogsmith.errors import CogsmithError
from cogsmith.fits.people import FitSettings
from cogsmith.llm.interface import LLMSettings
from cogsmith.search.settings import SearchSettings
from cogsmith.settings import read_yaml
from cogsmith.study.drafts.draft import Draft, settle, task_name, task_text
from cogsmith.study.drafts.guesses import draft_steps
from cogsmith.tasks.steps import Code

_SEARCH = {
    "loop.max_iterations": "iterations",
    "loop.max_independent_runs": "runs",
    "llm.models_per_iteration": "candidates",
    "llm.system_prompt": "system_prompt",
    "data.max_prompt_trials": "prompt_trials",
}
_LOCAL = ("llama", "qwen", "r1", "huggingface", "hf", "local")


class _Config:
    """Hands out each setting once, so that what is left over was not carried."""

    def __init__(self, path: Path) -> None:
        self.path, self.left = path, dict[str, Any]()
        document = read_yaml(path)
        for section, values in document.items() if isinstance(document, dict) else ():
            own = values.items() if isinstance(values, dict) else [("", values)]
            self.left |= {f"{section}.{k}".rstrip("."): x for k, x in own if x is not None}

    def take(self, key: str, kind: Any, default: Any = ...) -> Any:
        if key not in self.left and default is ...:
            raise CogsmithError(f"{self.path} has no `{key}`. Is it a GeCCo config?")
        try:
            return TypeAdapter(kind).validate_python(self.left.pop(key, default))
        except ValidationError as error:
            raise CogsmithError(f"`{key}` in {self.path}: {error.errors()[0]['msg']}.") from None


def draft_from_config(path: Path, reading: Reading) -> Draft:
    config, remarks = _Config(path), list[str]()
    name = task_name(config.take("task.name", str, path.stem))
    data = _find_data(path, config.take("data.path", str))
    participant = config.take("data.id_column", str)
    columns = config.take("data.input_columns", list[str])
    cells = read_sheet(data, [participant, *columns], reading).cells
    tables.require_columns(cells, [participant, *columns], data)
    steps = draft_steps(cells, columns)
    remarks += [f"{x} is left out, as it is free text." for x in columns if x not in steps]
    names = {column: step.get("choose") or step["see"] for column, step in steps.items()}

    keys: dict[str, Any] = {
        "description": config.take("task.description", str, "").strip(),
        "participant": participant,
    }
    splits = config.take("data.splits", dict[str, list[Code] | str], {})
    keys["splits"] = _splits(splits, cells[participant]) if splits else {"seed": 0}
    labels = config.take("data.value_mappings", dict[str, dict[Code, Code]], {})
    keys["labels"] = {}
    for column, own in labels.items():
        if column in names:
            keys["labels"][names[column]] = {str(code): str(word) for code, word in own.items()}
        else:
            remarks.append(f"The labels of {column} are left out, as it is no input.")
    narrative = " ".join(config.take("data.narrative_template", str, "").split())
    if unknown := set(re.findall(r"{([^{}]+)}", narrative)) - set(names):
        remarks.append(f"The narrative is left out, as {{{min(unknown)}}} is not an input column.")
    elif narrative:
        keys["narrative"] = re.sub(r"{([^{}]+)}", lambda found: f"{{{names[found[1]]}}}", narrative)

    doubts = settle({data.name: data}, reading, keys, steps)
    remarks += doubts
    files = {f"{name}.yaml": task_text(name, [data.name], reading, keys, steps, doubts)}
    if template := config.take("llm.template_model", str, ""):
        files[f"{name}_likelihood.py"] = template
        remarks.append(
            f"The template is in tasks/{name}_likelihood.py, for `cogsmith audit` and `fit`. A "
            "search cannot start from it: rewrite it with task.choose, and name it under "
            "`template`."
        )
    params = _settings(config, remarks)
    remarks += [f"Not carried over: {', '.join(config.left)}."] * bool(config.left)
    return Draft(name, {data.name: data}, files, params, remarks)


def _find_data(config: Path, written: str) -> Path:
    """The authors' code reads it from their repository's root, one folder above the config."""
    places = [config.parent / written, config.resolve().parent.parent / written, Path(written)]
    if not (found := [place for place in places if place.is_file()]):
        raise CogsmithError(
            f"`data.path` in {config} is {written}, but there is no {places[0]} or {places[1]}."
        )
    return found[0]


def _splits(written: dict[str, list[Code] | str], column: pd.Series) -> dict[str, list[Code]]:
    ids = sorted(set(column) - {""})
    if pd.to_numeric(pd.Series(ids), errors="coerce").notna().all():
        ids.sort(key=float)
    splits: dict[str, list[Code]] = {}
    for theirs, ours in (("prompt", "prompt"), ("eval", "validation"), ("test", "test")):
        value = written.get(theirs, "remainder" if ours == "test" else [])
        if isinstance(value, list):
            splits[ours] = value
        elif found := re.fullmatch(r"\[(-?\d+)?:(-?\d+)?\]", value.replace(" ", "")):
            splits[ours] = [*ids[slice(*(int(end) if end else None for end in found.groups()))]]
        elif found := re.fullmatch(r"(?:first|next)(\d+)", value):
            used = {tables.label(name) for own in splits.values() for name in own}
            unused = [name for name in ids if tables.label(name) not in used]
            splits[ours] = [*unused[: int(found[1])]]
        elif (value, ours) != ("remainder", "test"):
            raise CogsmithError(
                f'The {theirs} split is {value!r}. Give ids, or a slice such as "[4:14]".'
            )
    return splits


def _settings(config: _Config, remarks: list[str]) -> dict[str, Any]:
    search = {ours: config.take(key, Any) for key, ours in _SEARCH.items() if key in config.left}
    search["metric"] = config.take("evaluation.metric", str, "bic").lower()
    search["library"] = False  # the config describes the paper's search
    fitting = {"starts": config.take("evaluation.n_starts", int, 20)}
    params: dict[str, Any] = {"search": search, "fitting": fitting}
    if model := config.take("llm.base_model", str, ""):
        provider = config.take("llm.provider", str, "local").lower()
        llm = {
            "backend": "local" if provider in _LOCAL else "endpoint",
            "model": model,
            "temperature": config.take("llm.temperature", float, 0.2),
            "max_tokens": config.take("llm.max_tokens", int, 4096),
        }
        if provider not in (*_LOCAL, "openai"):
            # Without an address, the study's prompts would go to OpenAI.
            llm |= {"base_url": "SET-ME", "api_key_variable": "LLM_API_KEY"}
            remarks.append(
                f"Set `llms.converted.base_url` in params.yaml to {provider}'s OpenAI-compatible "
                "address, and put its key in LLM_API_KEY."
            )
        LLMSettings.parse(llm, config.path)
        search["protocol"] = "paper"
        params |= {"proposers": ["converted"], "llms": {"converted": llm}}
    SearchSettings.parse(search, config.path)
    FitSettings.parse(fitting, config.path)
    return params
