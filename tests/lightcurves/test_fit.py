from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.salt import simulate_curve
from chandlery_pipelines.errors import CannotDerive
from chandlery_pipelines.lightcurves.bands import load_bessell_band
from chandlery_pipelines.lightcurves.curve import (
    LightCurve,
    calibrate_photometry,
    concatenate_curves,
)
from chandlery_pipelines.lightcurves.rest_frame import compute_rest_photometry
from chandlery_pipelines.lightcurves.salt.fit import EXCESS_ERRORS, fit_salt
from chandlery_pipelines.lightcurves.salt.predict import SaltParameters, predict_rest_magnitude
from chandlery_pipelines.lightcurves.salt.quality import find_failed_cut
from chandlery_pipelines.records import Band, Photometry

TRUTH = SaltParameters(t0=55000.0, x0=0.005, x1=0.7, c=0.1, z_helio=0.03, mw_ebv=0.08)
PHASES = np.arange(-10, 41, 3)


@pytest.fixture(scope="module")
def simulate(toy_salt):
    return lambda phases=PHASES, truth=TRUTH, **options: simulate_curve(
        toy_salt, truth, phases, **options
    )


@pytest.fixture(scope="module")
def run_fit(toy_salt):
    return lambda curve, z=TRUTH.z_helio: fit_salt(toy_salt, curve, z, TRUTH.mw_ebv)


def make_points(band, mjd, flux, flux_err):
    columns = np.broadcast_arrays(*(np.atleast_1d(a).astype(float) for a in (mjd, flux, flux_err)))
    return LightCurve((band,), np.zeros(columns[0].size, np.int64), *columns)


@given(
    t0=st.floats(45000, 65000),
    ln_x0=st.floats(-12, 1),
    x1=st.floats(-2.5, 2),
    c=st.floats(-0.3, 1.5),
    z=st.floats(0, 0.1),
    first=st.floats(-14, 3),
)
def test_noiseless_points_recover_their_parameters(simulate, run_fit, t0, ln_x0, x1, c, z, first):
    truth = replace(TRUTH, t0=t0, x0=np.exp(ln_x0), x1=x1, c=c, z_helio=z)
    fitted = run_fit(simulate(np.arange(first, 40, 3), truth), z).params
    assert (fitted.t0, np.log(fitted.x0), fitted.x1, fitted.c) == pytest.approx(
        (t0, ln_x0, x1, c), abs=0.005
    )


def test_the_covariance_describes_the_scatter_of_repeated_fits(toy_salt, simulate, run_fit):
    rng = np.random.default_rng(2)
    mean, fits = replace(TRUTH, x1=0.0), []
    for _ in range(300):
        curve = simulate(truth=mean, rng=rng)
        # The toy model's own scatter at x1 = 0: 2.5% for each point, and 0.8% for each band.
        scatter = rng.normal(1, 0.025, curve.mjd.size) * rng.normal(1, 0.008, 3)[curve.band]
        fits.append(run_fit(replace(curve, flux=curve.flux * scatter)))
    truth = [predict_rest_magnitude(toy_salt, mean, "B", 0.0), mean.x1, mean.c]
    residuals = (
        np.array([[result.mb, result.params.x1, result.params.c] for result in fits]) - truth
    )
    # A fit with a reduced χ² under 1 adds only the constant excess to its noise.
    best_fit = min(fits, key=lambda result: result.chi2)
    noise_covariance = best_fit.covariance - np.diag(EXCESS_ERRORS[1:] ** 2)
    pulls = np.linalg.solve(np.linalg.cholesky(noise_covariance), residuals.T)
    assert pulls @ pulls.T / len(fits) == pytest.approx(np.eye(3), abs=0.25)
    assert np.mean([result.chi2 / result.ndof for result in fits]) == pytest.approx(1, abs=0.05)


def test_years_of_baseline_and_bright_outliers_do_not_move_the_peak(simulate, run_fit):
    curve, rng = simulate(), np.random.default_rng(3)
    peak = curve.flux.max()
    nights = np.r_[53000:54970:2, 55400:56000:2]
    baseline = make_points(
        load_bessell_band("V"), nights, rng.normal(0, peak / 100, nights.size), peak / 100
    )
    outliers = make_points(
        load_bessell_band("B"), [53500, 54800, 54801, 55900], 50 * peak, peak / 100
    )
    assert run_fit(concatenate_curves([curve, baseline, outliers])).mb == pytest.approx(
        run_fit(curve).mb, abs=1e-4
    )


@pytest.mark.parametrize(("offset", "passes"), [(0, True), (0.01, True), (-0.05, False)])
def test_forced_photometry_with_an_offset_baseline_does_not_pass(simulate, run_fit, offset, passes):
    curve, rng = simulate(), np.random.default_rng(4)
    peak, nights = curve.flux[curve.band == 1].max(), np.r_[54800:54970:3]
    baseline = make_points(
        load_bessell_band("V"), nights, rng.normal(0, peak / 100, nights.size), peak / 100
    )
    combined = concatenate_curves([curve, baseline])
    result = run_fit(replace(combined, flux=combined.flux + offset * peak * (combined.band == 1)))
    assert result.passes == passes
    assert passes or "bessellv is -6% of the peak's before the explosion" in result.failed_cut


@pytest.mark.parametrize("c", [1.6, 2.0, 2.4])
def test_a_very_red_supernova_is_not_taken_for_an_old_one(simulate, run_fit, c):
    result = run_fit(simulate(np.arange(-5, 17, 3), replace(TRUTH, c=c), letters="BV"))
    assert (result.params.t0, result.params.c) == pytest.approx((TRUTH.t0, c), abs=0.01)


def test_points_too_noisy_to_date_the_peak_fail_the_fit(simulate, run_fit):
    phases = (-3, 4, 12)
    precise, noisy = (
        run_fit(simulate(phases, letters="BV", error=error)) for error in (0.01, 0.25)
    )
    assert precise.passes
    assert noisy.t0_err > 2.5
    assert f"uncertain by {noisy.t0_err:.1f} d" in noisy.failed_cut


def test_a_point_that_is_in_range_only_when_fitted_is_excluded(simulate, run_fit):
    curve, early = simulate(), simulate([-15.02], letters="B")
    # Its excess light calls for an earlier peak, which would put it after -15 d.
    result = run_fit(concatenate_curves([curve, replace(early, flux=1.3 * early.flux)]))
    assert result.ndof == run_fit(curve).ndof


def test_negative_flux_is_fitted(simulate, run_fit):
    curve = simulate()
    error = curve.flux.max() / 10
    clean, with_negative_point = (
        run_fit(curve),
        run_fit(
            concatenate_curves(
                [curve, make_points(load_bessell_band("B"), 55041, -2 * error, error)]
            )
        ),
    )
    assert with_negative_point.ndof == clean.ndof + 1
    assert with_negative_point.chi2 > clean.chi2 + 4


def test_only_phases_from_minus_15_to_45_are_fitted(simulate, run_fit):
    assert run_fit(simulate([-18, *PHASES, 47])).ndof == 3 * PHASES.size - 4


def test_bands_outside_3900_to_7000_angstroms_are_dropped_by_name(simulate, run_fit):
    result = run_fit(simulate(letters="UBVRI"))
    assert result.bands == ("bessellb", "bessellv", "bessellr")
    assert result.dropped_bands == ("bessellux", "besselli")


@pytest.mark.parametrize("c", [0.0, 0.6])
def test_a_rising_supernova_gets_a_provisional_peak_date(simulate, run_fit, c):
    result = run_fit(simulate([-14, -12, -9, -6], replace(TRUTH, c=c)))
    assert result.provisional
    assert not result.passes
    assert abs(result.params.t0 - TRUTH.t0) < result.t0_err < 2


def test_one_band_dates_the_peak_but_never_passes(simulate, run_fit):
    result = run_fit(simulate(letters="V"))
    assert "one band" in result.failed_cut
    assert result.params.t0 == pytest.approx(TRUTH.t0, abs=0.1)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"error": 0.5}, "under S/N 3"),
        ({"phases": [0]}, "two nights"),
        ({"letters": "I"}, r"no band \(besselli\)"),
        ({"phases": [40, 43, 46, 49]}, "after the peak, .* or are not those of a normal Type Ia"),
    ],
)
def test_insufficient_photometry_raises_with_the_reason(simulate, run_fit, options, reason):
    with pytest.raises(CannotDerive, match=reason):
        run_fit(simulate(**options))


@given(st.integers(0, 10**6), st.integers(1, 40), st.floats(-30, 30), st.floats(0, 4))
def test_noise_gives_finite_numbers_or_a_reason(run_fit, seed, count, log_scale, log_span):
    rng = np.random.default_rng(seed)
    flux = rng.standard_cauchy(count) * 10**log_scale
    mjd, band = 55000 + rng.uniform(0, 10**log_span, count), rng.integers(0, 2, count)
    flux_err = np.abs(flux) * 10 ** rng.uniform(-6, 0, count)
    with suppress(CannotDerive):
        result = run_fit(
            LightCurve((load_bessell_band("B"), load_bessell_band("V")), band, mjd, flux, flux_err)
        )
        assert np.isfinite([result.mb, result.chi2, result.t0_err, result.params.t0]).all()
        assert np.linalg.eigvalsh(result.covariance).min() > 0


WELL_SAMPLED = [-5, 0, 5, 15, 50]


@pytest.mark.parametrize(
    ("phases", "x1", "reason"),
    [
        ({4400: WELL_SAMPLED, 5500: WELL_SAMPLED}, 0, None),
        ({4770: WELL_SAMPLED, 6230: WELL_SAMPLED}, -3, None),
        ({5380: [0], 5410: [15], 6230: WELL_SAMPLED}, 2, None),
        ({4400: WELL_SAMPLED, 4770: WELL_SAMPLED}, 0, "700 Å apart"),
        ({4400: [6, 8, 12, 15, 20], 5500: WELL_SAMPLED}, 0, "before +5 d"),
        ({4400: [-9, -5, 0, 5, 9, 70], 5500: WELL_SAMPLED}, 0, "from +10 to +60 d"),
        ({4400: [-1, 6, 29], 5500: [-1, 29]}, 0, None),
        ({4400: [0, 15, 61], 5500: [-16, 0, 15]}, 0, "under 5 points"),
        ({4400: WELL_SAMPLED, 5500: WELL_SAMPLED}, 2.1, "x1 of 2.10"),
    ],
)
def test_quality_cuts_follow_blondin_et_al(phases, x1, reason):
    wave, phase = np.array(
        [(w, p) for w, band_phases in phases.items() for p in band_phases], float
    ).T
    failed_cut = find_failed_cut(wave, phase, x1)
    assert reason in failed_cut if reason else failed_cut is None


def test_passing_fits_are_preferred_by_the_error_of_mb(simulate, run_fit):
    precise, noisy = run_fit(simulate()), run_fit(simulate(error=0.1))
    high_chi2, late = (
        replace(precise, chi2=5.0 * precise.ndof),
        run_fit(simulate(PHASES[6:], error=0.001)),
    )
    assert high_chi2.failed_cut is None
    assert precise.preference < noisy.preference < high_chi2.preference < late.preference


def test_calibration_converts_to_ab_and_reports_unused_bands():
    clear = Band(
        "clear", load_bessell_band("R").wave, load_bessell_band("R").throughput, None, {"ab": 0.0}
    )
    rows = [
        ("I", "vega", 1.0, False),
        ("I", "", 1.0, False),
        ("I", "ab", 1.0, False),
        ("I", "ab", np.nan, True),
        ("I", "ab", 0.0, False),
        ("clear", "", 1.0, False),
        ("B", "bd17", 1.0, False),
        ("Q", "ab", 1.0, False),
    ]
    band, system, error, is_limit = map(np.array, zip(*rows, strict=True))
    photometry = Photometry(
        "a", "b", np.arange(8.0), band, np.full(8, 100.0), error, system, is_limit
    )
    result = calibrate_photometry(
        photometry, {"I": load_bessell_band("I"), "B": load_bessell_band("B"), "clear": clear}
    )
    assert -2.5 * np.log10(result.curve.flux / 100) == pytest.approx([0.441, 0.441, 0], abs=1e-3)
    assert result.unused_bands.keys() == {"clear", "B", "Q"}
    assert "no magnitude system" in result.unused_bands["clear"]


def test_rest_frame_magnitudes_correct_redshift_and_dust_and_preserve_residuals(toy_salt, simulate):
    truth = replace(TRUTH, z_helio=0.06, mw_ebv=0.4)
    curve = simulate(truth=truth, letters="UBVRI")
    rest = compute_rest_photometry(toy_salt, truth, replace(curve, flux=curve.flux * 10**-0.04))
    assert set(rest.band) == set("BVRI")
    for letter in "BVRI":
        expected = predict_rest_magnitude(toy_salt, truth, letter, PHASES) + 0.1
        assert rest.mag[rest.band == letter] == pytest.approx(expected, abs=1e-6)


def test_a_rest_band_with_no_observed_band_near_it_stays_empty(toy_salt, simulate):
    truth = replace(TRUTH, z_helio=0.22)
    rest = compute_rest_photometry(toy_salt, truth, simulate(truth=truth, letters="BVR"))
    assert set(zip(rest.observed_band, rest.band, strict=True)) == {
        ("bessellv", "B"),
        ("bessellr", "V"),
    }


def test_a_farther_band_fills_in_only_the_nights_that_the_nearer_lacks(toy_salt, simulate):
    g = replace(load_bessell_band("B"), name="g", wave=load_bessell_band("B").wave + 350)
    curve = concatenate_curves(
        [simulate([0, 5], letters="B"), replace(simulate([5, 9], letters="B"), bands=(g,))]
    )
    rest = compute_rest_photometry(toy_salt, TRUTH, curve)
    assert rest.observed_band.tolist() == ["bessellb", "bessellb", "g"]
