"""Keeps every reply: in the study's cache, and beside the result that used it, for replay."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from cogsmith.console import say
from cogsmith.errors import CogsmithError
from cogsmith.llm.cache import REPLIES_FORMAT, SETTINGS_FILE, Cache, Record
from cogsmith.llm.files import FileLLM
from cogsmith.llm.interface import LLM, MAX_REPLY_CHARACTERS, LLMSettings, Reply, Request
from cogsmith.migrations.replies import earlier_reply
from cogsmith.storage import fingerprint, read_record, write_record

_OF_ONE_REQUEST = ("seed", "prefill", "finish_reason")


class RecordedLLM:
    """Asks `llm` only for what the cache lacks. A replay is passed through."""

    def __init__(self, llm: LLM, settings: LLMSettings) -> None:
        self.llm = llm
        self.settings = settings
        self.cache = Cache(settings, settings.server)
        self.used: dict[Path, Record] = {}  # by their path in a result's folder

    def context(self) -> int:
        return self._number(_count_path(Path(), None), self.llm.context)

    def count_tokens(self, text: str) -> int:
        return self._number(_count_path(Path(), text), lambda: self.llm.count_tokens(text))

    def complete(self, requests: Sequence[Request]) -> Iterator[tuple[int, Reply]]:
        missing = []
        for index, request in enumerate(requests):
            if record := self._recall(request):
                self.used[_reply_path(Path(), request)] = record
                yield index, _storable(Reply(**record["reply"]))
            else:
                missing.append(index)
        for position, reply in self.llm.complete([requests[i] for i in missing]) if missing else ():
            request = requests[missing[position]]
            yield missing[position], self._keep(request, _storable(reply))

    def save_to(self, folder: Path, more_settings: Record) -> None:
        described = {"llm": self.settings.in_effect(), "server": self.settings.server}
        settings = {**described, "sent": self._sent(), **more_settings}
        write_record(folder / SETTINGS_FILE, settings, REPLIES_FORMAT)
        shutil.rmtree(folder / "replies", ignore_errors=True)  # of another budget
        for path, record in self.used.items():
            write_record(folder / path, record, REPLIES_FORMAT)

    def _sent(self) -> dict[str, list[Any]]:
        """Each value that a field of the requests had."""
        found: dict[str, list[Any]] = {}
        for _, record in sorted(self.used.items()):
            for name, value in record.get("reply", {}).get("sent", {}).items():
                if name not in _OF_ONE_REQUEST and value not in found.setdefault(name, []):
                    found[name].append(value)
        return found

    def _number(self, path: Path, compute: Callable[[], int]) -> int:
        self.used[path] = self.cache.recall(path, None) or {"tokens": compute()}
        self.cache.keep(path, self.used[path])
        return int(self.used[path]["tokens"])

    def _recall(self, request: Request) -> Record | None:
        path = _reply_path(Path(), request)
        asked = _as_asked(request)
        if record := self.cache.recall(path, asked):
            return record
        record = earlier_reply(self.cache, path, asked)
        has_said = any("taken_for" in x for x in self.used.values())
        if record and "taken_for" in record and not has_said:
            say(
                f"Some cached replies of {self.settings.model} do not name their server, and are "
                f"taken to be from {self.cache.server}. For fresh ones, change `search.seed`."
            )
        return record

    def _keep(self, request: Request, reply: Reply) -> Reply:
        is_new = self.settings.backend != "replay"
        if is_new and reply.truncated and request.is_whole and request.is_whole(reply.text):
            reply = replace(reply, truncated=False)
        path = _reply_path(Path(), request)
        self.used[path] = {"request": _as_asked(request), "reply": asdict(reply)}
        if self.settings.backend != "file":  # its files are read each time, so they can be mended
            self.cache.keep(path, self.used[path])
        return reply


def _storable(reply: Reply) -> Reply:
    """Without halves of surrogate pairs, and cut just past the length that is refused."""
    texts = {name: getattr(reply, name) for name in ("text", "reasoning", "error")}
    kept: dict[str, Any] = {
        name: text[: MAX_REPLY_CHARACTERS + 1].encode(errors="replace").decode()
        for name, text in texts.items()
    }
    return replace(reply, **kept)


def _as_asked(request: Request) -> dict[str, str]:
    asked = {"system": request.system, "prompt": request.prompt, "prefill": request.prefill}
    return {**asked, "rules": request.rules} if request.rules else asked


class ReplayLLM:
    """Answers from a recorded search's folder, with no model."""

    def __init__(self, folder: Path, had_budget: bool) -> None:
        self.folder = folder
        self.had_budget = had_budget  # then a request that was not recorded was not affordable
        self.has_warned = False

    def context(self) -> int:
        return int(read_record(_count_path(self.folder, None), REPLIES_FORMAT)["tokens"])

    def count_tokens(self, text: str) -> int:
        path = _count_path(self.folder, text)
        return int(read_record(path, REPLIES_FORMAT)["tokens"]) if path.exists() else 0

    def complete(self, requests: Sequence[Request]) -> Iterator[tuple[int, Reply]]:
        for index, request in enumerate(requests):
            if not (path := _reply_path(self.folder, request)).exists():
                if self.had_budget:
                    return
                raise CogsmithError(
                    f"The replay has left the search recorded in {self.folder}, which never made "
                    "this request. Replay it on the same task and data."
                )
            record = read_record(path, REPLIES_FORMAT)
            if record["request"]["prompt"] != request.prompt and not self.has_warned:
                self.has_warned = True
                say(
                    "A prompt differs from the recorded one: the task, data or wording has changed."
                )
            yield index, Reply(**record["reply"])


def _reply_path(folder: Path, request: Request) -> Path:
    # Not keyed by the prompt, whose scores may differ in their last digit on another machine.
    return folder / "replies" / f"{fingerprint(request.seed, request.prefill)}.json"


def _count_path(folder: Path, text: str | None) -> Path:
    return folder / "token_counts" / f"{fingerprint(text)}.json"


def open_llm(settings: LLMSettings, name: str) -> LLM:
    """Nothing is loaded or contacted until it is needed. `name` is of the work that it is for."""
    if settings.backend == "replay":
        return ReplayLLM(Path(settings.model), bool(settings.token_budget))
    if settings.backend == "none":
        raise CogsmithError("This needs an LLM. The back end `none` is for a search alone.")
    if settings.backend == "file":
        return FileLLM(settings, name)
    if settings.backend == "endpoint":
        from cogsmith.llm.endpoint import EndpointLLM

        return EndpointLLM(settings)
    from cogsmith.llm.local import LocalLLM

    return LocalLLM(settings)
