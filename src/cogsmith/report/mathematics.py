"""Writes a formula out for a page, for LaTeX and for Word."""

from collections.abc import Iterator
from html import escape

from cogsmith.console import printable
from cogsmith.report.equations import Formula
from cogsmith.report.latex_text import SYMBOLS, escaped

_WORD_RUN = '<m:r>{}<m:t xml:space="preserve">{{}}</m:t></m:r>'
_PLAIN, _UPRIGHT = _WORD_RUN.format(""), _WORD_RUN.format("<m:rPr><m:nor/></m:rPr>")
_ITALIC = _WORD_RUN.format("<m:rPr><m:nor/></m:rPr><w:rPr><w:i/></w:rPr>")
_NO_DEGREE = '<m:radPr><m:degHide m:val="1"/></m:radPr><m:deg/>'
# For each kind: MathML, LaTeX, and Word's own mathematics.
_LEAVES = {
    "name": ('<mi class="name">{}</mi>', r"\textit{{{}}}", _ITALIC),
    "word": ('<mi mathvariant="normal">{}</mi>', r"\textup{{{}}}", _UPRIGHT),
    "text": ("<mtext>{}</mtext>", r"\textup{{{}}}", _UPRIGHT),
    "code": ("<mtext>{}</mtext>", r"\texttt{{{}}}", _UPRIGHT),
    "number": ("<mn>{}</mn>", r"\textup{{{}}}", _UPRIGHT),
    "sign": ("<mo>{}</mo>", "{}", _PLAIN),
    "comma": ("<mo>{}</mo>", r"{}\allowbreak ", _PLAIN),
}
_BRANCHES = {
    "row": ("<mrow>{}</mrow>", "{}", "{}"),
    "group": ("<mrow><mo>(</mo>{}<mo>)</mo></mrow>", "({})", "<m:d><m:e>{}</m:e></m:d>"),
    "root": ("<msqrt>{}</msqrt>", r"\sqrt{{{}}}", f"<m:rad>{_NO_DEGREE}<m:e>{{}}</m:e></m:rad>"),
    "sub": (
        "<msub>{}{}</msub>",
        "{{{}}}_{{{}}}",
        "<m:sSub><m:e>{}</m:e><m:sub>{}</m:sub></m:sSub>",
    ),
    "power": (
        "<msup>{}{}</msup>",
        "{{{}}}^{{{}}}",
        "<m:sSup><m:e>{}</m:e><m:sup>{}</m:sup></m:sSup>",
    ),
    "fraction": (
        "<mfrac>{}{}</mfrac>",
        r"\frac{{{}}}{{{}}}",
        "<m:f><m:num>{}</m:num><m:den>{}</m:den></m:f>",
    ),
}
_MATHML, _LATEX, _WORD = range(3)
_LONG = 60  # characters


def as_mathml(formula: Formula) -> str:
    """In pieces, since a browser breaks a line only between them."""
    pieces = (_written(x, _MATHML) for x in terms(formula))
    return "<wbr>".join(f'<math displaystyle="true">{piece}</math>' for piece in pieces)


def as_latex(formula: Formula) -> str:
    return _written(formula, _LATEX)


def as_word(formula: Formula) -> str:
    return _written(formula, _WORD)


def terms(formula: Formula) -> Iterator[Formula]:
    """Its parts from left to right. Of a long one, the signs and parentheses become text, at which
    a line can break."""
    kind, *parts = formula
    is_long = _length(formula) > _LONG
    if kind == "group" and is_long:
        yield from (("text", "("), *terms(parts[0]), ("text", ")"))
    elif kind != "row":
        yield formula
    else:
        for part in parts:
            if is_long and part[0] in ("sign", "comma"):
                yield ("text", " " * (part[0] == "sign") + f"{part[1]} ")
            else:
                yield from terms(part)


def _length(formula: Formula) -> int:
    return sum(len(x) if isinstance(x, str) else _length(x) for x in formula[1:])


def _written(formula: Formula, form: int) -> str:
    kind, *parts = formula
    if kind in _BRANCHES:
        written = [_written(part, form) for part in parts]
        return _BRANCHES[kind][form].format(*(["".join(written)] if kind == "row" else written))
    [text] = parts
    if form != _LATEX:
        spaced = text.replace(" ", "\N{NO-BREAK SPACE}") if form == _MATHML else text
        return _LEAVES[kind][form].format(escape(printable(spaced)))
    if text in SYMBOLS:
        return f"{SYMBOLS[text]} "
    if kind == "sign":
        return str(text)
    before, after = (r"\ " * (end == " ") for end in (text[:1], text[-1:]))
    return (
        before + _LEAVES[kind][form].format(escaped(text)) + after + r"\allowbreak " * bool(after)
    )
