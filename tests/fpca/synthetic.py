"""Synthetic light curves, drawn from analytic functions that involve no splines."""

import numpy as np

from chandlery_pipelines.fpca.basis import Template
from chandlery_pipelines.fpca.curves import BandCurve
from chandlery_pipelines.fpca.splines import build_spline_space

PHASES = np.linspace(-10, 50, 601)
SCORE_SD = np.array([1.2, 0.45, 0.2, 0.1])


def _build_functions():
    q = PHASES
    mean = 2.4 * (1 - np.exp(-((q / 20) ** 2))) + 0.012 * q**2 / (np.abs(q) + 20)
    mean += 4e-4 * np.maximum(-q, 0) ** 3
    flat_peak = 1 - np.exp(-((q / 11) ** 2))
    gaussians = [np.exp(-(((q - center) / width) ** 2)) for center, width in ((14, 12), (28, 9))]
    raw_components = np.column_stack(
        [flat_peak, flat_peak * gaussians[0], np.minimum(q, 0) ** 3, gaussians[1]]
    )
    components, triangle = np.linalg.qr(raw_components)
    return np.column_stack([mean, components * np.sign(triangle.diagonal()) / np.sqrt(0.1)])


FUNCTIONS = _build_functions()


def build_true_template():
    space = build_spline_space(50.0)
    coefficients = np.linalg.lstsq(space.splines(PHASES) @ space.peak_basis, FUNCTIONS)[0]
    return Template(space.peak_basis @ coefficients, np.zeros(4), np.diag(SCORE_SD**2), 0.0)


def draw_curve(rng, name="sn", band="B", n_points=14, error=0.03):
    """Draw a sparse light curve, and return it with its true (t_peak, m_peak, *scores)."""
    z, t_peak, m_peak = rng.uniform(0.01, 0.08), rng.uniform(55000, 56000), rng.uniform(14, 18)
    scores = rng.normal(0, SCORE_SD)
    phase = np.sort(np.append(rng.uniform(-10, -3, 2), rng.uniform(-3, 50, n_points - 2)))
    mag = m_peak + np.interp(phase, PHASES, FUNCTIONS @ np.append(1, scores))
    mag_err = error * rng.uniform(0.6, 1.4, n_points)
    mjd, t0 = t_peak + phase * (1 + z), t_peak + rng.normal(0, 1)
    curve = BandCurve(name, band, z, t0, mjd, rng.normal(mag, mag_err), mag_err)
    return curve, np.array([t_peak, m_peak, *scores])


def assert_shape_constraints(template, scores):
    """Check by finite differences on a fine grid, independently of the fit's constraint matrix."""
    assert np.diff(template.evaluate_curve(scores, np.linspace(-10, 0, 201))).max() < 1e-9
    assert np.diff(template.evaluate_curve(scores, np.linspace(-10, 0, 201)), 2).min() > -1e-9
    assert (
        np.diff(template.evaluate_curve(scores, np.linspace(35, template.phase_max, 201))).min()
        > -1e-9
    )


def write_tables(directory):
    """Write the true functions in the file format of the published templates."""
    directory.mkdir(exist_ok=True)
    table, header = np.column_stack([PHASES, FUNCTIONS]), "phase mean FPC1 FPC2 FPC3 FPC4"
    for band in "BVRI":
        np.savetxt(directory / f"bandSpecific_{band}.txt", table, header=header, comments="")
    np.savetxt(directory / "bandVague.txt", table[:501], header=header, comments="")
    return directory
