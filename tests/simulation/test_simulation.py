from dataclasses import replace

import numpy as np
import pytest
import sncosmo
from astropy.cosmology import FlatLambdaCDM

from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.lightcurves.bands import load_bessell_band
from chandlery_pipelines.lightcurves.salt.model import build_sncosmo_source
from chandlery_pipelines.lightcurves.salt.predict import (
    SaltParameters,
    compute_decline_rate,
    predict_rest_magnitude,
)
from chandlery_pipelines.simulation.design import FEATURE_WAVE, Design
from chandlery_pipelines.simulation.model import build_toy_model
from chandlery_pipelines.simulation.observe import simulate_supernovae
from chandlery_pipelines.spectra.grid import find_bin
from chandlery_pipelines.spectra.prepare import prepare_spectrum
from chandlery_pipelines.spectra.summary import summarise_spectrum

TYPICAL_PARAMETERS = SaltParameters(t0=0, x0=1, x1=0, c=0, z_helio=0, mw_ebv=0)


def summarize_first_spectrum(supernova, model):
    params, spectrum = supernova.truth.params, supernova.spectra[0]
    return summarise_spectrum(
        prepare_spectrum(spectrum, params.z_helio, params.mw_ebv), spectrum.mjd, (model, params)
    )


def test_toy_model_behaves_like_a_type_ia(toy_salt):
    phases = np.arange(-5, 5, 0.1)
    b = predict_rest_magnitude(toy_salt, TYPICAL_PARAMETERS, "B", phases)
    assert phases[b.argmin()] == pytest.approx(0, abs=0.6)
    assert b.min() == pytest.approx(10.5, abs=0.01)
    # Guy et al. (2007): Δm15 = 1.09 - 0.161 x1 + ...
    for x1 in (-1, 0, 1):
        decline = compute_decline_rate(toy_salt, replace(TYPICAL_PARAMETERS, x1=x1))
        assert decline == pytest.approx(1.09 - 0.161 * x1, abs=0.1)


def test_light_curves_scatter_about_what_sncosmo_predicts():
    model = sncosmo.Model(
        build_sncosmo_source(build_toy_model()), [sncosmo.F99Dust()], ["mw"], ["obs"]
    )
    pulls = []
    for supernova in simulate_supernovae(Design(supernovae=10, spectra=0)):
        params, curve = supernova.truth.params, supernova.photometry
        model.set(
            z=params.z_helio,
            t0=params.t0,
            x0=params.x0,
            x1=params.x1,
            c=params.c,
            mwebv=params.mw_ebv,
        )
        b = (curve.band == "bessellb") & (curve.mjd > params.t0)
        zero_point = 27.5 + load_bessell_band("B").ab_offsets["vega"]
        expected = model.bandflux("bessellb", curve.mjd[b], zp=zero_point, zpsys="ab")
        pulls.extend((curve.flux[b] - expected) / curve.flux_err[b])
    assert np.mean(pulls) == pytest.approx(0, abs=0.25)
    assert np.std(pulls) == pytest.approx(1, abs=0.2)


def test_supernovae_lie_on_the_hubble_line(programme):
    cosmology = FlatLambdaCDM(H0=70, Om0=0.27)
    residuals = [
        truth.mb + 19.3 + 0.14 * truth.params.x1 - 3 * truth.params.c - truth.luminosity_offset
        for truth in programme.truths
    ] - cosmology.distmod([truth.z_cmb for truth in programme.truths]).value
    assert np.sqrt(np.mean(residuals**2)) < 0.08  # what 300 km/s does at these redshifts


@pytest.mark.parametrize("planted", [True, False])
def test_spectra_track_luminosity_only_where_the_feature_is_planted(toy_salt, planted):
    supernovae = list(
        simulate_supernovae(Design(supernovae=60, spectra=1, points=0, planted=planted))
    )
    summaries = [summarize_first_spectrum(supernova, toy_salt) for supernova in supernovae]
    feature_bin, continuum_bin = find_bin(FEATURE_WAVE), find_bin(FEATURE_WAVE + 150)
    ratios = [s.bins.corrected[feature_bin] / s.bins.corrected[continuum_bin] for s in summaries]
    pearson = np.corrcoef(ratios, [s.truth.luminosity_offset for s in supernovae])[0, 1]
    assert pearson < -0.95 if planted else abs(pearson) < 0.3
    assert np.median([s.delta_bv for s in summaries]) == pytest.approx(0, abs=0.015)


def test_larger_programme_extends_a_smaller_one():
    (small,), (large, _) = (
        simulate_supernovae(Design(1, spectra=1)),
        simulate_supernovae(Design(2, spectra=2)),
    )
    assert small.truth == large.truth
    assert np.array_equal(small.photometry.flux, large.photometry.flux)
    assert np.array_equal(small.spectra[0].flux, large.spectra[0].flux)
    assert next(simulate_supernovae(Design(1, seed=1))).truth != small.truth


def test_nothing_is_observed_after_the_last_night():
    (supernova,) = simulate_supernovae(Design(1, last_peak=60_000, days=0, until=59_996))
    assert 0 < len(supernova.photometry.mjd) < 80
    assert max([*supernova.photometry.mjd, *(s.mjd for s in supernova.spectra)]) <= 59_996


def test_empty_design_is_refused():
    with pytest.raises(ChandleryError, match="supernovae must be at least 1"):
        Design(supernovae=0)
