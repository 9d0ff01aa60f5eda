"""``compare --table``, which needs no database."""

import csv
import sys
from importlib.resources import files

import pytest

from chandlery import ChandleryError
from chandlery.ranking.execution.file_comparison import evaluate_table
from chandlery.ranking.request import RunType
from tests.runs.cli_output import parse_records

TABLE = files("chandlery.demo") / "blondin2011_table1.csv"
LINES = [line for line in TABLE.read_text().splitlines() if not line.startswith("#")]
HEADINGS = LINES[0].split(",")


def compare_table(content, models, options):
    return evaluate_table(content, RunType.COMPARE, models, options)


@pytest.fixture
def compare(run_cli, tmp_path):
    def run_compare(*arguments, lines=LINES, encoding="utf-8"):
        path = tmp_path / "table.csv"
        path.write_text("\n".join(lines) + "\n", encoding=encoding)
        return run_cli("compare", "--table", path, *arguments)

    return run_compare


def add_column(name, compute_value):
    """Add the predictor ``name``, with the value ``compute_value(row)``, to the table's lines."""
    rows = (dict(zip(HEADINGS, line.split(","), strict=True)) for line in LINES[1:])
    added = (f"{line},{compute_value(row)},0" for line, row in zip(LINES[1:], rows, strict=True))
    return [f"{LINES[0]},{name},{name}_err", *added]


def test_leave_one_out_matches_an_independent_program(compare, real_data):
    with (real_data / "reference/table1_expected.csv").open() as stream:
        expected = {row["model"]: row for row in csv.DictReader(stream)}
    leave_one_out = parse_records(compare(*expected, "--folds", "loo", "--format", "json"))
    repeated = parse_records(compare(*expected, "--format", "json"))
    assert {row["model"] for row in leave_one_out} == set(expected)
    limits = {"wrms": 0.001, "sigma_pred": 0.001, "delta": 0.001, "gamma": 0.01, "rho": 0.01}
    errors = dict.fromkeys(("wrms_err", "sigma_pred_err", "delta_err"), 0.003)
    for rows, tolerances in (leave_one_out, limits | errors), (repeated, errors):
        for row in rows:
            for column, limit in tolerances.items():
                if cell := expected[row["model"]][column]:
                    assert row[column] == pytest.approx(float(cell), abs=limit), (row, column)


def test_in_sample_scores_are_those_of_the_papers_table_3(compare):
    (standard,) = parse_records(compare("x1+c", "--in-sample", "--format", "json"))
    assert standard["wrms"] == pytest.approx(0.194, abs=0.008)


def test_headings_are_case_insensitive_and_a_row_of_means_is_rejected():
    content, model = TABLE.read_bytes(), "c+Rc_6420_5290"
    assert compare_table(content.upper(), model, {}) == compare_table(content, model, {})
    with pytest.raises(ChandleryError, match="'Mean' is a summary row"):
        compare_table(content.replace(b"1998dx", b"Mean"), model, {})


def test_a_table_from_a_spreadsheet_gives_the_same_numbers(compare):
    spreadsheet_lines = [
        line.replace(",", ";").replace(".", ",") + ";" for line in LINES[:1] + LINES[:0:-1]
    ]
    arguments = ("c+Rc_6420_5290", "--format", "csv")
    clean = compare(*arguments)
    assert compare(*arguments, lines=spreadsheet_lines, encoding="utf-16") == clean
    assert clean.code == 0


def test_a_narrow_terminal_gets_fewer_columns(monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "70")
    table = compare_table(TABLE.read_bytes(), "c+Rc_6420_5290", {})
    assert {"model", "wrms", "delta"} <= set(table.summary.columns)
    assert "sigma_int" in set(table.columns) - set(table.summary.columns)


@pytest.mark.parametrize(
    ("arguments", "lines", "cause"),
    [
        (["R_6630_4400"], LINES[:8], "10 folds"),
        (["x1+c+R_6630_4400", "--folds", "loo"], LINES[:6], "supernovae"),
        (["R_6630_4401"], LINES, "did you mean R_6630_4400"),
        (["R_6630_4400"], [*LINES, "SN " + LINES[1]], "1998V is listed twice"),
        (["x1+c+flat"], add_column("flat", lambda row: 1), "constant"),
        (["x1+c+twin"], add_column("twin", lambda row: 2 * float(row["c"])), "collinear"),
        (["x1+c"], [LINES[0].replace("mB_err", "other"), *LINES[1:]], "no column mB_err"),
        (["x1+c"], [*LINES[:2], LINES[2].replace("17.536", "bright"), *LINES[3:]], "line 3"),
        (["c+Rc"], LINES, "is a family"),
        (["x1+c", "--folds", "many"], LINES, "whole number, or loo"),
        (["x1+c", "--folds", "1"], LINES, "2 or more"),
        (["x1+c", "--z-min", "0.02"], LINES, "z_min does not apply"),
        (["x1+c", "--correct-velocities"], LINES, "peculiar velocity"),
        (["x1+c", "--mass-step"], LINES, "mass_step"),
    ],
)
def test_invalid_input_is_rejected_with_its_cause(compare, arguments, lines, cause):
    code, out, err = compare(*arguments, lines=lines)
    assert (code, out) == (1, "")
    assert cause in err
