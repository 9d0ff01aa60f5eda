"""Vetting of simulated spectra, with injected faults."""

from dataclasses import replace

import numpy as np
import pytest

from chandlery_pipelines.matching.correlation import Estimate
from chandlery_pipelines.matching.flattening import flatten_spectrum
from chandlery_pipelines.matching.templates import build_salt_templates
from chandlery_pipelines.matching.vetting import Expectation, find_faults, match_spectrum
from chandlery_pipelines.simulation.design import Design
from chandlery_pipelines.simulation.observe import simulate_supernovae
from chandlery_pipelines.spectra.prepare import prepare_spectrum
from tests.matching.faults import simulate_galaxy


@pytest.fixture(scope="module")
def supernovae():
    return list(simulate_supernovae(Design(100, spectra=3, points=0, planted=True)))


@pytest.fixture
def vet_first_spectra(supernovae, toy_salt):
    """Return the fault of each supernova's spectrum at maximum, after it is changed or redated."""

    def vet_spectra(change=lambda spectrum: spectrum, days=0, z_min=0):
        faults = []
        for supernova in supernovae:
            params = supernova.truth.params
            z, templates = params.z_helio, build_salt_templates(toy_salt, params.x1)
            first, *others = (prepare_spectrum(s, z, params.mw_ebv) for s in supernova.spectra)
            estimates = [
                match_spectrum(flatten_spectrum(spectrum), templates, z)
                for spectrum in (change(first), *others)
            ]
            phases = params.compute_phase([spectrum.mjd for spectrum in supernova.spectra])
            phases[0] += days
            faults += find_faults(estimates, phases, Expectation(z))[: z > z_min]
        return faults

    return vet_spectra


def count_fraction(faults, text=""):
    return np.mean([fault is not None and text in fault for fault in faults])


def build_estimate(z=0.0, phase=0.0, correlation=0.92):
    return Estimate(z, 0.004, phase, 3.0, correlation, 0.7, 1.6, np.ones(1))


def test_sound_spectra_are_not_suspect(vet_first_spectra):
    assert count_fraction(vet_first_spectra()) == 0


def test_galaxies_are_suspect(vet_first_spectra):
    rng = np.random.default_rng(0)

    def replace_with_galaxy(spectrum):
        flux = simulate_galaxy(spectrum.wave, rng)
        return replace(spectrum, flux=rng.normal(flux, flux / 15), flux_err=flux / 15)

    assert count_fraction(vet_first_spectra(replace_with_galaxy), "host galaxy") >= 0.95


def test_undeclared_rest_frame_spectra_are_suspect(vet_first_spectra):
    faults = vet_first_spectra(lambda s: replace(s, wave=s.wave / (1 + s.z)), z_min=0.02)
    assert count_fraction(faults, "--frame rest") >= 0.95


@pytest.mark.parametrize("days", [-30, -10, 10, 100])
def test_misdated_spectra_are_suspect(vet_first_spectra, days):
    assert count_fraction(vet_first_spectra(days=days), "its date") >= 0.8


def test_a_spectrum_shifted_from_its_neighbours_is_suspect_but_fast_ejecta_are_not():
    phases, expectation = np.array([-1.0, 0, 1, 2]), Expectation(0.01)
    estimates = [build_estimate(z=-0.014)] * 3
    assert not any(find_faults(estimates, phases[:3], expectation))
    *sound, shifted = find_faults([*estimates, build_estimate(z=0.002)], phases, expectation)
    assert not any(sound)
    assert "+4,797 km/s" in shifted


def test_an_observer_frame_spectrum_read_as_rest_frame_names_the_option():
    (fault,) = find_faults([build_estimate(z=0.025)], np.zeros(1), Expectation(0.022))
    assert "--frame observer" in fault


def test_an_uncertain_peak_widens_the_allowed_phases():
    estimates, phases = [build_estimate(phase=10)], np.zeros(1)
    assert "phase of +10 d" in find_faults(estimates, phases, Expectation(0.03))[0]
    assert find_faults(estimates, phases, Expectation(0.03, phase_err=5)) == [None]


@pytest.mark.parametrize("phase", [np.nan, 200])
def test_beyond_the_templates_only_a_certain_match_is_evidence(phase):
    estimates = [build_estimate(correlation=0.3), None, build_estimate(z=-0.03)]
    poor, short, shifted = find_faults(estimates, np.full(3, phase), Expectation(0.03))
    assert (poor, short) == (None, None)
    assert "rest frame" in shifted
