import numpy as np
import pytest

from chandlery import Survey
from chandlery_pipelines.lines.indicators import BUILT_IN, load_indicators
from tests.lines.synthetic import evaluate_model, measure_indicators, simulate_spectrum


def test_a_registered_function_is_measured_with_errors_that_match_its_scatter(install_plugin):
    install_plugin(color="compute_color_ratio")
    rng = np.random.default_rng(0)
    trials = [
        measure_indicators(simulate_spectrum(evaluate_model(), 20, rng))["color"] for _ in range(60)
    ]
    measured, total_err, noise_err = np.array([trial[:3] for trial in trials]).T
    assert measured.mean() == pytest.approx(
        evaluate_model(4500.0) / evaluate_model(6500.0), rel=0.005
    )
    assert noise_err.mean() == pytest.approx(measured.std(), rel=0.25)
    assert total_err.min() > 0.1 * measured.mean()  # the tilt of dust and calibration
    assert load_indicators()["color"].description == "Flux at 4500 Å over that at 6500 Å."


def test_a_failing_plugin_does_not_affect_other_indicators(install_plugin):
    install_plugin(
        infrared="get_infrared_flux",
        carbon="raise_cannot_derive",
        faulty="divide_by_zero",
        typo="absent",
    )
    results = measure_indicators(simulate_spectrum(evaluate_model(), 20))
    assert "no number" in results["infrared"].reason
    assert results["carbon"].reason == "no carbon here"
    assert "ZeroDivisionError" in results["faulty"].reason
    assert "cannot be loaded" in results["typo"].reason
    assert results["pew_si6355"].measured > 0


def test_a_reserved_or_invalid_name_is_ignored_with_a_warning(install_plugin, caplog):
    install_plugin(
        pew_si6355="divide_by_zero",
        dm15="divide_by_zero",
        si6355="divide_by_zero",
        R_1="divide_by_zero",
    )
    assert load_indicators() == BUILT_IN
    assert len(caplog.records) == 4


def test_a_registered_indicator_is_stored_and_ranked(install_plugin, new_home, programme):
    install_plugin(color="compute_color_ratio")
    with Survey(home=new_home(workers=1).home) as survey:
        survey.add_model(programme.model)
        survey.ingest(programme.data)
        stored = survey.indicators(indicator="color")
        ranking = survey.rank("x1+S", repeats=1, nested=False, top=100)
    assert len(set(stored["name"])) == len(programme.truths)
    assert abs(stored["phase"]).max() <= 5
    # It is a proxy for the light-curve color, which no built-in line shape is.
    (row,) = ranking[ranking["model"] == "x1+color"]
    assert row["rank"] <= 5
