"""Migrates a study of version 1, whose dvc.yaml and dvc.lock named the package's files."""

import re

from cogsmith.llm.cache import Cache
from cogsmith.llm.interface import LLMSettings
from cogsmith.settings import editable_yaml, yaml_text
from cogsmith.storage import fingerprint
from cogsmith.study.dvc_file import HEADER, LOCK, PIPELINE, STAMPS, body_of
from cogsmith.study.params import PARAMS, control_folder

PIPELINE_HASH = "f3e506d50a6d0610"

# For each stage: a hash of the package's files as version 1 locked them, and the stamp of the code
# in cogsmith 0.2.0, which gives the same result. Never update these: once a stage's stamp has moved
# on, a result of version 1 is out of date too. The page has changed, so it has no stamp.
STAGES: dict[str, tuple[str, str | None]] = {
    "validate": ("1bdae2bd9267078a", "b14bfb949cb47d74"),
    "prepare": ("d8e85c72e62a3ce2", "f3d9b2e216470414"),
    "prepare_task": ("0e51cdf37e5e2329", "05d66e05751cdda7"),
    "equations": ("2a1f77a12aea19d3", "9603b8066cc40160"),
    "pretrain": ("7b7f7e46cbd7202b", "369f5265acf66ffd"),
    "probe": ("e321f2d590d63f78", "26b3e1b4a5059282"),
    "probe_untrained": ("e321f2d590d63f78", "26b3e1b4a5059282"),
    "baselines": ("336bef7491a4d2f6", "455dd6f5a9e52f26"),
    "llm_rows": ("76a05f729af182e3", "3c0462bee02855fc"),
    "inspect": ("f0c5e9ebd90b6c64", "50483c792405e57c"),
    "inspect_llm": ("0bf69d163c8da906", "b775923895193fd7"),
    "predictor": ("b5fa8711caa71de8", "b19de8121afc7726"),
    "search": ("142dbcf16a846aaf", "bee92c5a7360adb1"),
    "compare": ("ef31a66bdadbbecc", "841efda14c3c2a7e"),
    "recover": ("a58da2352c4618f5", "65138b4f7b4cc897"),
    "reference": ("d281774b4c3ba91d", "d6acf1e696b6db8a"),
    "rate_search": ("a436f9fc9cefbe81", "209411ea16b7832f"),
    "rate_compare": ("48c4b383794027b0", "cae5e7e235efb6b7"),
    "vary_search": ("d1bbbb66f5a6f13c", "7d190d6b7adbdf6c"),
    "generate": ("1314dc9afb43cfa3", "e28e09b9dd281949"),
    "identify_heuristics": ("e5cff48c79b3290a", "09f208c22a4320b5"),
    "identify_learners": ("df35eafe4d720c59", "6dd067c9ef5b16ba"),
    "logprober": ("da99323c35cbe06f", "71f8fc6e40949208"),
    "explainable_variance": ("b94623591317def3", "a4fffa1bf51a8f7f"),
    "choice_report": ("b03fb6186e0489be", "b321e3ee3fbfdaae"),
    "gecco_report": ("dfddabd103300b0e", "f832d74927e1ca27"),
    "rates_report": ("eb6213a7c2c291b1", "b76e651ab76e1804"),
    "controls_report": ("1f2e546d113ba04d", "39cc0774d0d6102f"),
    "report": ("4010ed188998113a", None),
}

_PACKAGE_FILE = re.compile(
    r"(?:.*/)?cogsmith/((?:arithmetic|choice|datasets|discovery|llm|modeling|pipeline|report|tasks)\b.*)"
)
_CONTROLS = {
    "identify_heuristics": ("heuristics", "controls.reasoning_tokens"),
    "identify_learners": ("learners", "controls.code_tokens"),
}


def without_package(pipeline: str) -> str:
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
    return yaml_text(document)


def migrated_lock() -> str | None:
    """With stamps in place of the package's files, or None if it names none of them."""
    text = LOCK.read_text("utf-8") if LOCK.is_file() else ""
    if "cogsmith/" not in text:
        return None
    document = editable_yaml(text, LOCK)
    is_changed = False
    for name, stage in document["stages"].items():
        kind = name.partition("@")[0]
        files = {}
        for dep in list(stage.get("deps", ())):
            if kind in STAGES and (match := _PACKAGE_FILE.fullmatch(dep["path"])):
                stage["deps"].remove(dep)
                is_changed = True
                if not dep["md5"].endswith(".dir"):  # a folder's hash took in its .pyc files
                    files[match[1]] = dep["md5"]
        if files:
            released, stamp = STAGES[kind]
            if stamp and fingerprint(files) == released:
                stage.setdefault("params", {})[str(STAMPS)] = {kind: stamp}
    return yaml_text(document) if is_changed else None


def migrated_params(pipeline: str) -> str:
    text = PARAMS.read_text("utf-8")
    if "${code}" in pipeline:
        return text
    return re.sub(r"(?m)^code:.*\n(?: +[^#\s].*\n)*", "", text)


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
