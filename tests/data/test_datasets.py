import shutil
from pathlib import Path

import pandas as pd
import pytest

from cogsmith import CogsmithError
from cogsmith.data.choice_files import read_choice_problems
from cogsmith.data.expectations import Suite, validate
from cogsmith.data.sources import load_dataset, read_files
from cogsmith.data.suites import validate_dataset


@pytest.mark.parametrize(
    ("dataset", "n_rows", "n_groups"),
    [
        ("choices13k", 2380, 2380),
        ("choices13k_all", 14568, 13001),
        ("cpc18", 210, 208),
        ("gershman20", 4794, 799),
        ("ericson15", 720, 720),
        ("hilbig14", 79 * 96, 79),
        ("chambon20", 24 * 640, 24),
        ("feher20", 24 * 201 + 110, 24),
        ("rmus23", 78 * 324, 78),
    ],
)
def test_tidy_tables_have_the_documented_sizes(human_data, dataset, n_rows, n_groups):
    table = load_dataset(dataset, human_data)
    assert len(table) == n_rows
    assert table["group" if "group" in table else "participant"].nunique() == n_groups


def test_a_suite_names_the_file_column_rows_and_value(human_data):
    files = read_files("cpc18", human_data)
    assert validate_dataset("cpc18", files) > 50
    files["CPC18_EstSet210.csv"].loc[[7, 9], "B.1"] = 1.25
    files["CPC18_EstSet_fullDist.csv"].loc[4, "bp1"] += 0.1
    with pytest.raises(CogsmithError) as caught:
        validate_dataset("cpc18", files)
    assert "cpc18/CPC18_EstSet210.csv, column 'B.1', rows 7, 9: 1.25 is not" in str(caught.value)
    assert "sum of B's probabilities\", row 4: 1.1" in str(caught.value)


def test_every_kind_of_expectation_can_fail():
    table = pd.DataFrame({"p": ["0.5", "high", None], "code": [0, 7, 1], "id": [1, 1, 2]})
    suite = Suite(
        {"p": (0, 1)}, {"code": [0, 1]}, ["gone"], unique=["id"], n_rows=4, n_distinct={"id": 3}
    )
    with pytest.raises(CogsmithError) as caught:
        validate({"f.csv": (table, suite)})
    assert set(str(caught.value).split("\n  ")[1:]) == {
        "f.csv, column 'p', row 1: high is not a number from 0 up to 1",
        "f.csv, column 'p', row 2: an empty cell needs a value",
        "f.csv, column 'code', row 1: 7 is not one of [0, 1]",
        "f.csv, column 'gone' is missing",
        "f.csv, column 'id', rows 0, 1: 1 is repeated",
        "f.csv, column 'id': 2 distinct values, not 3",
        "f.csv: 3 rows, not 4",
    }


def test_added_cpc18_problems_are_used_and_no_longer_count_as_published(human_data):
    shutil.copytree(human_data / "cpc18", "data/cpc18", copy_function=shutil.copyfile)
    Path("data/cpc18").chmod(0o755)
    more = pd.read_csv("data/cpc18/CPC18_EstSet_fullDist.csv").head(3)
    more.to_csv("data/cpc18/more_fullDist.csv", index=False)
    table = load_dataset("cpc18")
    assert (len(table), table.attrs["published"]) == (213, False)


def test_agrawal23_puts_the_later_option_second_whichever_side_it_was_on():
    Path("data/agrawal23").mkdir(parents=True)
    Path("data/agrawal23/june2020_covid_problems.csv").write_text(
        "sid,left_val,right_val,left_time,right_time,right_picked,condition\n"
        "1,10,20,0,30,1,x\n2,20,10,30,0,0,x\n3,20,10,30,0,1,x\n4,10,20,0,30,1,x\n"
    )
    [row] = load_dataset("agrawal23").itertuples()
    assert (row.b_outcomes, row.b_delay, row.rate, row.count) == ([20], 30, 0.75, 4)


HEADER = "a_outcomes,b_outcomes,b_probabilities,b_delay,delay_unit,rate\n"


def read_choices(text):
    Path("c.csv").write_text(text)
    return read_choice_problems("c.csv")


def test_a_choice_file_as_a_german_spreadsheet_saves_it():
    clean = read_choices(HEADER + "4.5,10 -2,0.25 0.75,,,0.4\n3,5 1,?,2,weeks,0.5\n")
    assert clean.loc[0, "b_outcomes"] == [10, -2]
    assert clean["b_ambiguous"].tolist() == [False, True]
    messy = read_choices(
        "\ufeffStudy 1;;\r\nA Outcomes;B outcomes ;b_probabilities;b_delay;delay_unit;Rate\r\n"
        "4,5;10|-2;0,25 0,75;NA;;0,4\r\n;;;;;\r\n3;[5, 1];unknown;2;Week;0,5\r\n"
    )
    pd.testing.assert_frame_equal(clean, messy)


def test_one_row_a_choice_is_pooled():
    table = read_choices("a_outcomes,b_outcomes,choice\n1,2,B\n1,2,a\n1,2,b\n1,2,\n1,3,A\n")
    assert table["count"].tolist() == [3, 1]
    assert table["rate"].tolist() == pytest.approx([2 / 3, 0])


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1,2 3,0.5 0.6,,,0.5", "'b_probabilities', row 2: '0.5 0.6' must be probabilities"),
        ("1,2 3,,,,0.5", "one probability for each outcome"),
        ("1,2,,3,,0.5", "'delay_unit', row 2: an empty cell is not one of"),
        ("1,2,,,,55", "'rate', row 2: '55' is outside 0 to 1"),
        ('1,"1,000",,,,1', "'1,000' may have decimals or thousands"),
        ('1,"100,200",?,,,0.5', "is one amount"),
        ("(4),2,,,,0.5", r"'\(4\)' is not a number"),
        ("1,2,,,,0.5,7", "row 2 has more cells than the header"),
    ],
)
def test_bad_choice_files_name_the_cause(row, message):
    with pytest.raises(CogsmithError, match=message):
        read_choices(f"{HEADER}{row}\n")


@pytest.mark.parametrize(
    ("header", "meant"),
    [
        ("Delay B", "b_delay"),
        ("bDelay", "b_delay"),
        ("b_dealy", "b_delay"),
        ("delay", "b_delay"),
        ("b_delay_days", "b_delay"),
        ("b_probs", "b_probabilities"),
        ("counts", "count"),
        ("Groups", "group"),
        ("corr", "correlation"),
    ],
)
def test_a_header_that_nearly_matches_is_refused(header, meant):
    with pytest.raises(CogsmithError, match=f"If it is `{meant}`"):
        read_choices(f"a_outcomes,b_outcomes,rate,{header}\n1,2,0.5,1\n")


def test_other_headers_are_named_as_unused(capsys):
    read_choices("a_outcomes,b_outcomes,rate,country,n\n1,2,0.5,x,9\n")
    assert "not used: country, n. Only `count` weights" in capsys.readouterr().err
