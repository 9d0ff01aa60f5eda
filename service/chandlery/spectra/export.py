"""A supernova's spectra as ``specutils`` objects."""

import warnings
from typing import Any

import astropy.units as u
import numpy as np
from astropy.nddata import StdDevUncertainty
from specutils import Spectrum
from sqlalchemy import Connection

from chandlery.config import load_config
from chandlery.db.query import query_table
from chandlery.spectra.observations import load_observations
from chandlery.supernovae.lookup import find_supernova
from chandlery_pipelines.arrays import Floats
from chandlery_pipelines.catalog.consensus import Supernova
from chandlery_pipelines.errors import CannotDerive, MissingInput
from chandlery_pipelines.options import Frame

FLUX_UNIT = u.erg / u.s / u.cm**2 / u.AA


def export_spectra(conn: Connection, name: str, rest_frame: bool = False) -> list[Spectrum]:
    """Return the spectra in time order, each with its row of ``survey.spectrum`` as ``meta``."""
    supernova_id, name = find_supernova(conn, name)
    ((z, mw_ebv),) = query_table(
        conn,
        "SELECT z_helio, mw_ebv FROM survey.supernova WHERE supernova_id = :id",
        id=supernova_id,
    ).rows
    rows = query_table(
        conn, "SELECT * FROM survey.spectrum WHERE supernova_id = :id", id=supernova_id
    )
    metadata_by_id = {row["spectrum_id"]: row for row in rows.to_records()}
    supernova = Supernova(name, z_helio=z, mw_ebv=mw_ebv)

    spectra = []
    for observation in load_observations(conn, {supernova_id: supernova}, load_config(conn)):
        if rest_frame:
            try:
                rest_spectrum = observation.load_spectrum(conn)
            except MissingInput:
                raise
            except CannotDerive as reason:
                warnings.warn(f"{observation.file_name} is omitted: {reason}", stacklevel=4)
                continue
            meta = metadata_by_id[observation.spectrum_id] | {"frame": Frame.REST.value}
            spectra.append(
                _build_spectrum(
                    rest_spectrum.wave, rest_spectrum.flux, rest_spectrum.flux_err, 0.0, meta
                )
            )
            continue
        for arm in observation.arms:
            pixels = arm.load_pixels(conn)
            redshift = z if pixels.frame == Frame.OBSERVER else 0.0
            spectra.append(
                _build_spectrum(
                    pixels.wave,
                    pixels.flux,
                    pixels.flux_err,
                    redshift,
                    metadata_by_id[arm.spectrum_id],
                )
            )
    return sorted(spectra, key=lambda spectrum: spectrum.meta["mjd"])


def _build_spectrum(
    wave: Floats, flux: Floats, flux_err: Floats | None, z: float | None, meta: dict[str, Any]
) -> Spectrum:
    return Spectrum(
        spectral_axis=wave * u.AA,
        flux=flux * FLUX_UNIT,
        uncertainty=None if flux_err is None else StdDevUncertainty(flux_err),
        mask=np.isnan(flux),
        redshift=z,
        meta=meta,
    )
