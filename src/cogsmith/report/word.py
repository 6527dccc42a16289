"""A manuscript in Word, with Word's own headings, tables and equations."""

import re
from itertools import groupby
from pathlib import Path
from typing import Any

import docx
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.opc.constants import RELATIONSHIP_TYPE
from docx.opc.part import Part as PackagePart
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls, qn
from docx.shared import Inches, Pt, RGBColor

from cogsmith.console import printable
from cogsmith.report import outline as outlines
from cogsmith.report.mathematics import as_word, terms
from cogsmith.report.outline import Outline, Part
from cogsmith.report.response_notes import joined
from cogsmith.report.sections import Code, Equations, Picture, Prose
from cogsmith.report.tables import Table, grid
from cogsmith.storage import atomic_path

_TEXT_WIDTH = 6.5  # inches
_FONT = "Times New Roman"
# Word draws a picture from this extension, and other programs from the PNG beside it.
_VECTOR = (
    f'<a:extLst {nsdecls("a", "r")}><a:ext uri="{{{{96DAC541-7B7A-43D3-8B79-37D633B846F1}}}}">'
    '<svg:svgBlip xmlns:svg="http://schemas.microsoft.com/office/drawing/2016/SVG/main" '
    'r:embed="{}"/></a:ext></a:extLst>'
)


def write_word(outline: Outline, path: Path, simulated: bool) -> None:
    outlines.save_files(outline, ["pdf", "svg", "png"], simulated)
    document = _blank_document()
    document.core_properties.title = _legal(outline.title)
    document.add_heading(_legal(outline.title), 0)
    for caution in outline.cautions:
        _write(document.add_paragraph(), caution, bold=True)
    for part in outline.parts:
        _add_part(document, outline, part)
    document.add_heading("References", 1)
    for reference in outline.references:
        paragraph = _hanging(document, 0, 0.5)
        for place, text in enumerate(reference.in_full()):
            paragraph.add_run(text).italic = place == 1
    document.add_page_break()
    for part in outline.appendix:
        _add_part(document, outline, part)
    with atomic_path(path) as scratch:
        document.save(str(scratch))


def _blank_document() -> Any:
    document: Any = docx.Document()
    document.core_properties.author = document.core_properties.comments = ""
    for section in document.sections:
        section.left_margin = section.right_margin = Inches(1)
    for name in ("Normal", "Title", "Heading 1", "Heading 2", "Heading 3", "Caption"):
        style = document.styles[name]
        # Without the template's colours, rules and fonts of its theme.
        for element in style.element.xpath(".//w:rFonts | .//w:pBdr"):
            element.getparent().remove(element)
        style.font.name, style.font.color.rgb = _FONT, RGBColor(0, 0, 0)
        style.font.size = Pt(14 if name == "Title" else 12)
        style.font.bold, style.font.italic = name not in ("Normal", "Caption"), name == "Heading 3"
        style.paragraph_format.space_after = Pt(6)
        if name in ("Title", "Heading 1"):
            style.paragraph_format.alignment = WD_ALIGN_PARAGRAPH.CENTER
    return document


def _legal(text: str) -> str:
    return re.sub("[\ud800-\udfff\ufffe\uffff]", "?", printable(text))


def _write(paragraph: Any, text: str, points: int | None = None, **styles: bool) -> Any:
    for stretch, is_symbol in outlines.with_statistics(_legal(text)):
        run = paragraph.add_run(stretch)
        run.italic, run.bold = is_symbol or styles.get("italic"), styles.get("bold")
        run.font.size = points and Pt(points)
    return paragraph


def _hanging(document: Any, indent: float, hang: float) -> Any:
    paragraph = document.add_paragraph()
    paragraph.paragraph_format.left_indent = Inches(indent + hang)
    paragraph.paragraph_format.first_line_indent = Inches(-hang)
    return paragraph


def _add_part(document: Any, outline: Outline, part: Part) -> None:
    document.add_heading(_legal(part.heading), part.level)
    for item in part.items:
        if isinstance(item, Prose):
            paragraphs = [_write(document.add_paragraph(), line) for line in item.lines]
            if item is part.items[0] and part.shown:
                paragraphs[-1].add_run(f" See {joined([outline.label(x) for x in part.shown])}.")
        elif isinstance(item, Equations):
            _add_equations(document, item)
        elif isinstance(item, Code):
            document.add_heading(_legal(item.title), 3)
            font = document.add_paragraph().add_run(_legal(item.source.rstrip())).font
            font.name, font.size = "Courier New", Pt(8)
        else:
            _add_captioned(document, outline, item)


def _add_captioned(document: Any, outline: Outline, item: Table | Picture) -> None:
    caption = _write(document.add_paragraph(style="Caption"), outline.label(item), bold=True)
    caption.add_run().add_break()
    _write(caption, item.title, italic=True)
    caption.paragraph_format.keep_with_next, caption.paragraph_format.space_before = True, Pt(12)
    if isinstance(item, Table):
        _add_table(document, item)
    else:
        _add_picture(document, outline, item)
    note = document.add_paragraph()
    note.paragraph_format.space_before = Pt(4)
    if notes := " ".join(filter(None, item.notes)):
        _write(_write(note, "Note. ", 10, italic=True), notes, 10)


def _add_picture(document: Any, outline: Outline, picture: Picture) -> None:
    paragraph = document.add_paragraph()
    paragraph.paragraph_format.keep_with_next = True
    width = Inches(outlines.figure_width(picture))
    paragraph.add_run().add_picture(str(outline.drawing(picture, "png")), width)
    package = document.part.package
    name = package.next_partname("/word/media/figure%d.svg")
    vector = PackagePart(
        name, "image/svg+xml", outline.drawing(picture, "svg").read_bytes(), package
    )
    link = document.part.relate_to(vector, RELATIONSHIP_TYPE.IMAGE)
    paragraph._p.find(f".//{qn('a:blip')}").append(parse_xml(_VECTOR.format(link)))
    paragraph._p.find(f".//{qn('wp:docPr')}").set("descr", _legal(picture.title))


def _add_table(document: Any, table: Table) -> None:
    """Its only rules are around its header, and under its last row."""
    shares, words, points = outlines.column_shares(table)
    rows = grid(table.cells)
    added = document.add_table(len(rows), len(shares))
    added.autofit = False
    for column, share in zip(added.columns, shares, strict=True):
        column.width = Inches(share * _TEXT_WIDTH)
    added.rows[0]._tr.get_or_add_trPr().append(parse_xml(f"<w:tblHeader {nsdecls('w')}/>"))
    for number, (row, texts) in enumerate(zip(added.rows, rows, strict=True)):
        sides = ["top"] * (number == 0) + ["bottom"] * (number in (0, len(rows) - 1))
        rules = "".join(f'<w:{side} w:val="single" w:sz="6" w:color="000000"/>' for side in sides)
        for cell, text, share, has_text in zip(row.cells, texts, shares, words, strict=True):
            cell.width = Inches(share * _TEXT_WIDTH)
            borders = parse_xml(f"<w:tcBorders {nsdecls('w')}>{rules}</w:tcBorders>")
            cell._tc.get_or_add_tcPr().append(borders)
            form = _write(cell.paragraphs[0], text, points).paragraph_format
            form.alignment = WD_ALIGN_PARAGRAPH.LEFT if has_text else WD_ALIGN_PARAGRAPH.RIGHT
            form.space_before = form.space_after = Pt(1)
            form.line_spacing, form.keep_with_next = 1, len(rows) <= 16 or number == 0


def _add_equations(document: Any, item: Equations) -> None:
    document.add_heading(_legal(item.title), 3)
    _write(document.add_paragraph(), item.about)
    for depth, formula in item.lines:
        paragraph = _hanging(document, 0.25 * depth, 0.5)
        paragraph.paragraph_format.space_after = Pt(2)
        for is_text, parts in groupby(terms(formula), lambda part: part[0] == "text"):
            if is_text:
                paragraph.add_run(_legal("".join(part[1] for part in parts)))
            else:
                written = as_word(("row", *parts))
                paragraph._p.append(parse_xml(f"<m:oMath {nsdecls('m', 'w')}>{written}</m:oMath>"))
