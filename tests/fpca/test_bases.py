"""The lifecycle of bases in a survey: automatic training, user selection and rescoring."""

import csv
import io
import threading

import pytest
from sqlalchemy import text

from chandlery.fpca.bases import train_and_activate_basis
from chandlery.fpca_analysis.cuts import MODEL_CUTS
from chandlery.fpca_analysis.distance_models import run_distance_models
from chandlery.ingest.pipeline import ingest_paths
from chandlery.ranking.scheduling.schedules import execute_schedules
from chandlery.supernovae.invalidation import enqueue_all_supernovae
from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.fpca.settings import BasisKind
from chandlery_pipelines.options import ReadOptions
from chandlery_pipelines.simulation.design import Design
from chandlery_pipelines.simulation.files import write_programme
from tests.fixtures.survey import fetch_rows
from tests.fpca.synthetic import write_tables

SCORES_QUERY = (
    "SELECT name, band, t_peak, m_peak, score1, score4_err FROM survey.fpca_fit ORDER BY 1, 2"
)


@pytest.fixture(scope="module")
def programme(tmp_path_factory):
    return write_programme(tmp_path_factory.mktemp("fpca"), Design(40, spectra=0, points=56))


@pytest.fixture(scope="module")
def light_curves(programme):
    return sorted(programme.photometry.iterdir())


@pytest.fixture
def create_survey(new_survey, programme):
    def ingest_light_curves(paths):
        survey = new_survey()
        survey.ingest(programme.model, programme.catalog, *paths)
        return survey

    return ingest_light_curves


def fetch_basis_numbers(survey):
    return [n for (n,) in fetch_rows(survey.backend, "SELECT DISTINCT basis FROM survey.fpca_fit")]


def write_extra_point(path, directory):
    rows = list(csv.DictReader(io.StringIO(path.read_text())))
    extra = rows[len(rows) // 2] | {"mjd": float(rows[len(rows) // 2]["mjd"]) + 0.01}
    with (directory / path.name).open("w") as file:
        writer = csv.DictWriter(file, extra)
        writer.writeheader()
        writer.writerow(extra)
    return directory / path.name


def test_status_counts_the_missing_light_curves_until_a_basis_is_trained_automatically(
    create_survey, light_curves, run_cli
):
    survey = create_survey(light_curves[:22])
    assert "lacks 8 of the 30" in run_cli("status").err
    result = run_cli("fpca", "train")
    assert (result.code, "there are 22" in result.err) == (1, True)

    survey.ingest(*light_curves[22:])
    assert "FPCA basis" not in run_cli("status").err
    assert list(survey.fpca_bases()["automatic"]) == [True] * 4
    assert len(set(survey.fpca_fits()["name"])) == 40


def test_two_loads_in_either_order_give_the_same_scores(create_survey, light_curves):
    survey = create_survey(light_curves[:32])
    survey.ingest(*light_curves[32:])
    assert fetch_basis_numbers(survey) == [2]
    expected_scores = fetch_rows(survey.backend, SCORES_QUERY)

    survey = create_survey(light_curves[32:])
    survey.ingest(*light_curves[:32])
    assert fetch_rows(survey.backend, SCORES_QUERY) == expected_scores


def test_a_few_types_give_the_same_scores_whether_they_come_first_or_last(
    create_survey, programme, light_curves, write
):
    types = write(
        "types.csv", "name,sn_type", *(f"{truth.name},Ia-02cx" for truth in programme.truths[:2])
    )
    first = fetch_rows(create_survey([types, *light_curves]).backend, SCORES_QUERY)
    survey = create_survey(light_curves)
    survey.ingest(types)
    assert fetch_rows(survey.backend, SCORES_QUERY) == first


def test_scheduled_jobs_train_a_basis_and_fit_the_models_on_it(create_survey, light_curves):
    survey = create_survey(light_curves[:32])
    survey.save_sample("distant", z_min=0.025, spectra=False)
    survey.schedule("distant", job="fpca-train", after=1)
    survey.ingest(light_curves[32])
    survey.ingest(light_curves[33])
    with survey.backend.begin() as conn:
        execute_schedules(conn, [1])
    (basis,) = fetch_basis_numbers(survey)
    assert basis > 1
    assert fetch_rows(survey.backend, "SELECT automatic FROM store.fpca_choice") == [(False,)]

    survey.schedule("distant", job="fpca-models", cron="0 0 1 1 *")
    for _ in range(2):
        with survey.backend.begin() as conn:
            execute_schedules(conn, [2])
    assert fetch_rows(survey.backend, "SELECT run_id, basis FROM survey.fpca_run") == [(1, basis)]
    input_names = {
        name for (name,) in fetch_rows(survey.backend, "SELECT name FROM survey.fpca_input")
    }
    assert input_names == set(survey.sample("distant")["name"])
    assert list(survey.schedules()["outcome"]) == [
        "FPCA run 1 is current.",
        f"Basis {basis} is current.",
    ]


def test_single_points_refit_their_own_light_curve_and_never_retrain(
    create_survey, light_curves, tmp_path
):
    survey = create_survey(light_curves[:32])
    derivations_query = "SELECT derivation_id FROM store.derivation WHERE stage = 'fpca'"
    for path in light_curves[:5]:
        before = set(fetch_rows(survey.backend, derivations_query))
        survey.ingest(write_extra_point(path, tmp_path))
        assert len(set(fetch_rows(survey.backend, derivations_query)) - before) == 1
    assert fetch_basis_numbers(survey) == [1]

    survey.ingest(*light_curves[32:34])
    assert fetch_basis_numbers(survey) == [2]


def test_supernovae_that_arrive_one_at_a_time_cause_a_retraining(create_survey, light_curves):
    survey = create_survey(light_curves[:32])
    survey.ingest(light_curves[32])
    assert fetch_basis_numbers(survey) == [1]
    survey.ingest(light_curves[33])
    assert fetch_basis_numbers(survey) == [2]


def test_a_run_of_the_models_reads_one_snapshot(create_survey, light_curves):
    survey = create_survey(light_curves[:32])
    with survey.backend.open_snapshot() as snapshot:
        snapshot.execute(text("SELECT FROM survey.supernova"))
        survey.ingest(*light_curves[32:])
        run_id = survey.backend.write(run_distance_models, snapshot, MODEL_CUTS)
    assert fetch_basis_numbers(survey) == [2]
    assert fetch_rows(
        survey.backend,
        "SELECT basis, max(name) FROM survey.fpca_run JOIN survey.fpca_input USING (run_id) "
        "WHERE run_id = :id GROUP BY basis",
        id=run_id,
    ) == [(1, light_curves[31].stem)]


def test_an_upgrade_keeps_the_automatic_basis(create_survey, light_curves, tmp_path):
    survey = create_survey(light_curves[:32])
    # With this point, a retraining would give a different basis.
    survey.ingest(write_extra_point(light_curves[0], tmp_path))
    with survey.backend.begin() as conn:
        conn.execute(text("UPDATE store.derivation SET fingerprint = ''"))
        conn.execute(text("UPDATE store.fpca_choice SET is_upgrading = true, n_trainable = 30"))
        enqueue_all_supernovae(conn)
    survey.wait()
    assert fetch_basis_numbers(survey) == [1]

    survey.ingest(*light_curves[32:34])
    assert fetch_basis_numbers(survey) == [2]


def test_a_selected_basis_is_not_retrained_and_an_older_one_can_be_reactivated(
    create_survey, light_curves, tmp_path
):
    survey = create_survey(light_curves[:32])
    first = fetch_rows(survey.backend, SCORES_QUERY)
    assert set(survey.fpca_train()["basis"]) == {1}

    imported = survey.fpca_import(write_tables(tmp_path / "templates"))
    assert all(imported["published"])
    assert fetch_basis_numbers(survey) == [2]
    survey.fpca_use(1)
    assert fetch_rows(survey.backend, SCORES_QUERY) == first

    survey.ingest(*light_curves[32:])
    assert fetch_basis_numbers(survey) == [1]
    assert len(set(survey.fpca_fits()["name"])) == 40
    with pytest.raises(ChandleryError, match="no basis 7"):
        survey.fpca_use(7)


def test_a_change_of_basis_is_atomic_even_for_a_worker_that_is_scoring(create_survey, light_curves):
    survey = create_survey(light_curves[:32])
    before = fetch_rows(survey.backend, SCORES_QUERY)
    survey.ingest(light_curves[32], wait=False)
    scoring_thread = threading.Thread(target=survey.wait)
    with survey.backend.begin() as conn:
        train_and_activate_basis(conn, BasisKind.VAGUE)
        # A worker that polls the queue may have scored the new light curve before the lock.
        visible_scores = fetch_rows(survey.backend, SCORES_QUERY)
        assert [row for row in visible_scores if row[0] != "sim0033"] == before
        scoring_thread.start()
        blocked_locks_query = text("SELECT count(*) FROM pg_locks WHERE NOT granted")
        while scoring_thread.is_alive() and not conn.scalar(blocked_locks_query):
            scoring_thread.join(0.01)
        assert fetch_rows(survey.backend, SCORES_QUERY) == visible_scores
    scoring_thread.join()
    assert fetch_basis_numbers(survey) == [2]
    assert len(set(survey.fpca_fits()["name"])) == 33


def test_published_templates_work_in_an_empty_survey_and_a_late_light_curve_gets_a_reason(
    create_survey, programme, light_curves, tmp_path, run_cli
):
    survey = create_survey([])
    assert run_cli("fpca", "import", write_tables(tmp_path / "templates")).code == 0
    header, *lines = light_curves[1].read_text().splitlines()
    mjd, peak = header.split(",").index("mjd"), programme.truths[1].params.t0
    late = tmp_path / "late.csv"
    late.write_text(
        "\n".join([header, *(line for line in lines if float(line.split(",")[mjd]) > peak + 5)])
    )
    survey.ingest(light_curves[0], late)

    assert set(survey.fpca_fits()["name"]) == {programme.truths[0].name}
    (reason,) = [row["reason"] for row in survey.problems() if row["stage"] == "fpca"]
    assert "No fit in B, V" in reason
    assert "no point before the peak" in reason


def test_a_forward_record_halts_and_resumes_with_the_basis_alone(create_survey, light_curves):
    survey = create_survey(light_curves)
    survey.compare("c+dm15", repeats=1)
    survey.fpca_train(kind=BasisKind.VAGUE)
    survey.wait()
    assert "FPCA basis" in survey.forward().meta["comments"][-1]
    survey.fpca_use(1)
    survey.wait()
    assert "FPCA basis" not in survey.forward().meta["comments"][-1]


def test_workers_and_this_process_derive_bit_identical_scores(
    create_survey, programme, light_curves, reset_survey
):
    local_scores = fetch_rows(create_survey(light_curves).backend, SCORES_QUERY)
    backend = reset_survey()
    ingest_paths(backend, [programme.model, programme.catalog, *light_curves], ReadOptions())
    backend.wait_for_workers()
    assert fetch_rows(backend, SCORES_QUERY) == local_scores
