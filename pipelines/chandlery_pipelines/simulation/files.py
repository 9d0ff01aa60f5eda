"""A simulated programme on disk."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from chandlery_pipelines.records import ZERO_POINT, Photometry, Spectrum
from chandlery_pipelines.simulation.design import Design, Truth
from chandlery_pipelines.simulation.model import MODEL_NAME, build_toy_model
from chandlery_pipelines.simulation.observe import PIXELS, simulate_supernovae


@dataclass(frozen=True, slots=True)
class Programme:
    """The files of a simulated programme.

    Attributes
    ----------
    model : pathlib.Path
        The directory of the toy light-curve model, to add to a survey.
    data : pathlib.Path
        The directory of the catalog, photometry and spectra, to ingest.
    truths : tuple of Truth
        The true parameters of each supernova.
    """

    directory: Path
    design: Design
    truths: tuple[Truth, ...] = ()

    @property
    def model(self) -> Path:
        return self.directory / MODEL_NAME

    @property
    def data(self) -> Path:
        return self.directory / "data"

    @property
    def catalog(self) -> Path:
        return self.data / "catalog.csv"

    @property
    def photometry(self) -> Path:
        """The directory with ``NAME.csv`` for each supernova."""
        return self.data / "photometry"

    @property
    def spectra(self) -> Path:
        """The directory with ``NAME-1.txt``, ``NAME-2.txt``... for each supernova."""
        return self.data / "spectra"


def write_programme(directory: Path, design: Design, pixel_stride: int = 1) -> Programme:
    """Simulate a programme, and write its model, catalog, light curves and spectra.

    Parameters
    ----------
    directory : pathlib.Path
        The output directory. It is created if necessary.
    design : Design
        The parameters of the simulation.
    pixel_stride : int
        Write every so many of a spectrum's pixels, which are 4 Å apart.

    Returns
    -------
    Programme
        The paths of the files, and the true parameters.
    """
    paths = Programme(directory, design)
    for path in (paths.model, paths.photometry, paths.spectra):
        path.mkdir(parents=True, exist_ok=True)
    for name, content in build_toy_model().files.items():
        (paths.model / name).write_bytes(content)

    truths = []
    for supernova in simulate_supernovae(design):
        name = supernova.truth.name
        truths.append(supernova.truth)
        if len(supernova.photometry.mjd):
            (paths.photometry / f"{name}.csv").write_text(_format_photometry(supernova.photometry))
        for number, spectrum in enumerate(supernova.spectra, 1):
            content_text = _format_spectrum(spectrum, pixel_stride)
            (paths.spectra / f"{name}-{number}.txt").write_text(content_text)
    paths.catalog.write_text(_format_catalog(truths))
    return Programme(directory, design, tuple(truths))


def _format_catalog(truths: list[Truth]) -> str:
    return "name,ra,dec,z_helio,mw_ebv,sn_type\n" + "".join(
        f"{truth.name},{truth.ra},{truth.dec},{truth.params.z_helio},{truth.params.mw_ebv},Ia\n"
        for truth in truths
    )


def _format_photometry(curve: Photometry) -> str:
    columns = curve.mjd, curve.band, curve.flux, curve.flux_err, curve.mag_system
    return "name,instrument,mjd,band,flux,flux_err,zp,mag_system\n" + "".join(
        f"{curve.name},{curve.instrument},{mjd},{band},{flux:.1f},{flux_err:.1f},{ZERO_POINT},{system}\n"
        for mjd, band, flux, flux_err, system in zip(
            *(column.tolist() for column in columns), strict=True
        )
    )


def _format_spectrum(spectrum: Spectrum, pixel_stride: int) -> str:
    assert spectrum.flux_err is not None
    header = (
        f"# OBJECT: {spectrum.name}\n# MJD: {spectrum.mjd}\n# INSTRUMENT: {spectrum.instrument}\n"
        "# COMMENT: simulated by Chandlery\n"
    )
    values = np.column_stack((spectrum.flux, spectrum.flux_err))[::pixel_stride].ravel()
    return header + _build_row_format(pixel_stride) % tuple(values.tolist())


@cache
def _build_row_format(pixel_stride: int) -> str:
    """Build one format string for a whole spectrum: several times as fast as ``numpy.savetxt``."""
    return "".join(f"{wave:.1f} %.4e %.2e\n" for wave in PIXELS[::pixel_stride])
