"""Keeps every reply in a file of its own. That gives both resuming and replay."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

from cogsmith.console import say
from cogsmith.errors import CogsmithError
from cogsmith.llm.interface import LLM, LLMSettings, Reply, Request
from cogsmith.storage import fingerprint, read_record, write_record


class RecordedLLM:
    """Asks `llm` only for what `folder` lacks."""

    def __init__(self, llm: LLM, folder: Path) -> None:
        self.llm, self.folder = llm, folder

    def context(self) -> int:
        return self._number(_count_path(self.folder, None), self.llm.context)

    def count_tokens(self, text: str) -> int:
        return self._number(_count_path(self.folder, text), lambda: self.llm.count_tokens(text))

    def complete(self, requests: Sequence[Request]) -> Iterator[tuple[int, Reply]]:
        paths = [_reply_path(self.folder, request) for request in requests]
        missing = [index for index, path in enumerate(paths) if not path.exists()]
        for index, path in enumerate(paths):
            if index not in missing:
                yield index, Reply(**read_record(path)["reply"])
        for position, reply in self.llm.complete([requests[i] for i in missing]) if missing else ():
            index = missing[position]
            asked = {
                name: getattr(requests[index], name) for name in ("system", "prompt", "prefill")
            }
            write_record(paths[index], {"request": asked, "reply": asdict(reply)})
            yield index, reply

    def copy_to(self, folder: Path) -> None:
        for part in ("replies", "token_counts"):
            if (self.folder / part).is_dir():
                shutil.copytree(self.folder / part, folder / part, dirs_exist_ok=True)

    def _number(self, path: Path, compute: Callable[[], int]) -> int:
        if not path.exists():
            write_record(path, {"tokens": compute()})
        return int(read_record(path)["tokens"])


class ReplayLLM:
    """Answers from a recorded search's folder, with no model."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.warned = folder, False

    def context(self) -> int:
        return int(read_record(_count_path(self.folder, None))["tokens"])

    def count_tokens(self, text: str) -> int:
        path = _count_path(self.folder, text)
        return int(read_record(path)["tokens"]) if path.exists() else 0

    def complete(self, requests: Sequence[Request]) -> Iterator[tuple[int, Reply]]:
        for index, request in enumerate(requests):
            if not (path := _reply_path(self.folder, request)).exists():
                raise CogsmithError(
                    f"The replay has left the search recorded in {self.folder}, which never made "
                    "this request. Replay it on the same task and data."
                )
            record = read_record(path)
            if record["request"]["prompt"] != request.prompt and not self.warned:
                self.warned = True
                say(
                    "A prompt differs from the recorded one: the task, data or wording has changed."
                )
            yield index, Reply(**record["reply"])


def _reply_path(folder: Path, request: Request) -> Path:
    # Not keyed by the prompt, whose scores may differ in their last digit on another machine.
    return folder / "replies" / f"{fingerprint(request.seed, request.prefill)}.json"


def _count_path(folder: Path, text: str | None) -> Path:
    return folder / "token_counts" / f"{fingerprint(text)}.json"


def open_llm(settings: LLMSettings) -> LLM:
    """Nothing is loaded or contacted until it is needed."""
    if settings.backend == "replay":
        return ReplayLLM(Path(settings.model))
    if settings.backend == "endpoint":
        from cogsmith.llm.endpoint import EndpointLLM

        return EndpointLLM(settings)
    from cogsmith.llm.local import LocalLLM

    return LocalLLM(settings)
