"""Text that stays text in LaTeX."""

import re
import unicodedata

from cogsmith.console import printable

_ESCAPES = str.maketrans(
    {
        **{mark: f"\\{mark}" for mark in "&%$#_{}"},
        **{mark: f"{{{mark}}}" for mark in "[*"},  # after a row's end, they would be its argument
        **{mark: f"${mark}$" for mark in "<>|"},
        **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
        **{"`": r"\textasciigrave{}", "²": "$^2$", "±": r"$\pm$", "\N{MINUS SIGN}": "$-$"},
    }
)
_LOWER = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau"
_LOWER += " upsilon phi chi psi omega"
_UPPER = "Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"


def _letter(name: str) -> str:
    case = "SMALL" if name.islower() else "CAPITAL"
    return unicodedata.lookup(f"GREEK {case} LETTER {name.upper().replace('MBD', 'MD')}")


GREEK = {name: _letter(name) for name in f"{_LOWER} {_UPPER}".split()}
# What LaTeX has only in mathematics.
SYMBOLS = {letter: f"\\{name}" for name, letter in GREEK.items()} | {
    "\N{MIDDLE DOT}": r"\cdot",
    "\N{MULTIPLICATION SIGN}": r"\times",
    "\N{LEFTWARDS ARROW}": r"\leftarrow",
    "\N{TILDE OPERATOR}": r"\sim",
    "\N{LESS-THAN OR EQUAL TO}": r"\le",
    "\N{GREATER-THAN OR EQUAL TO}": r"\ge",
    "\N{NOT EQUAL TO}": r"\ne",
    "\N{INFINITY}": r"\infty",
    "\N{MINUS SIGN}": "-",
}


def escaped(text: str) -> str:
    """On one line. Two hyphens or commas in a row would otherwise become another mark."""
    text = unicodedata.normalize("NFC", " ".join(printable(text).split()))
    return re.sub(r"([-,'])(?=\1)", r"\1{}", text.translate(_ESCAPES))


def stand_ins(text: str) -> dict[str, str]:
    """For each character that pdfLaTeX may not know, what it is to print in its place."""
    return {
        mark: rf"\ensuremath{{{SYMBOLS[mark]}}}" if mark in SYMBOLS else f"(U+{ord(mark):04X})"
        for mark in sorted(set(text))
        if not mark.isascii()
    }
