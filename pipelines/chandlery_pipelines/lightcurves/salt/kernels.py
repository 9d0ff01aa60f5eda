"""The inner loops of the SALT fit.

``theta`` is (t0, ln x0, x1, c). Times are in rest-frame days, so that phase = time - t0.
"""

import numpy as np

from chandlery_pipelines.arrays import Floats, Ints
from chandlery_pipelines.jit.compiler import compile_kernel
from chandlery_pipelines.lightcurves.salt.projection import Projection


@compile_kernel(error_model="numpy")
def compute_fluxes(model: Projection, band: Ints, time: Floats, theta: Floats) -> Floats:
    """Compute each point's model flux and its derivatives in theta; zero outside the phases."""
    t0, ln_x0, x1, c = theta[0], theta[1], theta[2], theta[3]
    band_count, term_count, _, node_count = model.series.shape
    # M0, M1 and their derivatives in c at each phase of the grid, by Horner's rule.
    table = np.zeros((band_count, 4, node_count))
    for b in range(band_count):
        for k in range(term_count - 1, -1, -1):
            for m in range(2):
                for p in range(node_count):
                    table[b, m + 2, p] = table[b, m + 2, p] * c + table[b, m, p]
                    table[b, m, p] = table[b, m, p] * c + model.series[b, k, m, p]

    out = np.zeros((time.size, 5))
    for i in range(time.size):
        phase_index = (time[i] - t0 - model.first_phase) / model.phase_step
        if not 0 <= phase_index <= node_count - 1:
            continue
        b = band[i]
        m0, m0_slope = _interpolate_cubic(table[b, 0], phase_index)
        m1, m1_slope = _interpolate_cubic(table[b, 1], phase_index)
        m0_color, _ = _interpolate_cubic(table[b, 2], phase_index)
        m1_color, _ = _interpolate_cubic(table[b, 3], phase_index)
        scale = np.exp(ln_x0 + c * model.color_slope[b])
        flux = scale * (m0 + x1 * m1)
        out[i, 0] = flux
        out[i, 1] = -scale * (m0_slope + x1 * m1_slope) / model.phase_step
        out[i, 2] = flux
        out[i, 3] = scale * m1
        out[i, 4] = scale * (m0_color + x1 * m1_color) + flux * model.color_slope[b]
    return out


@compile_kernel(error_model="numpy")
def compute_spectrum(components: Floats, phase_index: float, x1: float) -> Floats:
    """Compute M0 + x1 M1 at each wavelength, at the fractional ``phase_index``."""
    out = np.zeros(components.shape[0])
    for w in range(out.size):
        m0, m1 = (
            _interpolate_cubic(components[w, 0], phase_index),
            _interpolate_cubic(components[w, 1], phase_index),
        )
        out[w] = m0[0] + x1 * m1[0]
    return out


@compile_kernel(error_model="numpy")
def _interpolate_cubic(nodes: Floats, phase_index: float) -> tuple[float, float]:
    """Return the value and slope as SALT defines them: Keys' cubic, but linear at the ends."""
    p = min(int(phase_index), nodes.size - 2)
    u, value, difference = phase_index - p, nodes[p], nodes[p + 1] - nodes[p]
    if p == 0 or p == nodes.size - 2:
        return value + u * difference, difference
    start_slope, end_slope = (nodes[p + 1] - nodes[p - 1]) / 2, (nodes[p + 2] - value) / 2
    quadratic, cubic = (
        3 * difference - 2 * start_slope - end_slope,
        start_slope + end_slope - 2 * difference,
    )
    return value + u * (start_slope + u * (quadratic + u * cubic)), start_slope + u * (
        2 * quadratic + 3 * u * cubic
    )


@compile_kernel(error_model="numpy")
def compute_relative_variance(model: Projection, band: Ints, time: Floats, theta: Floats) -> Floats:
    """Compute each point's model variance divided by its squared flux (Guy et al. 2010)."""
    x1, node_count = theta[2], model.mean_flux.shape[2]
    out = np.zeros(time.size)
    for i in range(time.size):
        phase_index = (time[i] - theta[0] - model.first_phase) / model.phase_step
        if not 0 <= phase_index <= node_count - 1:
            continue
        means, surfaces = model.mean_flux[band[i]], model.variance[band[i]]
        m0 = _interpolate_cubic(means[0], phase_index)[0]
        flux = m0 + x1 * _interpolate_cubic(means[1], phase_index)[0]
        variance = _interpolate_cubic(surfaces[0], 2 * phase_index)[0]
        variance += 2 * x1 * _interpolate_cubic(surfaces[1], 2 * phase_index)[0]
        variance += x1 * x1 * _interpolate_cubic(surfaces[2], 2 * phase_index)[0]
        unit = (
            m0 * _interpolate_cubic(surfaces[3], 2 * phase_index)[0]
            if model.relative_to_m0
            else 1.0
        )
        # The fallback values for a negative variance and a negative flux are those of snfit.
        out[i] = (variance if variance >= 0 else 1e-4) * (unit / flux) ** 2 if flux > 0 else 1e4
    return out


@compile_kernel(error_model="numpy")
def build_normal_equations(
    predicted: Floats, flux: Floats, band: Ints, weight: Floats, correlated_error: Floats
) -> Floats:
    """Compute Aᵀ C⁻¹ A, whose A holds the residuals and the derivatives from `compute_fluxes`.

    Element [0, 0] is χ², [0, 1:] is -½ times its gradient, and [1:, 1:] is the Fisher matrix.
    Within a band C = diag(1 / weight) + e eᵀ, with e = ``correlated_error``, which the
    Sherman-Morrison formula inverts.
    """
    out = np.zeros((5, 5))
    band_count = 0
    for i in range(flux.size):
        band_count = max(band_count, band[i] + 1)
    band_sums = np.zeros((band_count, 6))
    row = np.zeros(5)
    for i in range(flux.size):
        for j in range(5):
            row[j] = predicted[i, j]
        row[0] = flux[i] - row[0]
        band_sums[band[i], 5] += weight[i] * correlated_error[i] ** 2
        for j in range(5):
            band_sums[band[i], j] += weight[i] * correlated_error[i] * row[j]
            for k in range(5):
                out[j, k] += weight[i] * row[j] * row[k]
    for b in range(band_count):
        for j in range(5):
            for k in range(5):
                out[j, k] -= band_sums[b, j] * band_sums[b, k] / (1 + band_sums[b, 5])
    return out
