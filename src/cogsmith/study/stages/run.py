"""`cogsmith stage`: what dvc.yaml's commands do."""

import shutil
from importlib import import_module
from pathlib import Path

from cogsmith.errors import AwaitingReplies, CogsmithError
from cogsmith.llm.cache import cache_replies_in
from cogsmith.storage import work_folder
from cogsmith.study.dvc_file import STAMPS, fill
from cogsmith.study.params import STUDY_FORMAT, WAITING, read_params
from cogsmith.study.stages.registry import STAGES
from cogsmith.study.stamps import stamps_are_current, write_stamps


def run_stage(name: str, arguments: list[str]) -> None:
    if name == "code":  # only cogsmith's own checkout has it, as only there can DVC see the code
        write_stamps()
        return
    if name not in STAGES:
        raise CogsmithError(f"There is no stage {name!r}.")
    stage = STAGES[name]
    params = read_params()
    if len(arguments) != len(stage.each):
        raise CogsmithError(f"The stage {name} takes: {', '.join(stage.each) or 'nothing'}.")
    # Otherwise DVC would record this result under the hash of other code.
    if params.format < STUDY_FORMAT or not stamps_are_current():
        raise CogsmithError(
            f"This study's {STAMPS} is missing, or is of another cogsmith. Run `cogsmith upgrade`, "
            "which keeps the results and says what will rerun."
        )
    if stage.asks_llm:
        for template in stage.writes:
            _clear(Path(fill(template, dict(zip(stage.each, arguments, strict=True)))))
    module, _, function = stage.function.rpartition(".")
    run = getattr(import_module(f"cogsmith.study.stages.{module}"), function)
    try:
        run(params, *stage.given, *arguments)
    except AwaitingReplies as waiting:
        with (work_folder(Path()) / WAITING).open("a", encoding="utf-8") as file:
            file.write(f"{waiting}\n")
        raise


def _clear(folder: Path) -> None:
    from cogsmith.migrations.searches import has_earlier_replies

    if folder.exists():
        cache_replies_in(folder)
        if not has_earlier_replies(folder):
            shutil.rmtree(folder)
