"""A toy light-curve model in SALT2's file format, from the template of Hsiao et al. (2007).

It exists so that simulations need no download. It is not trained on supernovae, and parameters
fitted with it mean nothing outside a simulation.
"""

import io
from functools import cache

import numpy as np

from chandlery_pipelines.arrays import Floats
from chandlery_pipelines.lightcurves.bands import compute_ab_magnitude, load_bessell_band
from chandlery_pipelines.lightcurves.dust import compute_transmission
from chandlery_pipelines.records import ModelFiles

MODEL_NAME = "toy-hsiao"
MB_AT_UNIT_X0 = 10.5
"""Peak Bessell B magnitude at x0 = 1 and x1 = c = 0, about as in SALT2."""

_PHASES = np.arange(-20.0, 51.0, 2.0)
_WAVE = np.arange(2800.0, 9501.0, 50.0)
_FILE_SCALE = 1e12  # SALT2 readers divide the templates by this.
_STRETCH_PER_X1 = 0.09
_MAX_M1 = 0.3  # of M0, so that the flux stays positive for |x1| up to 3
_MODEL_ERROR, _COLOR_DISPERSION = 0.025, 0.008
_B_WAVE, _V_WAVE = 4302.57, 5428.55  # where SALT2's color law is 0 and -1, Å


def evaluate_gaussian(x: Floats, center: float, width: float) -> Floats:
    """Evaluate a Gaussian of unit height and standard deviation ``width``."""
    return np.exp(-0.5 * ((x - center) / width) ** 2)


@cache
def build_toy_model() -> ModelFiles:
    m0, m1 = _build_templates()
    peak = (
        compute_ab_magnitude(_WAVE, m0[_PHASES == 0][0], load_bessell_band("B"))
        - load_bessell_band("B").ab_offsets["vega"]
    )
    scale = _FILE_SCALE * 10 ** (0.4 * (peak - MB_AT_UNIT_X0))
    coarse_wave = np.linspace(_WAVE[0], _WAVE[-1], 5)
    files = {
        "template_0": _format_grid(_PHASES, _WAVE, scale * m0),
        "template_1": _format_grid(_PHASES, _WAVE, scale * m1),
        "color_correction": _format_color_law(),
        "color_dispersion": _format_columns(
            coarse_wave, np.full_like(coarse_wave, _COLOR_DISPERSION)
        ),
        "lc_dispersion_scaling": _format_grid(_PHASES[::5], coarse_wave, 1.0),
        "lc_relative_variance_0": _format_grid(_PHASES[::5], coarse_wave, _MODEL_ERROR**2),
        "lc_relative_variance_1": _format_grid(_PHASES[::5], coarse_wave, 0.0),
        "lc_relative_covariance_01": _format_grid(_PHASES[::5], coarse_wave, 0.0),
    }
    return ModelFiles(MODEL_NAME, {f"salt2_{name}.dat": text for name, text in files.items()})


def _build_templates() -> tuple[Floats, Floats]:
    """Build M0, the template, and M1, which stretches time and weakens Si II 5972."""
    import sncosmo  # slow to import
    from scipy.interpolate import CubicSpline

    hsiao = sncosmo.get_source("hsiao-subsampled")
    epochs = np.arange(hsiao.minphase(), hsiao.maxphase() + 1, 5.0)
    # The template is sampled every five days; its square root interpolates better on the rise.
    sqrt_spline = CubicSpline(epochs, np.sqrt(hsiao.flux(epochs, _WAVE).clip(0)))
    sqrt_flux = sqrt_spline(_PHASES).clip(0.01 * sqrt_spline(0.0))
    stretch = -_STRETCH_PER_X1 * _PHASES[:, None] * 2 * sqrt_spline(_PHASES, 1) / sqrt_flux
    silicon = 0.05 * evaluate_gaussian(_PHASES, 0, 12)[:, None] * evaluate_gaussian(_WAVE, 5760, 55)
    return sqrt_flux**2, sqrt_flux**2 * _MAX_M1 * np.tanh((stretch + silicon) / _MAX_M1)


def _format_color_law() -> bytes:
    """Format SALT2's color-law polynomial, fitted to the Galactic extinction curve."""
    wave = np.arange(3000.0, 7501.0, 50.0)
    *extinction, b_extinction, v_extinction = np.log(
        compute_transmission(np.append(wave, (_B_WAVE, _V_WAVE)), 1.0)
    )
    law = (np.array(extinction) - b_extinction) / (v_extinction - b_extinction)
    x = (wave - _B_WAVE) / (_V_WAVE - _B_WAVE)
    # The file lists the terms from x² on. The linear term follows from P(1) = 1.
    terms = np.linalg.lstsq(x[:, None] ** np.arange(2, 6) - x[:, None], law - x)[0]
    settings = {"version": 1, "min_lambda": wave[0], "max_lambda": wave[-1]}
    lines = [
        str(len(terms)),
        *(f"{term:.6f}" for term in terms),
        *(f"Salt2ExtinctionLaw.{key} {setting:g}" for key, setting in settings.items()),
    ]
    return "\n".join([*lines, ""]).encode()


def _format_grid(phases: Floats, wave: Floats, values: Floats | float) -> bytes:
    return _format_columns(
        *(axis.ravel() for axis in np.broadcast_arrays(phases[:, None], wave, values))
    )


def _format_columns(*columns: Floats) -> bytes:
    buffer = io.BytesIO()
    np.savetxt(buffer, np.column_stack(columns), fmt="%.5g")
    return buffer.getvalue()
