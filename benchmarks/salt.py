"""Benchmark of the SALT fit against ``sncosmo.fit_lc``, both with model covariance.

By default a third of the real light curves are fitted; ``--all`` fits every one.
"""

import csv
import sys
import warnings
from contextlib import suppress
from copy import copy
from dataclasses import astuple
from typing import NamedTuple

import numpy as np
import sncosmo
from astropy.table import Table

from benchmarks.harness import get_real_data_directory, measure_best_time, report_speedup
from chandlery_pipelines.errors import CannotDerive
from chandlery_pipelines.lightcurves.bands import load_bessell_band
from chandlery_pipelines.lightcurves.curve import LightCurve, calibrate_photometry
from chandlery_pipelines.lightcurves.salt.fit import fit_salt
from chandlery_pipelines.lightcurves.salt.local_fit import FIT_PHASE_RANGE
from chandlery_pipelines.lightcurves.salt.model import build_sncosmo_source, load_model
from chandlery_pipelines.lightcurves.salt.predict import SaltParameters, predict_observed_flux
from chandlery_pipelines.names import format_name
from chandlery_pipelines.options import ReadOptions
from chandlery_pipelines.readers.discovery.files import discover_files
from chandlery_pipelines.readers.registry import read_file
from chandlery_pipelines.readers.source import SourceFile
from chandlery_pipelines.records import ZERO_POINT
from chandlery_pipelines.simulation.model import build_toy_model


class FitCase(NamedTuple):
    name: str
    instrument: str
    curve: LightCurve
    z: float
    mw_ebv: float

    def fit(self, model):
        return fit_salt(model, self.curve, self.z, self.mw_ebv)


def read_files(path):
    return [
        read_file(source)
        for source in discover_files([path], ReadOptions())
        if isinstance(source, SourceFile)
    ]


def load_real_cases(data_directory):
    """Yield every light curve that has a redshift and a Galactic reddening."""
    with (data_directory / "reference/galactic_reddening.csv").open() as file:
        reddening = {row["name"]: float(row["mw_ebv"]) for row in csv.DictReader(file)}
    for calibration in sorted((data_directory / "lightcurves").iterdir()):
        (kcor,) = read_files(data_directory / "calibration" / f"{calibration.name}.fits")
        bands = {band.code: band for band in kcor.bands}
        for reading in read_files(calibration):
            for photometry, claim in zip(reading.photometry, reading.claims, strict=False):
                name = format_name(photometry.name)
                mw_ebv = reddening.get(name, claim.mw_ebv)
                if claim.z_helio and mw_ebv:
                    curve = calibrate_photometry(photometry, bands).curve
                    yield FitCase(name, photometry.instrument, curve, claim.z_helio, mw_ebv)


def simulate_curve(model, truth, phases, rng=None, letters="BVR", error=0.02):
    """Simulate Bessell points with the relative flux error ``error``, and noise if ``rng``."""
    bands = tuple(map(load_bessell_band, letters))
    mjd = truth.t0 + np.asarray(phases, float) * (1 + truth.z_helio)
    flux = np.nan_to_num(
        np.concatenate([predict_observed_flux(model, truth, b, mjd) for b in bands])
    )
    flux_err = error * np.hypot(flux, 0.05 * flux.max())
    if rng:
        flux = rng.normal(flux, flux_err)
    band = np.repeat(np.arange(len(bands)), mjd.size)
    return LightCurve(bands, band, np.tile(mjd, len(bands)), flux, flux_err)


def simulate_cases(model, count):
    rng = np.random.default_rng(1)
    for index in range(count):
        x1, c, z = rng.uniform((-2, -0.1, 0.01), (1.5, 0.4, 0.08))
        truth = SaltParameters(55000.0, 0.005, x1, c, z, 0.05)
        phases = np.arange(-10, 40, 3) + rng.uniform(0, 3)
        yield FitCase(f"sim{index}", "", simulate_curve(model, truth, phases, rng), z, 0.05)


def build_sncosmo_model(source, z, mw_ebv):
    dust = {"effects": [sncosmo.F99Dust()], "effect_names": ["mw"], "effect_frames": ["obs"]}
    model = sncosmo.Model(source, **dust)
    model.set(z=z, mwebv=mw_ebv)
    return model


def build_sncosmo_inputs(source, case, fitted_bands):
    """Convert ``case`` for sncosmo, trimming the bands: it drops any that exceeds the model."""
    model = build_sncosmo_model(source, case.z, case.mw_ebv)
    curve = case.curve.select_points(
        np.isin([b.name for b in case.curve.bands], fitted_bands)[case.curve.band]
    )
    bands = [
        sncosmo.Bandpass(band.wave[is_in_range], band.throughput[is_in_range], trim_level=1e-3)
        for band in curve.bands
        for is_in_range in [(band.wave >= model.minwave()) & (band.wave <= model.maxwave())]
    ]
    table = Table({"time": curve.mjd, "flux": curve.flux, "fluxerr": curve.flux_err})
    table["band"], table["zp"], table["zpsys"] = np.array(bands)[curve.band], ZERO_POINT, "ab"
    return table, model


def fit_with_sncosmo(table, model, initial_fit=None):
    """Return sncosmo's result and model, from its own guess or from ``initial_fit`` rounded."""
    if initial_fit:
        start = initial_fit.params
        model.set(t0=round(start.t0), x0=start.x0, x1=round(start.x1), c=round(start.c, 1))
    options = {"modelcov": True, "phase_range": FIT_PHASE_RANGE}
    options |= {"guess_t0": not initial_fit, "guess_amplitude": not initial_fit}
    with warnings.catch_warnings(action="ignore"):
        return sncosmo.fit_lc(table, model, ["t0", "x0", "x1", "c"], **options)


def do_fits_agree(our_result, their_result):
    """Test that the parameters agree within 0.1σ and the errors within 5%."""
    result, model = their_result[0], copy(their_result[1])
    best, errors = result.parameters[1:5], np.sqrt(result.covariance.diagonal())
    shifts = (astuple(our_result.params)[:4] - best) / errors

    def compute_mb(parameters):
        model.parameters[1:5] = parameters
        return model.source.bandmag("bessellb", "ab", 0.0)

    slopes = np.array(
        [compute_mb(best + step) - compute_mb(best - step) for step in np.diag(errors)]
    ) / (2 * errors)
    errors[1] = np.sqrt(slopes @ result.covariance @ slopes)
    ratios = our_result.noise_errors / errors
    return np.abs(shifts).max() <= 0.1 and np.abs(ratios - 1).max() <= 0.05


def compute_chi2_pair(our_result, their_result, table):
    """Yield sncosmo's χ² at our parameters and at its own, on the points that both use."""
    result, model = their_result[0], copy(their_result[1])
    phase = our_result.params.compute_phase(table["time"])
    shared = table[result.data_mask & (phase > FIT_PHASE_RANGE[0]) & (phase < FIT_PHASE_RANGE[1])]
    shared.sort("time")
    for parameters in astuple(our_result.params)[:4], result.parameters[1:5]:
        model.parameters[1:5] = parameters
        yield sncosmo.chisq(shared, model, modelcov=True)


def select_passing_fits(model, cases):
    for case in cases:
        with suppress(CannotDerive):
            if (fit := case.fit(model)).passes:
                yield case, fit


def main():
    data_directory = get_real_data_directory()
    files = (
        read_files(data_directory / "salt/salt2-4.tar.gz")[0].model
        if data_directory
        else build_toy_model()
    )
    model, source = load_model(files), build_sncosmo_source(files)
    cases = load_real_cases(data_directory) if data_directory else simulate_cases(model, 300)
    # sncosmo rejects no points, so only fits without outliers are comparable.
    passing = [(case, fit) for case, fit in select_passing_fits(model, cases) if not fit.outliers]
    passing = passing[:: 1 if "--all" in sys.argv else 3]
    inputs = [build_sncosmo_inputs(source, case, fit.bands) for case, fit in passing]

    elapsed, _ = measure_best_time(lambda: [case.fit(model) for case, _ in passing])
    baseline, results = measure_best_time(
        lambda: [fit_with_sncosmo(*pair) for pair in inputs], repeats=1
    )
    report_speedup(
        "One SALT fit",
        elapsed / len(passing),
        "sncosmo.fit_lc",
        baseline / len(passing),
        target=10,
    )

    # From its own initial guess, sncosmo can place a reddened supernova weeks past its peak.
    disagreeing_indices = [
        index for index, (_, fit) in enumerate(passing) if not do_fits_agree(fit, results[index])
    ]
    for index in disagreeing_indices:
        case, fit = passing[index]
        our_chi2, their_chi2 = compute_chi2_pair(fit, results[index], inputs[index][0])
        print(
            f"{case.name} {case.instrument}: "
            f"χ² {our_chi2:.1f} at our answer, {their_chi2:.1f} at its own"
        )
    remaining_indices = [
        index
        for index in disagreeing_indices
        if not do_fits_agree(
            passing[index][1], fit_with_sncosmo(*inputs[index], initial_fit=passing[index][1])
        )
    ]
    print(
        f"Of {len(passing)} good fits, {len(passing) - len(disagreeing_indices)} "
        "agree within 0.1σ and 5%, and "
        f"{len(passing) - len(remaining_indices)} once sncosmo starts near our answer. "
        f"The rest: {', '.join(passing[index][0].name for index in remaining_indices) or 'none'}."
    )
    assert len(remaining_indices) <= np.ceil(0.01 * len(passing))


if __name__ == "__main__":
    main()
