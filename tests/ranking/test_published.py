"""Table 1 of Blondin et al. (2011), against an independent program and against the paper."""

import csv

import pytest

from chandlery_pipelines.ranking.run import compare
from chandlery_pipelines.ranking.sample_table import build_sample_from_columns
from chandlery_pipelines.ranking.settings import Settings

ERROR_METRICS = ("wrms_err", "sigma_pred_err", "delta_err")


def read_rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


@pytest.fixture(scope="module")
def table1(real_data):
    rows = read_rows(real_data / "reference/blondin2011_table1.csv")
    return build_sample_from_columns({header: [row[header] for row in rows] for header in rows[0]})


@pytest.fixture(scope="module")
def expected(real_data):
    return {row.pop("model"): row for row in read_rows(real_data / "reference/table1_expected.csv")}


def assert_matches_reference(run, expected, tolerances, prefix=""):
    rows = run.rows()
    assert {row.model for row in rows} == set(expected)
    for row in rows:
        for metric, tolerance in tolerances.items():
            cell = expected[row.model][prefix + metric]
            expected_value = pytest.approx(float(cell), abs=tolerance) if cell else None
            assert getattr(row, metric) == expected_value, (row.model, metric)


def test_leave_one_out_matches_an_independent_program_to_its_last_digit(table1, expected):
    metrics = ("gamma", "sigma_int", "wrms", "sigma_pred", "rho", "delta", *ERROR_METRICS)
    run = compare(table1, list(expected), Settings(folds="loo"))
    assert_matches_reference(run, expected, dict.fromkeys(metrics, 1.5e-4))


def test_repeats_do_not_shrink_the_errors(table1, expected):
    assert_matches_reference(
        compare(table1, list(expected)), expected, dict.fromkeys(ERROR_METRICS, 0.001)
    )


def test_ten_folds_match_the_paper(table1, expected):
    tolerances = {"gamma": 0.13, "wrms": 0.01, "sigma_pred": 0.012, "rho": 0.1, "delta": 0.007}
    assert_matches_reference(compare(table1, list(expected)), expected, tolerances, prefix="paper_")


def test_in_sample_scatter_of_the_standard_model_matches_table_3(table1):
    [row] = compare(table1, [], Settings(in_sample=True)).rows()
    assert row.wrms == pytest.approx(0.194, abs=0.005)
    assert row.wrms_err == pytest.approx(0.027, abs=0.001)
