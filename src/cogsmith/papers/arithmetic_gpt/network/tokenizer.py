"""The 320-token vocabulary. `00` to `09` are tokens too, so that 0.05 differs from 0.5."""

import re
from collections.abc import Iterable

from cogsmith.errors import CogsmithError

MAX_NUMBER = 300
VOCABULARY = (
    *(str(number) for number in range(MAX_NUMBER + 1)),  # a whole number is its own id
    *(f"0{digit}" for digit in range(10)),
    *("+", "-", "*", ".", "^", "=", "<AMB>", "<END>", "<PAD>"),
)
TOKEN_IDS = {token: index for index, token in enumerate(VOCABULARY)}
ZERO_PADDED = TOKEN_IDS["00"]
PLUS, MINUS, TIMES, POINT, POWER, EQUALS, AMB, END, PAD = range(TOKEN_IDS["+"], len(VOCABULARY))

# The longest token that fits wins: 456 is 45, 6.
_TOKEN = re.compile(r"300|[12][0-9][0-9]|[0-9][0-9]?|[-+*.^=]|<AMB>|<END>|<PAD>")


def encode(text: str) -> list[int]:
    tokens = _TOKEN.findall(text)
    if "".join(tokens) != text:
        raise CogsmithError(f"{text!r} holds {_TOKEN.sub('', text)!r}, which has no token.")
    return [TOKEN_IDS[token] for token in tokens]


def decode(ids: Iterable[int]) -> str:
    return "".join(VOCABULARY[token] for token in ids if token != PAD)
