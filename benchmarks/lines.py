"""All line indicators with their errors, beside a Gaussian-process fit to the same spectrum."""

import warnings

import numpy as np
import sncosmo
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern

from benchmarks.harness import get_real_data_directory, measure_best_time, report_speedup
from chandlery_pipelines.lines.absorption.troughs import to_velocity
from chandlery_pipelines.lines.features import FEATURES
from chandlery_pipelines.lines.grid import to_bin_position
from chandlery_pipelines.lines.measure import measure_lines
from chandlery_pipelines.records import Spectrum
from chandlery_pipelines.spectra.prepare import prepare_spectrum

CFA_REDSHIFTS = {
    "sn2005ki-20051202.52": 0.0196,
    "sn1995D-19950224.30": 0.0067,
    "sn1996Z-19960518.18": 0.0074,
}


def load_spectra():
    if data := get_real_data_directory():
        for name, z in CFA_REDSHIFTS.items():
            (path,) = data.glob(f"cfa/*/{name}-*.flm")
            yield prepare_spectrum(Spectrum(*np.loadtxt(path, unpack=True)), z, 0)
        return
    # On the 1.47 Å pixels of the CfA spectra, since the baseline's time grows as their cube.
    wave, rng = np.arange(3700, 7550, 1.47), np.random.default_rng(0)
    for flux in sncosmo.get_source("hsiao-subsampled").flux([-4, 0, 4], wave):
        yield prepare_spectrum(Spectrum(wave, rng.normal(flux, flux / 30), flux / 30), 0, 0)


def fit_gaussian_process(spectrum):
    """Fit an optimised Matérn kernel to pixels binned by 3. No indicator is measured."""
    columns = np.array([spectrum.wave, spectrum.flux, spectrum.flux_err])
    wave, flux, error = columns[:, : len(spectrum.wave) // 3 * 3].reshape(3, -1, 3).mean(axis=2)
    kernel = ConstantKernel() * Matern(length_scale=300, nu=1.5)
    process = GaussianProcessRegressor(kernel, alpha=(error / flux.max()) ** 2 / 3)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return process.fit(wave[:, None], flux / flux.max())


def main():
    cases = list(load_spectra())
    seconds, lines = measure_best_time(lambda: [measure_lines(case) for case in cases], repeats=20)
    baseline_seconds, fits = measure_best_time(
        lambda: [fit_gaussian_process(case) for case in cases], repeats=1
    )

    trough = np.arange(5950, 6250, 0.5)
    for measurements, fit in zip(lines, fits, strict=True):
        minimum = trough[fit.predict(trough[:, None]).argmin()]
        velocity = to_velocity(to_bin_position(minimum), FEATURES["si6355"].line)
        difference = velocity - measurements.indicators["v_abs_si6355"].measured
        assert abs(difference) < 500, f"the Si II velocities differ by {difference:.0f} km/s"
    baseline = "a scikit-learn Gaussian process"
    report_speedup(
        "All indicators of a spectrum",
        seconds / len(cases),
        baseline,
        baseline_seconds / len(cases),
        100,
    )


if __name__ == "__main__":
    main()
