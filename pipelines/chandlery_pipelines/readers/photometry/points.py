"""Format-independent conversion of magnitudes or fluxes to light curves on one zero point."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from chandlery_pipelines.arrays import Bools, Floats, Strings
from chandlery_pipelines.errors import BadFile, make_row_error
from chandlery_pipelines.lightcurves.band_names import NO_INSTRUMENT
from chandlery_pipelines.names import make_instrument_key
from chandlery_pipelines.options import Corrections, ReadOptions
from chandlery_pipelines.readers.common.values import JD_MINUS_MJD, MJD_RANGE
from chandlery_pipelines.records import DEREDDENED_DATASET, ZERO_POINT, Photometry


@dataclass(frozen=True, slots=True, eq=False)
class PhotometryRows:
    """Photometry of any number of supernovae. A scalar field applies to all rows."""

    name: Strings | str
    instrument: Strings | str
    mjd: Floats
    band: Strings
    flux: Floats
    flux_err: Floats
    mag_system: Strings | str = ""
    is_limit: Bools | bool = False
    dataset: Strings | str = ""


def group_light_curves(
    points: PhotometryRows, options: ReadOptions, coded_bands: bool = False
) -> tuple[tuple[Photometry, ...], tuple[str, ...]]:
    """Group rows by supernova, instrument and data set. Also return notes on omitted rows."""
    point_count = points.mjd.size
    is_limit = np.broadcast_to(points.is_limit, point_count)
    has_valid_error = np.isfinite(points.flux_err) & (points.flux_err > 0)
    is_usable = np.isfinite(points.flux) & np.where(is_limit, points.flux > 0, has_valid_error)
    flux_err = np.where(is_limit, np.nan, points.flux_err)
    system = np.strings.lower(options.mag_system or points.mag_system)
    system = np.broadcast_to(np.strings.strip(np.strings.replace(system, "mag", "")), point_count)
    datasets = DEREDDENED_DATASET if options.corrections == Corrections.DUST else points.dataset
    labels = (points.name, options.instrument or points.instrument, datasets)
    groups: dict[tuple[str, str, str], list[int]] = {}
    instruments_by_key: dict[str, str] = {}
    columns = (np.broadcast_to(label, point_count)[is_usable].tolist() for label in labels)
    for row_index, name, instrument, dataset in zip(
        np.flatnonzero(is_usable), *columns, strict=True
    ):
        instrument = instruments_by_key.setdefault(
            make_instrument_key(instrument), instrument or NO_INSTRUMENT
        )
        groups.setdefault((name, instrument, dataset), []).append(row_index)
    curves = tuple(
        Photometry(
            name,
            instrument,
            points.mjd[row_indices],
            points.band[row_indices],
            points.flux[row_indices],
            flux_err[row_indices],
            system[row_indices],
            is_limit[row_indices],
            dataset,
            coded_bands,
        )
        for (name, instrument, dataset), row_indices in groups.items()
    )
    return curves, describe_omitted_rows(
        point_count - int(is_usable.sum()), "for lack of a measurement or an error"
    )


def describe_omitted_rows(row_count: int, reason: str) -> tuple[str, ...]:
    return (f"rows left out {reason}: {row_count}",) if row_count else ()


def require_light_curves(curves: Sequence[Photometry]) -> None:
    if not curves:
        raise BadFile("no row has both a measurement and a positive error")


def convert_magnitudes(
    mag: Floats, mag_err: Floats, lines: Sequence[int] | None = None
) -> tuple[Floats, Floats]:
    """Convert to flux and error on ``ZERO_POINT``. Placeholders such as 0, 99 and -9 give NaN."""
    is_missing = np.isnan(mag) | (mag == 0) | (np.abs(mag) >= 90) | np.isin(mag, (-9.0, -9.99))
    is_out_of_range = ~is_missing & ((mag < -2) | (mag > 40))
    if is_out_of_range.any():
        row_index = int(is_out_of_range.argmax())
        raise make_row_error(
            f"{mag[row_index]:g} is not an apparent magnitude", lines[row_index] if lines else None
        )
    flux = 10 ** (0.4 * (ZERO_POINT - np.where(is_missing, np.nan, mag)))
    return flux, 0.4 * np.log(10) * flux * np.where(mag_err < 9, mag_err, np.nan)


def rescale_fluxes(
    flux: Floats, flux_err: Floats, zero_point: Floats | float
) -> tuple[Floats, Floats]:
    """Rescale flux and error from ``zero_point`` to ``ZERO_POINT``."""
    zero_points = np.asarray(zero_point)
    # A flux in erg/s/cm²/Å has a zero point near -21, and one in erg/s/cm²/Hz of -48.6.
    is_valid = (np.abs(zero_points) < 90) & ~np.isin(zero_points, (-9.0, -9.9, -9.99))
    scale = 10 ** (0.4 * (ZERO_POINT - np.where(is_valid, zero_points, np.nan)))
    return flux * scale, flux_err * scale


def to_mjd(times: Floats, options: ReadOptions, lines: Sequence[int] | None = None) -> Floats:
    """Add ``options.time_offset`` to ``times``, and convert the resulting MJDs or JDs to MJDs."""
    shifted = times + (options.time_offset or 0.0)
    mjd = np.where(shifted > JD_MINUS_MJD, shifted - JD_MINUS_MJD, shifted)
    is_valid = (mjd >= MJD_RANGE[0]) & (mjd <= MJD_RANGE[1])
    if not is_valid.all():
        row_index = int(is_valid.argmin())
        reason = (
            "the time is missing"
            if np.isnan(times[row_index])
            else f"the time {shifted[row_index]:.10g} is neither an MJD nor a JD: "
            "if it counts from another day, pass that day as --time-offset"
        )
        raise make_row_error(
            reason,
            lines[row_index] if lines else None,
            option=None if np.isnan(times[row_index]) else "time_offset",
        )
    return mjd
