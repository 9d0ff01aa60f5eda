"""Preparing and binning spectra, beside specutils' flux-conserving resampler."""

import astropy.units as u
import numpy as np
import specutils
from astropy.nddata import StdDevUncertainty
from specutils.manipulation import FluxConservingResampler

from benchmarks.harness import measure_best_time, report_duration, report_speedup
from chandlery_pipelines.lightcurves.salt.model import load_model
from chandlery_pipelines.simulation.design import Design
from chandlery_pipelines.simulation.model import build_toy_model
from chandlery_pipelines.simulation.observe import simulate_supernovae
from chandlery_pipelines.spectra.binning import bin_spectrum
from chandlery_pipelines.spectra.grid import CENTRES
from chandlery_pipelines.spectra.prepare import prepare_spectrum
from chandlery_pipelines.spectra.spikes import mask_artifacts
from chandlery_pipelines.spectra.summary import summarise_spectrum


def resample_with_specutils(rest):
    spectrum = specutils.Spectrum(
        spectral_axis=rest.wave * u.AA,
        flux=rest.flux * u.Unit("erg / (s cm2 AA)"),
        uncertainty=StdDevUncertainty(rest.flux_err),
    )
    return FluxConservingResampler()(spectrum, CENTRES * u.AA).flux.value


def main():
    model = load_model(build_toy_model())
    cases = [
        (supernova.spectra[0], supernova.truth.params)
        for supernova in simulate_supernovae(Design(100, spectra=1, points=0))
    ]

    def summarise_all():
        return [
            summarise_spectrum(
                mask_artifacts(prepare_spectrum(spectrum, params.z_helio, params.mw_ebv)),
                spectrum.mjd,
                (model, params),
            )
            for spectrum, params in cases
        ]

    report_duration(
        "One spectrum, from pixels to bins, S/N and Δ(B-V)",
        measure_best_time(summarise_all)[0] / len(cases),
    )

    spectra = [
        prepare_spectrum(spectrum, params.z_helio, params.mw_ebv) for spectrum, params in cases
    ]
    seconds, binned = measure_best_time(lambda: [bin_spectrum(rest).flux for rest in spectra])
    baseline_seconds, resampled = measure_best_time(
        lambda: [resample_with_specutils(rest) for rest in spectra]
    )
    # specutils puts its edges halfway between the centres, a few hundredths of an Å from ours.
    np.testing.assert_allclose(binned, resampled, rtol=1e-3)
    report_speedup(
        "Binning one spectrum",
        seconds / len(cases),
        "specutils",
        baseline_seconds / len(cases),
        target=10,
    )


if __name__ == "__main__":
    main()
