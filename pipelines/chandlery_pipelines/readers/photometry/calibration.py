"""Bands and standard stars: SNANA calibration files, CALSPEC spectra and throughput curves."""

import re
from dataclasses import replace
from pathlib import PurePosixPath

import numpy as np

from chandlery_pipelines.arrays import Floats
from chandlery_pipelines.errors import BadFile, CannotDerive
from chandlery_pipelines.lightcurves.band_names import get_usual_system
from chandlery_pipelines.lightcurves.bands import compute_ab_offset
from chandlery_pipelines.options import Response
from chandlery_pipelines.readers.accounting.remarks import Remark, Topic, refuse_ambiguous_remarks
from chandlery_pipelines.readers.common.values import normalize_band_name
from chandlery_pipelines.readers.source import SourceFile
from chandlery_pipelines.readers.spectra.trace import get_ascending_slice, to_angstroms
from chandlery_pipelines.readers.tabular.table import Table
from chandlery_pipelines.records import Band, Reading, StandardStar

STANDARD_STARS = {"alphalyr": "vega", "bd17d4708": "bd17", "bd174708": "bd17"}
"""The magnitude system that each CALSPEC target defines, keyed by its normalized TARGETID."""

# The curves that sncosmo downloads: file name, band, and the unit if it is not Å.
_SNCOSMO_FILES = (
    (r"p48_([gri])\.dat", r"ztf\1", ""),
    (r"sdss_([ugriz])\.dat", r"sdss\1", ""),
    (r"ps1_([grizyw]|open)\.dat", r"ps1\1", "nm"),
    (r"atlas\.([co])(?:yan|range)", r"atlas\1", ""),
    (r"([ugrib])_tel_ccd_atm_ext_1\.2\.dat", r"csp\1", ""),
    (r"v_lc(\d{4})_tel_ccd_atm_ext_1\.2\.dat", r"cspv\1", ""),
    (r"([yjh])_([sd])(?:wo|up)_tam_scan_atm\.dat", r"csp\1\2", ""),
    (r"kfilter", "cspk", ""),
)


def is_throughput_curve(table: Table, source: SourceFile) -> bool:
    if "throughput" in table:
        return "flux" not in table
    has_band_name = source.options.band is not None or _match_sncosmo_file(source.name) is not None
    if not has_band_name or len(table.names) != 2 or "flux" in table or "mag" in table:
        return False
    # --band may be meant for photometry in a directory that also has spectra without headings, so
    # check that the values have the shape of a throughput curve.
    values = np.nan_to_num(table.get_numbers(1))
    return bool(1e-4 < values.max() <= 100 and max(values[0], values[-1]) < 0.2 * values.max())


def read_throughput_curve(table: Table, source: SourceFile) -> Reading:
    options = source.options
    name, unit = _match_sncosmo_file(source.name) or (PurePosixPath(source.name).stem, "")
    name = normalize_band_name(options.band or name)
    system = options.mag_system.lower() if options.mag_system else get_usual_system(name)
    wave_key, throughput_key = (
        ("wave" if "wave" in table else 0),
        table.find_index("throughput") or 1,
    )
    unit = options.wave_unit or table.get_unit(wave_key) or unit
    label = Remark(table.get_label(throughput_key), source="a column's heading")
    refuse_ambiguous_remarks([*table.remarks, label], [Topic.RESPONSE], options)
    table = table.select_rows(np.diff(table.get_numbers(wave_key), prepend=np.nan) != 0)
    wave, throughput = table.get_numbers(wave_key), table.get_numbers(throughput_key)
    order = get_ascending_slice(wave, table.lines)
    if not (is_finite := np.isfinite(throughput)).all():
        raise BadFile("the throughput is missing", table.lines[int(is_finite.argmin())])
    if not (throughput > 0).any():
        raise BadFile("the throughput is nowhere positive")
    response = options.response or Response.PHOTON
    if response == Response.ENERGY:
        throughput *= wave.mean() / wave
    # Measured curves can be slightly negative in their wings.
    band = Band(name, to_angstroms(wave[order], unit), throughput[order].clip(0), system, {"ab": 0})
    description = f"band {name}: wavelength in {unit or 'Å'}, throughput for {response} counting"
    return Reading("throughput curve", description, bands=(band,))


def read_standard(system: str, table: Table) -> Reading:
    wave, flux = table.get_numbers("wave"), table.get_numbers("flux")
    order = get_ascending_slice(wave, None)
    standard = StandardStar(system, wave[order], flux[order])
    return Reading("CALSPEC standard", f"defines the {system} system", standards=(standard,))


def read_kcor(zero_points: Table, filters: Table, primaries: Table) -> Reading:
    """Read the ZPoff, FilterTrans and PrimarySED tables written by SNANA's kcor program.

    Its primary stars calibrate its own bands only, so the reading defines no magnitude system.
    """
    standards = {
        name.lower(): StandardStar(
            name.lower(), primaries.get_numbers(0), primaries.get_numbers(index)
        )
        for index, name in enumerate(primaries.names[1:], 1)
    }
    # SNANA subtracts this offset from the primary's stated magnitude.
    shifts = np.zeros(len(zero_points))
    if "ZPoff(SNpot)" in zero_points:
        shifts = zero_points.get_numbers("ZPoff(SNpot)")
    bands = []
    for name, primary, magnitude, shift in zip(
        zero_points.get_strings("Filter Name"),
        zero_points.get_strings("Primary Name"),
        zero_points.get_numbers("Primary Mag"),
        shifts,
        strict=True,
    ):
        if name.startswith("*"):  # a copy shifted in wavelength, for systematics
            continue
        if name not in filters.names or primary.lower() not in standards:
            raise BadFile(f"the calibration file lacks the curve or the primary of band {name}")
        band = _build_trimmed_band(
            name, filters.get_numbers(0), filters.get_numbers(filters.names.index(name))
        )
        try:
            offset = compute_ab_offset(band, standards[primary.lower()], magnitude - shift)
        except CannotDerive as error:
            raise BadFile(f"primary {primary} cannot calibrate band {name}: {error}") from None
        # Because of its stated magnitude, even a primary named AB differs from the AB system.
        system = "ab-natural" if primary.lower() == "ab" else primary.lower()
        bands.append(replace(band, usual_system=system, ab_offsets={"ab": 0.0, system: offset}))
    description = (
        f"bands {''.join(band.name[-1] for band in bands)}, tied to {', '.join(standards)}"
    )
    return Reading("SNANA calibration", description, bands=tuple(bands))


def _build_trimmed_band(name: str, wave: Floats, throughput: Floats) -> Band:
    """Trim the wavelength grid, which all bands of a file share, to this band's range."""
    nonzero_indices = np.flatnonzero(throughput > 0)
    band_slice = (
        slice(max(nonzero_indices[0] - 1, 0), nonzero_indices[-1] + 2)
        if nonzero_indices.size
        else slice(None)
    )
    return Band(name, wave[band_slice], throughput[band_slice].clip(0), None, {}, code=name[-1])


def _match_sncosmo_file(file_name: str) -> tuple[str, str] | None:
    for pattern, band, unit in _SNCOSMO_FILES:
        if match := re.fullmatch(pattern, file_name.lower()):
            return match.expand(band), unit
    return None
