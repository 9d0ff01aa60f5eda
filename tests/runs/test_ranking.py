"""Rankings of a simulated survey. No test local_rows changes its inputs."""

from dataclasses import fields

import numpy as np
import pytest
from psycopg import Cursor
from scipy.stats import pearsonr

from chandlery.access import users
from chandlery.api.survey import Survey
from chandlery.ranking.request import RunType, build_request
from chandlery.ranking.runs.leaderboard import COLUMNS
from chandlery.ranking.runs.storage import freeze_request
from chandlery_pipelines.constants import SPEED_OF_LIGHT
from chandlery_pipelines.ranking.results import LeaderboardEntry
from chandlery_pipelines.simulation.design import FEATURE_WAVE, Design
from chandlery_pipelines.simulation.files import write_programme
from tests.fixtures.survey import fetch_rows
from tests.runs.cli_output import parse_records

FAST_ARGUMENTS = ("--wave-min", 6400, "--wave-max", 7060, "--repeats", 2)
FAST_OPTIONS = {"wave_min": 6400, "wave_max": 7060, "repeats": 2}


@pytest.fixture(scope="module")
def survey(reset_survey, tmp_path_factory):
    """Of 40 supernovae, sim0001 to sim0004 have no spectrum and sim0040 has no host mass."""
    directory = tmp_path_factory.mktemp("runs")
    files = write_programme(directory, Design(40, spectra=2))
    hosts = [f"{t.name},{i % 5 * 100 - 200},{9 + i % 2 * 2}" for i, t in enumerate(files.truths)]
    (directory / "hosts.csv").write_text("\n".join(["name,v_pec,host_log_mass", *hosts[:-1], ""]))
    reset_survey()
    spectra = sorted(files.spectra.iterdir())[8:]
    with Survey() as survey:
        survey.ingest(
            files.model, files.catalog, directory / "hosts.csv", files.photometry, *spectra
        )
        survey.fpca_train()
        yield survey


@pytest.fixture
def run_json(survey, run_cli):
    return lambda *arguments: parse_records(run_cli(*arguments, "--format", "json"))


@pytest.fixture(scope="module")
def default_run(survey):
    table = survey.rank()
    (run_id,) = table.meta["run_ids"]
    return run_id, table


def test_the_scan_finds_the_simulated_feature(default_run):
    _, table = default_run
    assert list(table["family"][:20:5]) == ["R", "x1+R", "c+Rc", "x1+c+Rc"]
    assert list(table["family"][20:]) == ["x1+c+spectrum", "x1+c"]
    winner = table["model"][table["family"] == "x1+c+Rc"][0]
    assert min(abs(int(wave) - FEATURE_WAVE) for wave in winner.split("_")[1:]) < 60
    assert "beats x1+c after selection" in table.meta["comments"][-1]
    assert table["wrms"].unit == "mag"


def test_every_candidate_is_in_sql_in_under_3_mb(survey, default_run):
    run_id, _ = default_run
    counts = "SELECT count(DISTINCT model), count(DISTINCT rank) = count(rank) FROM survey.ranking"
    by_family = f"{counts} WHERE run_id = :id GROUP BY place ORDER BY place"
    assert fetch_rows(survey.backend, by_family, id=run_id) == [(9506, True)] * 4 + [(1, True)]
    size = """
        SELECT sum(pg_total_relation_size(oid)) FROM pg_class
        WHERE relkind = 'r' AND relnamespace = CAST('store' AS regnamespace) AND relname ~ '^run'
    """
    [(before,)] = fetch_rows(survey.backend, size)
    survey.rank(repeats=1, max_color=0.4)
    [(after,)] = fetch_rows(survey.backend, size)
    assert 1e6 < after - before < 3e6


def test_stored_reloaded_distributed_and_unstored_runs_are_equal(run_json):
    arguments = (
        "rank",
        "--family",
        "x1+c+Rc,R+R",
        "--top",
        120,
        "--permutations",
        2,
        *FAST_ARGUMENTS,
    )
    local_rows = run_json(*arguments)
    assert run_json("runs", "show", "--top", 120) == local_rows
    assert run_json(*arguments, "--workers") == local_rows
    assert run_json(*arguments, "--no-store") == local_rows
    assert (
        list(local_rows[0]) == list(COLUMNS) == [field.name for field in fields(LeaderboardEntry)]
    )
    assert len(local_rows) == 241


def test_the_table_is_compact_and_ends_with_the_verdict(survey, default_run, run_cli):
    run_id, table = default_run
    code, out, err = run_cli("runs", "show", run_id)
    assert (code, err) == (0, "")
    assert max(map(len, out.splitlines())) <= 130
    assert " ".join(out.split()).endswith(table.meta["comments"][-1])


def test_a_collaborator_computes_without_storing_and_reads_stored_runs(survey, default_run):
    run_id, _ = default_run
    operator_table = survey.rank("R", **FAST_OPTIONS)
    with Survey(users.add_user(survey.backend, "guest").connection_string) as guest:
        guest_table = guest.rank("R", **FAST_OPTIONS)
        assert guest_table.meta["run_ids"] == []
        assert list(guest_table["wrms"]) == list(operator_table["wrms"])
        assert guest.runs()["run_id"][-1] == operator_table.meta["run_ids"][0]
        assert all(guest.verify_run(guest.runs()["run_id"][-1])["same"])
        assert (
            len(guest.distances(run_id))
            == len(guest.residuals(run_id, "R"))
            == operator_table["n"][0]
        )
        assert len(guest.forward(run_id)) == 0


def test_the_query_count_does_not_depend_on_the_sample_size(survey, monkeypatch):
    counts, execute = [], Cursor.execute

    def count_and_execute(*arguments, **options):
        counts[-1] += 1
        return execute(*arguments, **options)

    sizes = []
    for z_max in 0.065, 1:
        with survey.backend.open_snapshot() as conn, monkeypatch.context() as patch:
            request = build_request(conn, RunType.RANK, "R,S,dm15", {"z_max": z_max})
            counts.append(0)
            patch.setattr(Cursor, "execute", count_and_execute)
            sizes.append(len(freeze_request(conn, request).sample))
    assert sizes[0] < sizes[1]
    assert 0 < counts[0] == counts[1] < 15


def test_an_age_scan_raises_the_threshold_and_reports_skipped_ages(survey):
    table = survey.rank("R", ages=[-0.5, 0.5, 90], **FAST_OPTIONS)
    first, second = table.meta["run_ids"]
    assert sorted(set(table["age"])) == [-0.5, 0.5]
    assert "Age +90 d cannot be ranked" in table.meta["comments"][0]
    stored = "SELECT scan_id, threshold FROM survey.cv_run WHERE run_id IN (:a, :b)"
    one_sided_5_percent_of_3 = pytest.approx(2.128, abs=1e-3)
    actual = fetch_rows(survey.backend, stored, a=first, b=second)
    assert actual == [(first, one_sided_5_percent_of_3)] * 2


def test_stored_and_recomputed_residuals_give_the_leaderboard_wrms(survey):
    table = survey.rank("c+Rc", **FAST_OPTIONS | {"folds": "loo", "nested": False})
    assert "No verdict" in table.meta["comments"][-1]
    winners = survey.residuals(family="c+Rc")
    third = survey.residuals(model=table["model"][2])
    for row, actual in (table[0], winners), (table[2], third):
        weights = 1 / (actual["residual_err"] ** 2 + row["sigma_pred"] ** 2)
        wrms = np.sqrt(np.average(actual["residual"] ** 2, weights=weights))
        assert wrms == pytest.approx(row["wrms"], rel=1e-4)


def test_the_maps_have_every_pair_of_bins_and_agree_on_pearsons_r(survey, default_run, run_json):
    run_id, _ = default_run
    scanned, direct = survey.ratio_map(run_id, "R"), run_json("magnitude-map")
    assert [(r["x_wave"], r["y_wave"]) for r in direct] == list(
        scanned.iterrows("x_wave", "y_wave")
    )
    stored = np.ma.filled(np.ma.array(scanned["pearson"]), np.nan)
    scored = np.isfinite(stored)
    assert scored.sum() > 5000
    r = np.array([row["pearson"] for row in direct])
    assert np.abs(np.array(stored[scored])) == pytest.approx(np.abs(r[scored]), abs=1e-4)


def test_correlations_match_scipy_on_the_values_in_sql(survey, run_json):
    rows = fetch_rows(
        survey.backend,
        """
        SELECT x1, dm15 FROM survey.sample(spectra => false) JOIN survey.fpca_fit USING (name)
        WHERE preferred AND band = 'B'
        """,
    )
    actual = run_json("correlate", "dm15")[0]
    assert (actual["against"], actual["n"]) == ("x1", len(rows))
    assert actual["pearson"] == pytest.approx(pearsonr(*np.transpose(rows)).statistic)


def test_indicators_are_ranked_without_the_cuts_that_only_ratios_need(survey):
    table = survey.rank("x1+c+S", repeats=2, top=500)
    assert "x1+c+v_abs_si6355" in table["model"]
    assert not any("h_peak" in model for model in table["model"])
    [(cuts,)] = fetch_rows(
        survey.backend, "SELECT cuts FROM survey.cv_run ORDER BY -run_id LIMIT 1"
    )
    assert [cuts[name] for name in ("max_color", "max_delta_bv", "wave_min")] == [None] * 3
    unscored = table[np.ma.getmaskarray(table["rank"])]
    assert len(unscored) > 0
    assert not np.ma.getmaskarray(unscored["reason"]).any()


def test_fpca_and_spectral_models_compare_and_only_the_latter_need_spectra(survey):
    photometric = survey.compare("c+dm15", "c+Q", "c+score1_v", repeats=2)
    mixed = survey.compare("c+dm15", "c+Q", "R_6630_4400", "c+pew_si6355", repeats=2)
    assert set(photometric["n"]) == {len(survey.sample(spectra=False))}
    assert set(mixed["n"]) == {len(survey.sample())}
    assert mixed["n"][0] < photometric["n"][0]
    assert sorted(mixed["rank"]) == [1, 2, 3, 4, 5]


def test_the_mass_step_is_added_to_every_model_and_excludes_hosts_without_a_mass(survey):
    table = survey.compare("c+dm15", mass_step=True, repeats=1)
    assert list(table["model"]) == ["mass_step+c+dm15", "mass_step+x1+c"]
    assert "sim0040" in table.meta["comments"][-1]


def test_velocities_and_drift_are_corrected_on_request(survey):
    uncorrected = survey.compare("R_6630_4400", repeats=1)
    assert (
        survey.compare("R_6630_4400", repeats=1, correct_drift=True)["gamma"][0]
        != uncorrected["gamma"][0]
    )
    (run_id,) = survey.compare("x1+c", repeats=1, correct_velocities=True).meta["run_ids"]
    first = survey.distances(run_id)[0]
    assert first["name"] == "sim0001"
    assert 1 + first["z_hd"] == pytest.approx((1 + first["z_cmb"]) / (1 - 200 / SPEED_OF_LIGHT))


def test_distances_default_to_the_latest_ranking_and_not_to_a_comparison(survey, default_run):
    survey.compare("x1+c", repeats=1, z_min=0.04)
    runs = survey.runs()
    ranking_ids = runs["run_id"][runs["kind"] == "rank"]
    comments = " ".join(survey.distances().meta["comments"])
    assert any(f"Run {run_id} gives" in comments for run_id in ranking_ids)


def test_distances_follow_from_the_coefficients_in_sql(survey, default_run, run_json):
    run_id, _ = default_run
    expected = fetch_rows(
        survey.backend,
        """
        SELECT mb - absolute_magnitude + coefficients[1] * x1 - coefficients[2] * c
        FROM survey.sample(spectra => false), survey.run_family
        WHERE run_id = :id AND is_standard ORDER BY name
        """,
        id=run_id,
    )
    actual = run_json("distances", run_id, "--no-spectra")
    assert [row["mu"] for row in actual] == pytest.approx([mu for (mu,) in expected])
    assert [row["in_run"] for row in actual[3:5]] == [False, True]
    best = run_json("distances", run_id, "--model", "x1+c+Rc")
    assert np.std([row["residual"] for row in best]) < np.std([row["residual"] for row in actual])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["rank", "--z-min", 0.075], "Removed, in turn, by redshift"),
        (["rank", "--z-min", 1], "The sample is empty"),
        (["rank", "--z-min", 1], "`chandlery problems`"),
        (["compare", "--table", "absent.csv", "c"], "absent.csv: No such file"),
        (["rank", "--folds", 99], "99 folds"),
        (["rank", "--family", "R+S"], "mixes wildcards"),
        (["rank", "--family", "r"], "Unknown predictor r"),
        (["rank", "--age", 0, "--ages", "0,5"], "either one age"),
        (["rank", "--sample", "nobody"], "No sample is saved"),
        (["rank", "--wave-min", "-inf", "--wave-max", "inf"], "need a wavelength range"),
        (["compare", "x1+c+pew_si6533"], "Did you mean pew_si6355"),
        (["compare", "R_7720_4370"], "7720 Å is outside"),
        (["compare", "R_9900_4370"], "no bin at 9900"),
        (["compare", "R_6630_6635"], "constant"),
        (["compare", "R_6630_4400+R_6632_4402"], "the same bins"),
        (["compare", "x1+x1"], "twice"),
        (["correlate", "x1+c"], "one predictor"),
        (["runs", "show", 10**30], "There is no run"),
        (["runs", "show", "RUN", "--family", "nothing"], "has no family"),
        (["runs", "map", "RUN", "--family", "x1+c"], "has a map"),
        (["distances", "RUN", "--model", "R", "--age", 1], "valid only at age +0 d"),
    ],
)
def test_invalid_input_is_rejected_with_its_cause(survey, default_run, run_cli, arguments, cause):
    runs = len(survey.runs())
    code, out, err = run_cli(
        *(default_run[0] if argument == "RUN" else argument for argument in arguments)
    )
    assert (code, out) == (1, "")
    assert cause in err
    assert len(survey.runs()) == runs
