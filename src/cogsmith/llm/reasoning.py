"""Parts a reply from the reasoning that a model writes between tags."""

import re

_NAMES = "think|thinking|thought|reasoning"
_OPENS = re.compile(rf"<(?:{_NAMES})>|\[THINK\]")
_ENDS = re.compile(rf"</(?:{_NAMES})>|\[/THINK\]")


def apart_from_reasoning(reply: str) -> tuple[str, str]:
    """The answer, and the reasoning. A prompt may have opened it, and a limit may have cut it."""
    *before, rest = _ENDS.split(reply)
    answer, *unfinished = _OPENS.split(rest)
    return answer, _OPENS.sub("", "".join([*before, *unfinished]))
