"""Users' own conditions and columns, and tables that reproduce the survey's results."""

import numpy as np
import pytest
from astropy.table import Table
from sqlalchemy import text
from sqlalchemy.exc import DBAPIError

from chandlery import ChandleryError, Survey
from chandlery.ranking.scheduling.schedules import execute_schedules
from chandlery.samples.conditions import bind_cuts
from chandlery.samples.cuts import Cuts
from chandlery.samples.user_columns import read_columns
from tests.fixtures.servers import wait_until
from tests.fixtures.survey import fetch_rows
from tests.web.conftest import create_client

FAST = {"folds": 5, "repeats": 1}
METRICS = ("n", "gamma", "gamma_err", "sigma_int", "wrms", "sigma_pred", "delta")
IS_READ_ONLY = "NOT has_schema_privilege(session_user, 'store', 'USAGE')"


@pytest.fixture(scope="module")
def survey(programme, reset_survey, tmp_path_factory):
    reset_survey()
    hosts = tmp_path_factory.mktemp("hosts") / "hosts.csv"
    lines = [f"{t.name},{9 + i % 9 / 4},{20 * i - 300}" for i, t in enumerate(programme.truths)]
    hosts.write_text("\n".join(["name,host_log_mass,v_pec", *lines, ""]))
    with Survey() as survey:
        survey.ingest(programme.model, programme.data, hosts)
        yield survey


@pytest.fixture(scope="module")
def members(survey):
    return survey.sample(spectra=False)


def get_names(table):
    return set(table["name"].tolist())


def get_values(table, column):
    return np.array(table[column].tolist(), dtype=float)


def assert_same_scores(actual, expected):
    for metric in METRICS:
        assert get_values(actual, metric) == pytest.approx(
            get_values(expected, metric), rel=1e-5, nan_ok=True
        ), metric


def test_where_keeps_the_rows_for_which_it_is_true(survey, members):
    where = "abs(x1) < 1 AND host_log_mass >= 10 AND name LIKE 'sim%' -- massive hosts"
    expected = members[(abs(members["x1"]) < 1) & (members["host_log_mass"] >= 10)]
    sample = survey.sample(spectra=False, where=where)
    assert get_names(sample) == get_names(expected) != set()
    assert sample.meta["removed"]["where"] == len(members) - len(expected)
    assert len(survey.sample(spectra=False, where="NULL")) == 0


def test_only_takes_any_spelling_and_rejects_an_empty_list(survey, members):
    first, second = members["name"][:2]
    assert get_names(survey.sample(spectra=False, only=f"{first.upper()}\n{second}")) == {
        first,
        second,
    }
    with pytest.raises(ChandleryError, match="only lists no supernova"):
        survey.sample(only=[])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"where": "mass > 10"}, 'column "mass" does not exist'),
        ({"where": "EXISTS (SELECT FROM store.console)"}, "permission denied|schema survey"),
        ({"where": " "}, "where must be SQL"),
        ({"query": "DELETE FROM store.saved_sample RETURNING sample"}, "failed"),
        ({"query": "SELECT x1 FROM salt_fit"}, "column called name"),
        ({"query": "SELECT name, snr FROM spectrum"}, "several rows for"),
        ({"columns": "absent.csv"}, "Cannot read the columns of absent.csv"),
    ],
)
def test_an_invalid_definition_is_not_saved(survey, options, message):
    with pytest.raises(ChandleryError, match=message):
        survey.save_sample("invalid", **options)
    assert not fetch_rows(
        survey.backend, "SELECT 1 FROM survey.saved_sample WHERE sample = 'invalid'"
    )


def test_a_condition_sees_the_snapshot_of_its_caller(survey):
    cuts = Cuts(where="EXISTS (SELECT FROM saved_sample WHERE sample = 'later')")
    with survey.backend.open_snapshot() as snapshot:
        snapshot.execute(text("SELECT 1"))
        survey.save_sample("later")
        assert '"where_ids": []' in bind_cuts(snapshot, cuts)
    assert '"where_ids": []' not in survey.backend.read(bind_cuts, cuts)


def test_a_saved_condition_never_runs_under_the_owners_login(survey, members, run_cli):
    survey.save_sample(
        "blue",
        spectra=False,
        where=f"c < 0.1 AND {IS_READ_ONLY}",
        query=f"SELECT name, x1 * c AS product FROM salt_fit WHERE preferred AND {IS_READ_ONLY}",
    )
    expected = get_names(members[members["c"] < 0.1])
    statement = "SELECT name FROM survey.sample_member WHERE sample = 'blue' AND cut IS NULL"
    assert get_names(survey.sql(statement)) == expected
    assert f"blue,{len(expected)}," in run_cli("samples", "list", "--format", "csv").out
    with pytest.raises(DBAPIError, match="only under a read-only login"):
        fetch_rows(survey.backend, statement)

    options = ("--family", "x1+c+product", "--repeats", "1", "--cron", "0 0 1 1 *")
    assert run_cli("schedules", "set", "blue", *options).code == 0
    with survey.backend.begin() as conn:
        conn.execute(text("UPDATE store.schedule SET due_at = now()"))
    sizes = "SELECT n FROM survey.cv_run WHERE sample = 'blue'"
    wait_until(lambda: fetch_rows(survey.backend, sizes), 90)
    assert fetch_rows(survey.backend, sizes) == [(len(expected),)]


def test_a_condition_that_fails_later_is_a_problem_of_its_schedule(survey, run_cli):
    where = "1 / (SELECT 1 - count(*) FROM saved_sample WHERE sample = 'trigger') > 0"
    survey.save_sample("fragile", where=where)
    assert run_cli("schedules", "set", "fragile", "--cron", "0 0 1 1 *").code == 0
    survey.save_sample("trigger")
    ids = "SELECT schedule_id FROM store.schedule WHERE sample = 'fragile'"
    survey.backend.write(execute_schedules, fetch_rows(survey.backend, ids)[0])
    problems = survey.sql("SELECT reason FROM problem WHERE stage = 'schedule'")
    assert "division by zero" in problems["reason"][0]
    assert "division by zero" in run_cli("samples", "list").err


def test_the_sample_builder_runs_a_condition_under_its_users_login(survey, members):
    client = create_client(survey.backend, name="ada")
    parameters = {"where": "session_user LIKE '%:ada' AND 'A' <> 'a'", "spectra": "false"}
    page = client.get("/sample", params=parameters).text
    assert f"{len(members)} of 30 supernovae" in page
    assert "session_user LIKE" in page
    assert client.get("/sample", params={"where": "mass > 1"}).status_code == 400
    assert client.get("/supernova", params={"name": members["name"][0]}).status_code == 200


def test_a_file_a_query_and_the_survey_give_one_predictor(survey, members, tmp_path):
    path = tmp_path / "mine.csv"
    lines = [f"{row['name'].upper()},{row['host_log_mass']},spiral" for row in members]
    path.write_text("\n".join(["SN,log M (dex),type", *lines, "1990zz,3,none", ""]))
    query = "SELECT name, host_log_mass::numeric AS log_m FROM supernova"
    expected = survey.compare("x1+c+host_log_mass", store=False, **FAST)
    assert set(expected["n"]) == {len(members)}
    assert_same_scores(survey.compare("x1+c+log_m", query=query, store=False, **FAST), expected)
    assert_same_scores(survey.compare("x1+c+log_M", columns=path, **FAST), expected)
    path.unlink()
    assert all(survey.verify_run()["same"])
    assert len(survey.distances(max(survey.runs()["run_id"]))) == len(members)


@pytest.mark.parametrize("heading", ["Age_err", "Age_ERR", "Age error (Gyr)", "e_Age"])
def test_a_columns_errors_are_read_under_any_usual_heading(tmp_path, heading):
    path = tmp_path / "ages.csv"
    path.write_text(f"name,Age,{heading}\n2006ax,3.5,0.5\n2005cf,,\n")
    assert read_columns(path) == {"Age": {"2006ax": 3.5}, "Age_err": {"2006ax": 0.5}}


def test_a_users_host_masses_replace_the_surveys(survey, members):
    columns = Table({"name": members["name"], "host_log_mass": members["host_log_mass"] - 0.5})
    assert_same_scores(
        survey.compare("x1+c+mass_step", columns=columns, store=False, **FAST),
        survey.compare("x1+c+host_log_mass@10.5", store=False, **FAST),
    )


def test_a_code_for_a_missing_value_is_rejected(survey, members):
    columns = Table({"name": members["name"], "ssfr": np.linspace(-12, -9, len(members))})
    columns["ssfr"][3] = -99
    with pytest.raises(ChandleryError, match="ssfr has the value -99"):
        survey.compare("x1+c+ssfr", columns=columns)


def test_a_run_with_wide_bins_and_a_condition_verifies(survey):
    options = {"wave_min": 6000, "wave_max": 7060, "max_delta_bv": None, "window": 5}
    ranking = survey.rank("c+c^2+Rc", bin_width=6000, where="x1 > -2", **options, **FAST)
    verification = survey.verify_run(ranking.meta["run_ids"][0])
    assert all(verification["same"])
    # The range has 25 bins. Centres are every third bin, and not the first or the last.
    assert verification["candidates"][0] in (7 * 6, 8 * 7)


@pytest.mark.parametrize(
    ("model", "suffix", "options"),
    [
        ("x1+c+c^2", "csv", {"mass_step": True, "correct_velocities": True}),
        ("c+Rc_6420_5290", "ecsv", {}),
        ("x1+c+v_abs_si6355", "fits", {}),
        ("x1+c+mw_ebv+host_log_mass", "csv", {"folds": "loo"}),
    ],
)
def test_compare_on_an_exported_sample_equals_compare_on_the_survey(
    survey, run_cli, tmp_path, model, suffix, options
):
    path = tmp_path / f"sample.{suffix}"
    assert run_cli("sample", "--model", model, "--window", "5", "--output", str(path)).code == 0
    assert_same_scores(
        survey.compare(model, table=path, **FAST | options),
        survey.compare(model, window=5, store=False, **FAST | options),
    )


def test_rank_on_an_exported_sample_equals_rank_on_the_survey(survey, run_cli, tmp_path):
    path = tmp_path / "sample.csv"
    assert run_cli("sample", "--model", "x1+c+S", "--output", str(path)).code == 0
    actual, expected = survey.rank(table=path, **FAST), survey.rank("x1+c+S", store=False, **FAST)
    assert actual["model"].tolist() == expected["model"].tolist()
    assert_same_scores(actual, expected)
    assert (
        expected["model"][0]
        in run_cli(
            "rank", "--table", str(path), "--folds", "5", "--repeats", "1", "--format", "csv"
        ).out
    )
