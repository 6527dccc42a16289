"""The same simulated trials, saved in other ways, give the same task."""

import gzip
import json
import re
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import rdata
import yaml
from conftest import ROOT, coded, learners, load, told
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import savemat

from cogsmith import CogsmithError
from cogsmith.data import formats, tables
from cogsmith.data.numbers import Notation, numbers
from cogsmith.tasks.task import load_task

TRIALS = learners()
VECTORS = {name: column.to_numpy(float) for name, column in TRIALS.items()}
RECORDS = TRIALS.to_dict("records")


def zipped(path, **members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in {"__MACOSX/._d.csv": "\0", "README.txt": "Ours.", **members}.items():
            archive.writestr(name, text)


def two_sheets(path):
    with pd.ExcelWriter(path) as writer:
        pd.DataFrame({"note": ["Simulated"]}).to_excel(writer, sheet_name="About")
        TRIALS.to_excel(writer, sheet_name="Trials", index=False)


def struct_array(path):
    people = [(n, x["choice"].to_numpy(), x["reward"].to_numpy()) for n, x in TRIALS.groupby("id")]
    savemat(path, {"data": np.array(people, [(x, object) for x in ("id", "choice", "reward")])})


def text(content):
    return lambda path: Path(path).write_text(content)


SAVED = {
    "jspsych.json": (text(json.dumps([{**x, "stimulus": "<p>\n"} for x in RECORDS])), {}),
    "wrapped.json": (text(json.dumps({"version": 7, "trials": RECORDS})), {}),
    "columns.json": (text(json.dumps(TRIALS.to_dict("list"))), {}),
    "pandas.json": (text(TRIALS.to_json()), {}),
    "two.json": (text(json.dumps({"log": [{"a": 1}], "trials": RECORDS})), {"table": "trials"}),
    "vectors.mat": (lambda x: savemat(x, {**VECTORS, "colour": [1, 0, 0]}, oned_as="column"), {}),
    "struct.mat": (lambda path: savemat(path, {"seed": 4, "out": {"data": VECTORS}}), {}),
    "array.mat": (struct_array, {}),
    "matrix.mat": (lambda x: savemat(x, {"M": TRIALS.to_numpy(float)}), {"header": [*TRIALS]}),
    "frame.rds": (lambda path: rdata.write_rds(path, TRIALS.astype(float)), {}),
    "space.RData": (lambda path: rdata.write_rda(path, {"n": 4, "d.long": TRIALS}), {}),
    "spss.sav": (
        lambda x: pyreadstat.write_sav(
            TRIALS, x, variable_value_labels={"choice": {0: "a", 1: "b"}}
        ),
        {},
    ),
    "one.zip": (lambda path: zipped(path, **{"d.csv": TRIALS.to_csv()}), {}),
    "many.zip": (
        lambda x: zipped(x, **{f"raw/{n}.csv": t.to_csv() for n, t in TRIALS.groupby("id")}),
        {},
    ),
    "d.tsv.gz": (
        lambda x: Path(x).write_bytes(gzip.compress(TRIALS.to_csv(sep="\t").encode())),
        {},
    ),
    "sheets.xlsx": (two_sheets, {"table": "Trials"}),
    "aligned.txt": (text(TRIALS.to_string(index=False)), {}),
    "bare.dat": (text(TRIALS.to_string(index=False, header=False)), {"header": [*TRIALS]}),
    "bare.csv": (text(TRIALS.to_csv(index=False, header=False, sep=";")), {"header": [*TRIALS]}),
    "units.csv": (
        text(TRIALS.to_csv(index=False).replace("\n", "\n#,#,key,EUR\n", 1)),
        {"skip_rows": 2},
    ),
    "padded.csv": (text(TRIALS.to_csv(index=False).replace(",", ", ")), {}),
}


@pytest.mark.parametrize("name", SAVED)
def test_each_format_gives_the_clean_result(name):
    write, keys = SAVED[name]
    write(name)
    assert coded(load(data=name, **keys)) == coded(load(TRIALS))


@pytest.mark.parametrize(
    ("name", "write", "message"),
    [
        ("a.json", text('[{"id": 1, "choice"'), "a.json cannot be read as a .json file"),
        ("a.json", SAVED["two.json"][0], "holds log, trials. Name one under `table`"),
        ("a.mat", text("id,choice"), "cannot be read as a .mat file"),
        ("a.mat", lambda x: savemat(x, {**VECTORS, "reward": [1, 0]}), "reward has 2"),
        ("a.mat", SAVED["matrix.mat"][0], "no column|columns called"),
        ("a.xlsx", two_sheets, "no column .* and not 'Trials'. `table` names"),
        ("a.rds", text("id,choice"), "cannot be read as a .rds file"),
        ("a.sav", text("id,choice"), "cannot be read as a .sav file"),
        ("a.zip", lambda x: zipped(x, **{"b.zip": "PK"}), "another archive"),
        ("a.edat2", lambda x: Path(x).write_bytes(b"\xd0\xcf\x11"), r"formats are .csv, .*\.mat"),
        ("a.txt", text("id choice reward\n1 0 1\n1 1\n"), "row 3 has fewer cells"),
    ],
)
def test_a_file_that_cannot_be_read_is_named(name, write, message):
    write(name)
    with pytest.raises(CogsmithError, match=message):
        load(data=name)


@pytest.mark.parametrize("name", ["one.zip", "d.tsv.gz"])
def test_an_archive_past_the_limit_is_refused(name, monkeypatch):
    SAVED[name][0](name)
    monkeypatch.setattr(formats, "MAX_BYTES", Path(name).stat().st_size + 1)
    with pytest.raises(CogsmithError, match="more than the limit"):
        load(data=name)


def test_a_wide_file_with_blocks_in_any_order_of_columns():
    long = learners(n_trials=24).assign(block=lambda t: (t["trial"] > 12) + 1)
    long["trial"] = (long["trial"] - 1) % 12 + 1
    wide = long.pivot(index="id", columns=["block", "trial"])
    wide.columns = [f"B{block}_{name}{trial}" for name, block, trial in wide.columns]
    wide = wide[sorted(wide)].assign(B1_choice1_rt=0.5).reset_index()
    patterns = {name: f"b{{block}}_{name}{{trial}}" for name in ("choice", "reward")}
    assert coded(load(wide, wide=patterns, block="block")) == coded(load(long, block="block"))
    with pytest.raises(CogsmithError, match=r"row 3 \(block trial 2 5\): '7'"):
        load(wide.assign(B2_choice5=[0, 7, 0, 0]), wide=patterns, block="block")
    with pytest.raises(CogsmithError, match=r"Participant 1 is in d.csv row 2, d.csv row 3"):
        load(wide.assign(id=[1, 1, 2, 3]), wide=patterns)


def rewards(cells, separator=";", others="", **keys):
    lines = [separator.join(["1", "0", f'"{cell}"', f'"{others}"']) for cell in cells]
    Path("d.csv").write_text("\n".join([separator.join(["id", "choice", "reward", "x"]), *lines]))
    return load(**keys).everyone[0].rows[:, -1].tolist()


@pytest.mark.parametrize(
    ("cells", "separator", "others", "expected"),
    [
        (["1.000", "500"], ";", "0,38", [1000, 500]),
        (["1.250", "2.125"], ";", "0.38", [1.25, 2.125]),
        (["1.250", "0.125"], ";", "0,38", [1.25, 0.125]),
        (["1,250", "2,125"], "\t", "0,38", [1.25, 2.125]),
        (["1,250", "500"], ",", "0.38", [1250, 500]),
        (["1.250", "2.125"], ",", "", [1.25, 2.125]),
        (["1.250", "2.125"], "\t", "192.168.100.200", [1.25, 2.125]),
        (["0,5", "1"], ",", "", [0.5, 1]),
        (["1.234,5", "2.000"], ";", "", [1234.5, 2000]),
        (["1 000", "2'500", "\N{MINUS SIGN}3"], ",", "", [1000, 2500, -3]),
        (["1.000", "500"], ";", "", "decimals or thousands"),
        (["1.000", "500"], "\t", "", "decimals or thousands"),
        (["1,000", "500"], ",", "", "decimals or thousands"),
        (["1.250", "2.125"], ",", "1,2", "decimals or thousands"),
        (["0.5", "0,25"], ";", "", "a point among decimal commas"),
        (["$1", "2"], ",", "", "is not a number"),
    ],
)
def test_marks_are_judged_over_the_file(cells, separator, others, expected):
    if isinstance(expected, str):
        with pytest.raises(CogsmithError, match=expected):
            rewards(cells, separator, others)
    else:
        assert rewards(cells, separator, others) == expected


def test_the_decimal_key_decides_and_each_file_has_its_own_marks():
    assert [rewards(["1.000", "500"], decimal=mark) for mark in ".,"] == [[1, 500], [1000, 500]]
    Path("1.csv").write_text("choice;reward\n0;1.500\n1;0,5\n")
    Path("2.csv").write_text("choice,reward\n0,1.500\n1,0.5\n")
    task = load(data="[12].csv", participant=None)
    assert [person.rows[0, -1] for person in task.everyone] == [1500, 1.5]
    assert "1.500 is read as having thousands" in told(task)


@given(
    st.lists(st.integers(-(10**7), 10**7), min_size=1, max_size=4),
    st.integers(0, 4),
    st.sampled_from([("", "."), (",", "."), (".", ","), ("", ","), (" ", ",")]),
)
def test_numbers_in_any_locale_are_read_rightly(integers, n_decimals, marks):
    values = [x / 10**n_decimals for x in integers]
    locale = str.maketrans(dict(zip(",.", marks, strict=True)))
    table = pd.DataFrame({"x": [f"{x:,.{n_decimals}f}".translate(locale) for x in values]})
    cells = tables.as_cells(table.assign(rt="0.5".translate(locale)), [], "f")
    assert numbers(Notation(cells, {"f": ";"}).plain(cells["x"])).tolist() == pytest.approx(values)


@pytest.mark.parametrize(
    ("name", "n_people", "n_choices", "n_blocks"),
    [
        ("dezfouli19", 101, 132_251, 12),
        ("zorowitz23", 301, 301 * 90, 1),
        ("ratcliff98", 3, 23_848, 88),
    ],
)
def test_public_studies_load_from_their_raw_files(human_data, name, n_people, n_choices, n_blocks):
    if not (human_data / name).is_dir():
        pytest.skip(f"needs {name} beside the other human data")
    Path("data").symlink_to(human_data)
    task = load_task(Path(shutil.copytree(ROOT / "examples", "examples"), f"{name}.yaml"))
    assert len(task.participants()) == len(task.splits) == n_people
    assert sum(person.n_scored(task.layout) for person in task.everyone) == n_choices
    assert max(len(person.block_ends) for person in task.everyone) == n_blocks
    assert task.mismatches == []


def sheet_for_each(path):
    with pd.ExcelWriter(path) as writer:
        for person, trials in TRIALS.groupby("id"):
            trials.to_excel(writer, sheet_name=str(person), index=False)


def test_a_workbook_with_a_sheet_for_each_person():
    sheet_for_each("d.xlsx")
    with pytest.raises(CogsmithError, match=r"same columns as '2', '3', '4'. Say `table"):
        load(data="d.xlsx")
    clean = coded(load(TRIALS))
    assert coded(load(data="d.xlsx", table="*")) == clean
    assert coded(load(data="d.xlsx", table="*", participant={"from_file": "{id}"})) == clean
    assert coded(load(data="d.xlsx", table="3")) == clean[2:3]
    with pytest.raises(CogsmithError, match="has 1, 2, 3, 4"):
        load(data="d.xlsx", table="Trials")


def test_a_zips_tables_of_another_format_are_read_unless_they_are_copies():
    parts = {f"{n}.csv": trials.to_csv() for n, trials in TRIALS.groupby("id")}
    parts["4.tsv"] = parts.pop("4.csv").replace(",", "\t")
    zipped("d.zip", **parts, **{"1.json": "[]"})
    assert coded(load(data="d.zip")) == coded(load(TRIALS))
    assert coded(load(data="d.zip", table="*.?sv")) == coded(load(TRIALS))


def test_row_names_without_a_header_get_the_settings_that_read_them():
    TRIALS.to_csv("d.txt", sep=" ", index_label=False)
    with pytest.raises(CogsmithError, match=r"write\.table") as refusal:
        load(data="d.txt")
    advice = yaml.safe_load("\n".join(re.findall("`(.*?)`", str(refusal.value))))
    assert coded(load(data="d.txt", **advice)) == coded(load(TRIALS))
