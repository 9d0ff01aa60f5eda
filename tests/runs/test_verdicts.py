"""The predictor spectrum beside the ratio families, their verdict, its power, and distances."""

import json

import numpy as np
import pytest

from chandlery.api.survey import Survey
from chandlery.ranking.runs.lookup import load_frozen_sample
from chandlery_pipelines.ranking.whole_spectrum.features import SpectrumFeatures
from chandlery_pipelines.simulation.design import Design
from chandlery_pipelines.simulation.files import write_programme
from tests.fixtures.servers import wait_until
from tests.fixtures.survey import fetch_rows

SPECTRUM = "x1+c+spectrum"
FAMILIES = ["x1+c+Rc", SPECTRUM]
RATIO_CUTS = {"wave_min": 6400, "wave_max": 7060, "window": 1.2}
SCORING_OPTIONS = {"repeats": 2, "permutations": 1}
OPTIONS = RATIO_CUTS | SCORING_OPTIONS


@pytest.fixture(scope="module")
def programme(tmp_path_factory):
    return write_programme(tmp_path_factory.mktemp("verdicts"), Design(36, spectra=2))


@pytest.fixture(scope="module")
def survey(reset_survey, programme):
    """The last two supernovae have no spectra yet."""
    reset_survey()
    with Survey() as survey:
        spectra = sorted(programme.spectra.iterdir())[:-4]
        survey.ingest(programme.model, programme.catalog, programme.photometry, *spectra)
        yield survey


@pytest.fixture(scope="module")
def ranking(survey):
    return survey.rank(FAMILIES, **OPTIONS)


def test_spectrum_has_a_larger_sample_and_a_joint_verdict_with_the_latest_run(survey, ranking):
    (run_id,), companion_id = ranking.meta["run_ids"], ranking.meta["companion_id"]
    assert list(ranking["family"][-3:]) == ["x1+c+Rc", SPECTRUM, "x1+c"]
    assert ranking["n"][-2] > ranking["n"][-1]
    assert ranking["nested_wrms"][-2] == pytest.approx(ranking["wrms"][-2])
    statement = (
        "SELECT run_id, joint_verdict, threshold, attempts FROM survey.cv_run ORDER BY run_id"
    )
    shared = ranking.meta["comments"][-1], pytest.approx(1.96, abs=1e-3), 1
    assert fetch_rows(survey.backend, statement) == [(companion_id, *shared), (run_id, *shared)]
    assert list(survey.run()["wrms"]) == list(ranking["wrms"])
    verification = survey.verify_run()
    assert (all(verification["same"]), set(verification["run_id"])) == (
        True,
        {run_id, companion_id},
    )


def test_each_run_of_a_pair_has_the_verdict_of_its_own_families(survey, ranking):
    (run_id,), companion_id = ranking.meta["run_ids"], ranking.meta["companion_id"]
    runs = {run["run_id"]: run for run in survey.runs()}
    ratios = survey.run(run_id, family="x1+c+Rc")
    expected_sigma = -ratios["nested_delta"][0] / ratios["nested_delta_err"][0]
    assert runs[run_id]["sigma"] == pytest.approx(expected_sigma)
    assert runs[run_id]["sigma"] != pytest.approx(runs[companion_id]["sigma"])
    for id_, family in zip((run_id, companion_id), FAMILIES, strict=True):
        assert runs[id_]["best_family"] == family
        assert runs[id_]["gain"] == (runs[id_]["sigma"] >= 1.96)
        verdict = survey.run(run_id, family=family).meta["comments"][-1]
        assert verdict.startswith(f"For {family} alone: ")
        assert f"{runs[id_]['n']} supernovae its σ_pred" in verdict


def test_only_an_analysis_that_differs_counts_as_another_attempt(survey, ranking):
    for options in {"workers": True}, {"store": False}:
        repeated = survey.rank(FAMILIES, **OPTIONS, **options)
        assert repeated.meta["comments"][-1] == ranking.meta["comments"][-1]
        assert list(repeated["wrms"]) == list(ranking["wrms"])
    survey.rank("R", ages=[0, 0.5], **OPTIONS)
    survey.compare("R_6630_6500", **OPTIONS)
    table = survey.rank(FAMILIES, exclude="sim0001", **OPTIONS)
    assert "3 stored runs, counting this one" in table.meta["comments"][-1]
    statement = "SELECT p_value, adjusted_p_value FROM survey.cv_run ORDER BY run_id DESC LIMIT 1"
    [(p_value, adjusted_p_value)] = fetch_rows(survey.backend, statement)
    assert adjusted_p_value == pytest.approx(min(1, 3 * p_value))


def test_sql_has_the_features_weights_and_corrections(survey, ranking):
    companion_id = ranking.meta["companion_id"]
    sample = survey.backend.read(load_frozen_sample, companion_id)
    features = SpectrumFeatures.from_sample(sample)
    rows = survey.sql(f"SELECT * FROM spectrum_feature WHERE name = '{sample.names[0]}'")
    mean_shape = np.average([list(row) for row in rows["features"]], 0, np.array(rows["weight"]))
    assert mean_shape == pytest.approx(features.mean_shapes[0], abs=1e-9)
    weights = survey.sql(f"SELECT * FROM spectrum_weight WHERE run_id = {companion_id}")
    assert (len(weights), weights["wavelength"][0]) == (93, 3800)
    expected = features.compute_remainders(features.fit_trend(features.present)) @ np.array(
        weights["weight"]
    )
    stored = survey.sql(
        f"SELECT correction FROM run_residual WHERE run_id = {companion_id} "
        f"AND family = '{SPECTRUM}' ORDER BY name"
    )
    assert np.array(stored["correction"]) == pytest.approx(expected)
    distances = survey.distances(ranking.meta["run_ids"][0], SPECTRUM)
    assert np.array(distances["correction"]) == pytest.approx(expected)
    figure = survey.plot("weights", run=ranking.meta["run_ids"][0])
    assert figure.data[-1].y == pytest.approx(np.array(weights["weight"]))


def test_a_winners_distances_have_the_nested_scatter_even_if_the_run_had_none(survey, ranking):
    (run_id,) = ranking.meta["run_ids"]
    distances = survey.distances(run_id, "x1+c+Rc")
    residuals = survey.residuals(run_id, "x1+c+Rc")
    expected = np.array(residuals["mu_z"] + residuals["nested_residual"])
    assert np.array(distances["mu_held_out"]) == pytest.approx(expected)
    assert np.mean(distances["pull"] ** 2) == pytest.approx(1, abs=0.3)
    (unnested_id,) = survey.rank("x1+c+Rc", nested=False, **OPTIONS).meta["run_ids"]
    statement = "SELECT gain FROM survey.cv_run WHERE run_id = :id"
    assert fetch_rows(survey.backend, statement, id=unnested_id) == [(None,)]
    by_name = survey.distances(unnested_id, ranking["model"][0])
    assert np.array(by_name["mu_err"]) == pytest.approx(np.array(distances["mu_err"]))


def test_distances_come_with_their_inputs_and_covariance(survey, ranking, run_cli, tmp_path):
    (run_id,) = ranking.meta["run_ids"]
    table = survey.distances(run_id, covariance=True, spectra=False)
    sample = survey.sample(spectra=False)
    for name in "name", "instrument", "mb", "x1", "c":
        assert list(table[name]) == list(sample[name])
    assert table["ra"].unit == "deg"
    assert (table["mu_held_out"] != table["mu"]).tolist() == list(table["in_run"])
    path = tmp_path / "mu.cov"
    assert run_cli("distances", run_id, "--no-spectra", "--covariance", path).code == 0
    size, *elements = np.loadtxt(path)
    assert np.reshape(elements, (int(size), -1)) == pytest.approx(table.meta["covariance"])
    assert np.linalg.eigvalsh(table.meta["covariance"]).min() > 0


def test_power_prints_rates_and_writes_its_figure(survey, run_cli, tmp_path):
    path = tmp_path / "power.json"
    options = ("--gain", "0,0.6", "--size", "200", "--trials", 3, "--repeats", 1, "--plot", path)
    result = run_cli("power", "--family", SPECTRUM, *options, "--format", "json")
    rows = [(row["n"], row["gain"], row["detection_rate"]) for row in json.loads(result.out)]
    assert rows == [(200, 0, 0), (200, 0.6, 1)]
    assert [trace["y"] for trace in json.loads(path.read_text())["data"]] == [[0], [1]]


@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        (["power", "--gain", "30%"], 2, "comma-separated fractions"),
        (["power", "--plot", "power.txt"], 2, "must end in"),
        (["power", "--family", f"R,{SPECTRUM}"], 1, "give it to power alone"),
        (["rank", "--family", SPECTRUM, "--ages", "0,5"], 1, "without ages"),
        (["rank", "--max-delta-bv", 1e-9], 1, f"`--family {SPECTRUM}` alone can use"),
        (["correlate", "spectrum"], 1, "no value until it is trained"),
        (["distances", "--covariance", "mu.fits"], 2, "must end in"),
        (["distances", "RUN", "--model", SPECTRUM, "--window", 20], 1, "up to 10 d"),
    ],
)
def test_invalid_input_is_rejected_with_its_cause(ranking, run_cli, arguments, code, cause):
    (run_id,) = ranking.meta["run_ids"]
    result = run_cli(*(run_id if argument == "RUN" else argument for argument in arguments))
    assert (result.code, result.out) == (code, "")
    assert cause in result.err


def test_new_spectra_reach_the_forward_record_and_a_schedule(survey, programme, ranking):
    survey.save_sample("red", **RATIO_CUTS)
    survey.schedule("red", after=1, families=FAMILIES, **SCORING_OPTIONS)
    survey.ingest(*sorted(programme.spectra.iterdir())[-4:])
    record = survey.forward(ranking.meta["run_ids"][0])
    assert list(record["family"]) == [*FAMILIES, "x1+c"]
    assert record["n"][1] == 2
    statement = "SELECT models, n FROM survey.cv_run WHERE scheduled ORDER BY run_id"
    companion, main = wait_until(lambda: fetch_rows(survey.backend, statement))
    assert (companion, main[0]) == (([SPECTRUM], ranking["n"][-2] + 2), ["x1+c+Rc"])
