"""One analysis as a page, in Word and in LaTeX; and a model's code as equations."""

import math
import re
import shutil
import zipfile
from contextlib import chdir
from dataclasses import replace
from pathlib import Path

import docx
import pandas as pd
import pytest
from conftest import ROOT, tool
from hypothesis import given
from hypothesis import strategies as st
from lxml import etree

import cogsmith
from benchmarks.learners import simulate_learners
from cogsmith.checks.analysis import check
from cogsmith.fits.result import Fits
from cogsmith.models.contract import Model
from cogsmith.report import apa, findings
from cogsmith.report.equations import equations
from cogsmith.report.mathematics import as_latex, as_mathml, as_word
from cogsmith.report.population_page import population_section, write_report
from cogsmith.report.tables import Table, grid

GROUP = r"ä_<b>&$x$ \input{x} 5% β ж"
DOCSTRING = r"\end{verbatim} ^^5c {{ 7 * 7 }} << 7 * 7 >> </w:t> --fix"


@pytest.fixture(scope="module")
def analysis(tmp_path_factory):
    """Its second group has been given the learners with the higher beta."""
    with chdir(tmp_path_factory.mktemp("analysis")):
        simulated = simulate_learners(0, 16, 80)
        simulated.save(Path())
        is_high = pd.Series(simulated.truth[:, 0, 1]).rank() > 8
        groups = is_high.map({True: GROUP, False: "control"})
        simulated.people.assign(group=groups).to_csv("people.csv", index=False)
        head, _, body = Path("learner.py").read_text().partition(":\n")
        Path("learner.py").write_text(f'{head}:\n    r"""{DOCSTRING}"""\n{body}')
        asked = {"covariates": "group=control", "hold_out": "people", "starts": 2}
        fits = cogsmith.fit("task.yaml", "random", "learner.py", **asked)
        plan = fits[0].plan
        return findings.Analysis(plan, fits, check(plan, fits.models), "evidence")


def write(analysis, name):
    section = population_section(analysis.plan, analysis.fits, analysis.checks, "evidence")
    write_report(Path(name), section, analysis.plan, None, [])
    return section


def test_it_opens_with_two_sentences_and_a_picture(analysis):
    first, second = write(analysis, "page.html").opening
    t = cogsmith.compare(analysis.fits[::-1])["t"][1]
    assert first == (
        "Of the two models, learner best explained the choices of 16 participants, and was "
        f"reliably better than random, t(15) = {t:.2f}, p < .001."
    )
    effect = analysis.fits.summary("effects").set_index("parameter")["effect"]["beta"]
    assert second.startswith(f"In learner, beta was {effect:.2f} higher where group was {GROUP} th")
    opening = Path("page.html").read_text().partition("<nav>")[0]
    assert (opening.count("<img"), "<table" in opening, "<b>&" in opening) == (1, False, False)


@pytest.mark.parametrize(
    ("p", "corrected", "expected"),
    [
        (0.001, 0.002, "beta was 2.00 lower .* interval \\[1.00, 3.00\\], p = .001; corrected"),
        (0.04, 0.08, r"p = .080\), which was not reliable after correction.$"),
        (0.2, 0.4, r"^In learner, no parameter varied reliably with group \(smallest p = .200\)"),
    ],
)
def test_an_effect_is_claimed_only_as_far_as_it_was_shown(analysis, p, corrected, expected):
    fit = analysis.fits[1]
    rate, beta = fit.population.effects
    beta = beta | {"effect": -2, "effect_low": -3, "effect_high": -1, "p": p, "p_holm": corrected}
    effects = [rate | {"p": 0.9, "p_holm": 0.9}, beta]
    fits = Fits([replace(fit, population=replace(fit.population, effects=effects))])
    first, second = findings.opening(replace(analysis, fits=fits))
    assert first.endswith("against .50 for guessing.")
    assert re.search(expected, second)


def test_word_has_the_pages_text_and_tables_with_equations_and_vector_figures(analysis):
    section = write(analysis, "my paper.docx")
    document = docx.Document("my paper.docx")
    text = "\n".join(x.text for x in document.paragraphs)
    for line in [*section.opening, DOCSTRING, "Hoffman, M. D., & Gelman, A. (2014)."]:
        assert line in text
    tables = [[[cell.text for cell in row.cells] for row in x.rows] for x in document.tables]
    assert tables == [grid(x.cells) for x in section.items if isinstance(x, Table)]
    assert not [name for table in tables for name in table[0] if "_" in name]
    with zipfile.ZipFile("my paper.docx") as package:
        drawings = [etree.fromstring(package.read(x)) for x in package.namelist() if ".svg" in x]
        body = package.read("word/document.xml").decode()
    assert len(drawings) == body.count("svgBlip ") == len(document.inline_shapes) >= 4
    assert "<m:sSub>" in body


def test_the_bibtex_has_what_the_latex_cites_and_a_users_own_is_left_alone(analysis):
    Path("paper.bib").write_text("mine")
    write(analysis, "paper.tex")
    cited = set(re.findall(r"\\citep{(\w+)}", source := Path("paper.tex").read_text()))
    listed = set(re.findall(r"@article{(\w+),", Path("paper-files/references.bib").read_text()))
    assert cited == listed and {"holm1979", "vehtari2021"} < cited
    assert (r"\input" in source, Path("paper.bib").read_text()) == (False, "mine")


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["tex", "docx"])
def test_latex_compiles_and_word_opens_with_names_as_they_were_typed(analysis, ending):
    latex = "pdflatex -halt-on-error -interaction=nonstopmode my_paper"
    command = f"{latex} && bibtex my_paper && {latex} && {latex}"
    if ending == "docx":
        command = f"soffice -env:UserInstallation={Path('profile').absolute().as_uri()} "
        command += "--headless --convert-to pdf my_paper.docx"
    if not (shutil.which(command.split()[0]) and shutil.which("pdftotext")):
        pytest.skip(f"needs {command.split()[0]} and pdftotext")
    write(analysis, f"my_paper.{ending}")
    tool("sh", "-c", command, check=True)
    text = "".join(tool("pdftotext", "my_paper.pdf", "-", check=True).stdout.split())
    for typed in (GROUP.removesuffix("ж"), DOCSTRING, "(Holm, 1979)", "See Table 1 and Table 2"):
        assert typed.replace(" ", "") in text
    assert "?" not in text and "¿" not in text  # as each shows a reference or a formula that failed


def test_numbers_are_as_apa_style_has_them():
    cells = {"r": [-0.3149, -0.001], "p": [0.0004, 0.0271], "exceedance": [0.9999, None]}
    cells |= {
        "mean": ["-0.500", "2.00"],
        "mean 90%": ["[-1.00, 0.250]", ""],
        "model": ["a-1", "-2"],
    }
    table = apa.worded(Table("any", "Any", pd.DataFrame(cells)))
    assert [[x.replace("\N{MINUS SIGN}", "_") for x in row] for row in grid(table.cells)] == [
        ["r", "p", "Exceedance", "Mean", "Model"],
        ["_.31", "< .001", "> .99", "_0.500 [_1.00, 0.250]", "a-1"],
        [".00", ".027", "", "2.00", "-2"],
    ]
    assert list(table.data) == list(cells)


def as_read(formula):
    """As Python, with no parentheses but those that a reader sees."""
    kind, *parts = formula
    if isinstance(parts[0], str):
        signs = {"\N{MINUS SIGN}": "-", "\N{MIDDLE DOT}": "*", " mod ": "%"}
        return f" {signs.get(parts[0], parts[0])} "
    read = [as_read(x) for x in parts]
    shapes = {"group": "({})", "fraction": "(({})/({}))", "power": "{}**({})", "root": "sqrt({})"}
    return shapes[kind].format(*read) if kind in shapes else "".join(read)


def _combined(inner):
    sign = st.sampled_from(["+", "-", "*", "/", "%", "**", "<", ">"])
    pairs = st.builds("({}) {} ({})".format, inner, sign, inner)
    return pairs | inner.map("-({})".format) | inner.map("np.sqrt({})".format)


@given(st.lists(st.recursive(st.sampled_from("abc2"), _combined, max_leaves=6), min_size=10))
def test_an_equation_has_the_value_of_its_code(expressions):
    values = {"a": 1.3, "b": 0.7, "c": 2.9, "sqrt": math.sqrt, "np": math}
    for code in expressions:
        [(_, formula)] = equations(f"def model(task):\n    x = {code}\n")
        try:
            expected = eval(code, values)
        except (ArithmeticError, ValueError, TypeError):
            continue
        if not isinstance(expected, complex):
            assert eval(as_read(formula).partition("=")[2], values) == pytest.approx(expected), code


def test_a_learner_reads_as_a_paper_would_write_it():
    source = """def model(task, alpha_gain=(0, 1), beta=(0, 9)):
        q = np.zeros(2)
        while task.next_trial():
            c = task.choose(softmax(beta * q))
            r = 2 * task.r
            q[c] += alpha_gain * (r - q[c])"""
    lines = [as_latex(formula) for _, formula in equations(source)]
    plain = [re.sub(r"\\text..|\\allowbreak|[{} ]", "", line) for line in lines]
    assert plain[1:2] + plain[3:] == [
        r"q\leftarrow(0,0)",
        r"c\simsoftmax(\beta\cdotq)",
        r"r=2\cdotr_task",
        r"q_c\leftarrowq_c+\alpha_gain\cdot(r-q_c)",
    ]


def test_every_shipped_model_gives_well_formed_equations():
    paths = [*ROOT.glob("examples/*.py"), *ROOT.glob("src/cogsmith/tasks/builtin/**/*.py")]
    models = [Model(path.stem, path.read_text()) for path in paths]
    assert len(models) > 20
    for formula in (x for model in models for _, x in equations(model.source)):
        etree.fromstring(f"<p>{as_mathml(formula).replace('<wbr>', '')}</p>")
        etree.fromstring(f'<p xmlns:m="m:" xmlns:w="w:">{as_word(formula)}</p>')
        bare = re.sub(r"\\[{}]", "", as_latex(formula))
        assert bare.count("{") == bare.count("}") > 0
