from dataclasses import replace

import numpy as np
import pytest

from benchmarks.salt import simulate_curve
from chandlery_pipelines.errors import CannotDerive
from chandlery_pipelines.lightcurves.salt.first_points import estimate_peak
from chandlery_pipelines.lightcurves.salt.predict import SaltParameters, predict_rest_magnitude
from chandlery_pipelines.ranking.cosmology import compute_distance_modulus

PEAK_MJD, MW_EBV = 55000.0, 0.03


def build_standard_candle(model, z, x1=0.0, c=0.0, offset=0.0):
    params = SaltParameters(PEAK_MJD, 1.0, x1, c, z, MW_EBV)
    mb = compute_distance_modulus(np.array(z)) - 19.1 - 0.14 * x1 + 3.1 * c + offset
    return replace(params, x0=10 ** (-0.4 * (mb - predict_rest_magnitude(model, params, "B", 0.0))))


@pytest.mark.parametrize("has_redshift", [False, True])
def test_errors_cover_the_population(toy_salt, has_redshift):
    rng, pulls = np.random.default_rng(3), []
    for _ in range(60):
        z, phase = rng.uniform(0.02, 0.08), rng.normal(-5, 6)
        truth = build_standard_candle(toy_salt, z, *rng.normal(0, (1, 0.2, 0.2)))
        curve = simulate_curve(toy_salt, truth, [max(phase, -15)], rng)
        estimate = estimate_peak(toy_salt, curve, z if has_redshift else None, MW_EBV)
        pulls.append((estimate.params.t0 - PEAK_MJD) / estimate.t0_err)
    assert np.sqrt(np.mean(np.square(pulls))) == pytest.approx(1, abs=0.3)


def test_a_known_redshift_shows_that_a_faint_supernova_is_young(toy_salt):
    curve = simulate_curve(toy_salt, build_standard_candle(toy_salt, 0.04), [-14])
    estimate = estimate_peak(toy_salt, curve, 0.04, MW_EBV)
    assert abs(estimate.params.t0 - PEAK_MJD) < estimate.t0_err < 2.5
    assert estimate.z_err is None


def test_a_recent_non_detection_shows_that_a_supernova_is_young(toy_salt):
    curve = simulate_curve(toy_salt, build_standard_candle(toy_salt, 0.04), [-18, -13])
    curve = replace(curve, flux_err=np.full(6, 0.1 * curve.flux.max()))
    assert curve.detected.tolist() == [False, True] * 3
    estimate = estimate_peak(toy_salt, curve, None, MW_EBV)
    assert abs(estimate.params.t0 - PEAK_MJD) < estimate.t0_err < 2.5
    assert abs(estimate.params.z_helio - 0.04) < estimate.z_err


def test_one_point_gives_no_date(toy_salt):
    curve = simulate_curve(toy_salt, build_standard_candle(toy_salt, 0.04), [-8], letters="V")
    with pytest.raises(CannotDerive, match="needs 2 detections"):
        estimate_peak(toy_salt, curve, None, MW_EBV)
