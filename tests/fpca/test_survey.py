"""The results of a simulated survey that has a basis. No test here changes its inputs."""

import csv
import io

import numpy as np
import pytest
from sqlalchemy import text

from chandlery.access import users
from chandlery.api.survey import Survey
from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.simulation.design import Design
from chandlery_pipelines.simulation.files import write_programme
from tests.fixtures.survey import fetch_rows


@pytest.fixture(scope="module")
def programme(tmp_path_factory):
    return write_programme(tmp_path_factory.mktemp("fpca"), Design(40, spectra=1))


@pytest.fixture(scope="module")
def survey(new_survey, programme, tmp_path_factory):
    """The last five supernovae have no spectrum. Of the rest, the extremes have a class."""
    classes = tmp_path_factory.mktemp("literature") / "classes.csv"
    by_stretch = [
        truth.name for truth in sorted(programme.truths[:35], key=lambda truth: truth.params.x1)
    ]
    labels = [f"{name},CL" for name in by_stretch[:12]] + [
        f"{name},SS" for name in by_stretch[-12:]
    ]
    classes.write_text("\n".join(["name,branch", *labels]))
    survey = new_survey()
    spectra = sorted(programme.spectra.iterdir())[:35]
    survey.ingest(programme.model, programme.catalog, programme.photometry, classes, *spectra)
    return survey


@pytest.fixture
def run_fpca_command(survey, run_cli):
    def run_command(*arguments):
        result = run_cli("fpca", *arguments, "--format", "csv")
        assert result.code == 0, result.err
        return list(csv.DictReader(io.StringIO(result.out)))

    return run_command


def test_peaks_and_decline_rates_agree_with_the_simulated_truth(survey, programme):
    fits = survey.fpca_fits()
    b = fits[fits["band"] == "B"]
    assert list(b["name"]) == [truth.name for truth in programme.truths]
    assert b["m_peak"].unit == "mag"
    assert np.std(b["m_peak"] - [truth.mb for truth in programme.truths]) < 0.03
    assert np.corrcoef(b["dm15"], [truth.params.x1 for truth in programme.truths])[0, 1] < -0.9


def test_published_errors_add_the_scatter_between_instruments_to_the_noise(survey):
    fits = survey.sql("SELECT * FROM survey.fpca_fit JOIN survey.cmagic USING (name) LIMIT 8")
    excess = {"t_peak": 0.3, "m_peak": 0.028, "color": 0.027, "slope": 0.04, "b_bv": 0.03}
    for name, error in excess.items():
        assert np.allclose(fits[f"{name}_err"], np.hypot(fits[f"{name}_noise_err"], error))
    errors = list(fits[0]["t_peak_err", "m_peak_err", *(f"score{k}_err" for k in range(1, 5))])
    assert np.sqrt(np.reshape(fits["covariance"][0], (6, 6)).diagonal()) == pytest.approx(errors)


def test_the_views_for_plots_pass_through_the_points(survey):
    ((median_pull,),) = fetch_rows(
        survey.backend,
        """
        SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY abs(curve.mag - point.mag) / mag_err)
        FROM survey.fpca_curve AS curve JOIN survey.rest_photometry AS point USING (name, band)
        WHERE name = 'sim0001' AND abs(curve.mjd - point.mjd) < 0.27
        """,
    )
    ((mean_residual, line_count),) = fetch_rows(
        survey.backend,
        """
        SELECT avg(b - b_bv - slope * (b_v - 0.6)), count(DISTINCT name)
        FROM survey.cmagic JOIN survey.cmagic_point USING (name)
        WHERE phase BETWEEN 3 AND 25 AND slope IS NOT NULL
        """,
    )
    assert median_pull < 1.2
    assert line_count > 20
    assert mean_residual == pytest.approx(0, abs=0.02)


def test_the_models_are_stored_once_and_read_back_with_their_residuals(survey, run_fpca_command):
    first = run_fpca_command("models", "--color-cut", "0.4", "--color-cut", "-1")
    assert [row["model"] for row in first] == ["M1", "M2", "S1", "S2", "M3", "M4", "S3", "S4"]
    run_id = int(first[0]["run_id"])
    assert set(survey.fpca_models(color_cuts=[-1, 0.4])["run_id"]) == {run_id}
    assert run_fpca_command("models", "--run", run_id) == first

    ((wrms, n),) = fetch_rows(
        survey.backend,
        """
        SELECT sqrt(sum((residual / residual_err) ^ 2) / sum(residual_err ^ -2)), count(*)
        FROM survey.fpca_residual JOIN survey.fpca_input USING (run_id, name)
        WHERE run_id = :run AND model = 'M1'
        """,
        run=run_id,
    )
    assert (float(first[0]["wrms"]), int(first[0]["n"])) == (pytest.approx(wrms), n)
    assert 0.1 < wrms < 0.25  # The simulation's intrinsic scatter is 0.14.
    delta_query = "SELECT DISTINCT model FROM survey.fpca_delta ORDER BY 1"
    assert fetch_rows(survey.backend, delta_query) == [("M2",), ("M4",)]


def test_a_run_stored_by_revision_0001_is_reused(survey):
    (run_id,) = set(survey.fpca_models(color_cuts=[5])["run_id"].tolist())
    with survey.backend.begin() as conn:
        # That revision hashed class and field names, so its fingerprints match no current one.
        statement = (
            "UPDATE store.fpca_run SET fingerprint = '0' WHERE run_id = :id RETURNING inputs"
        )
        inputs = conn.scalar(text(statement), {"id": run_id})
    assert set(inputs["sim0001"]) == {
        *("name", "z_cmb", "z_err", "m_peak", "m_peak_err", "color"),
        *("dm15", "scores", "salt_dm15", "x1", "slope", "b_bv"),
    }
    assert set(survey.fpca_models(color_cuts=[5])["run_id"]) == {run_id}


def test_the_models_obey_the_cuts_of_the_sample(survey):
    full_sample = survey.fpca_models(color_cuts=[9])
    reduced_sample = survey.fpca_models(color_cuts=[9], exclude=["sim0001", "sim0002"])
    assert reduced_sample["n"][0] == full_sample["n"][0] - 2
    with pytest.raises(ChandleryError, match="need 12 supernovae"):
        survey.fpca_models(z_min=0.5)


def test_sixteen_scores_are_correlated_with_fourteen_indicators(survey, run_fpca_command):
    assert len(run_fpca_command("correlations")) == 14 * 16
    direct, inverse = (survey.fpca_correlations(name) for name in ("pew_si6355", "1/pew_si6355"))
    assert set(direct["n"]) == {35}
    assert np.allclose(direct["rho"], -inverse["rho"])
    assert np.allclose(direct["p_corrected"], np.minimum(16 * direct["p_value"], 1))


def test_mean_curves_peak_at_phase_zero_for_each_band_and_level(run_fpca_command):
    peaks = [row for row in run_fpca_command("curves", "pew_si6355") if float(row["phase"]) == 0]
    assert [float(row["mag"]) for row in peaks] == pytest.approx([0] * 16, abs=1e-9)


def test_classes_are_predicted_for_supernovae_that_have_none(survey, programme, run_fpca_command):
    plain, sparse = run_fpca_command("classes", "branch", "--published")
    assert float(sparse["accuracy"]) > float(sparse["majority_rate"]) + 0.3
    assert (len(plain["scores"].split()), len(sparse["scores"].split())) == (16, 2)

    predictions = survey.fpca_classes("branch", predict=True, published=True, bands="bv")
    unknown = predictions[(predictions["method"] == "sparse") & predictions["known"].mask]
    assert len(unknown) == 40 - 24
    x1 = {truth.name: truth.params.x1 for truth in programme.truths}
    slow, fast = (
        [x1[n] for n in unknown["name"][unknown["predicted"] == label]] for label in ("SS", "CL")
    )
    assert np.mean(slow) > np.mean(fast) + 0.3


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["curves", "pew_nothing"], "no indicator 'pew_nothing'"),
        (["curves", "pew_si6355", "--level", "9000"], "levels must be within"),
        (["classes", "--bands", "U"], "no band 'U'"),
        (["models", "--run", "999"], "no run 999"),
        (["models", "--color-cut", "nan"], "finite"),
        (["import", "no-such-directory"], "bandSpecific_B.txt"),
    ],
)
def test_an_impossible_request_gets_a_reason(survey, run_cli, arguments, reason):
    result = run_cli("fpca", *arguments)
    assert result.code == 1
    assert reason in result.err


def test_a_collaborator_can_run_the_analyses(survey):
    with Survey(users.add_user(survey.backend, "reader").connection_string) as collaborator_survey:
        assert (
            len(collaborator_survey.fpca_fits("sim0001"))
            == len(collaborator_survey.fpca_bases())
            == 4
        )
        assert len(collaborator_survey.fpca_correlations("r_ca")) == 16
        assert len(collaborator_survey.fpca_classes("branch", published=True)) == 2
