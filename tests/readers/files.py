"""Builders of small files in each format, and shortcuts for reading them."""

import io
import tarfile
import zipfile

import astropy.units as u
import numpy as np
from astropy.io import fits
from specutils.utils.wcs_utils import vac_to_air

from chandlery_pipelines.options import ReadOptions
from chandlery_pipelines.readers.registry import read_file
from chandlery_pipelines.readers.source import SourceFile

WAVE = np.linspace(4000.0, 7000.0, 25)
FLUX = np.linspace(2e-15, 0.8e-15, 25)
ERROR = np.full(25, 3e-17)

SNANA = """SURVEY: COMBINED(CFA3S)
SNID: 2001C
IAUC: 2001C
RA: 104.90042 deg
DECL: 59.51711 deg
MWEBV: 0.070 (SFD98)
REDSHIFT_HELIO: 0.0109 +- 0.0001
REDSHIFT_CMB: 0.0111 +- 0.0001
VPEC: -78.3 +- 250.0
HOSTGAL_LOGMASS: -9.0 +- -9.0
SNTYPE: 1
NOBS: 3
NVAR: 7
VARLIST: MJD FLT FIELD FLUXCAL FLUXCALERR
OBS: 51933.25 a NULL 16443.7 538.7
OBS: 51933.25 A NULL -20.5 30.0
OBS: 51957.125 b NULL 9471.1 238.5
END:
"""

SNOOPY = """SN2006ax 0.0167 171.0144 -12.2914
filter B
815.5 15.0 0.01
816.5 17.5 0.02
filter V0
815.6 15.0 0.01
filter Rs
815.7 15.0 0.01
"""

ZTF = """# Requested input R.A. = 210.5 degrees
# Requested input Dec. = -9.75 degrees
# Order of columns below:
 index, filter, infobitssci, zpdiff, jd, forcediffimflux, forcediffimfluxunc, procstatus
#
 0 ZTF_g 0 26.0 2458242.5 null null 56,57,61
 1 ZTF_r 0 25.0 2458243.5 100.5 10.0 56,57
 2 ZTF_g 33554432 25.0 2458244.5 70.0 10.0 0
 3 ZTF_g 0 27.5 2458245.5 -12.0 10.0 0
# ---------END---------
"""

ATLAS = """###MJD m dm uJy duJy F err chi/N RA Dec Obs
60316.125 17.349 0.089 417 37 o 0 1.0 65.00165 -54.93795 04a60316o0180o
60316.25 -17.672 0.077 -310 24 c 0 1.0 65.00165 -54.93795 04a60316o0187c
60316.5 17.0 0.077 500 24 c 3 1.0 65.00165 -54.93795 04a60316o0188c
"""

FITRES = """NVAR: 12
VARNAMES: CID IDSURVEY TYPE zHEL zHELERR zHD PKMJD x1 x1ERR c cERR mB mBERR

SN: 2011fe 51 1 0.00082 0.00002 0.00122 55815.0 -0.548 0.134 -0.108 0.040 9.584 0.033
SN: 1253 1 120 0.262 0.0005 0.261 53634.1 -0.92 0.4 0.03 0.04 -9.0 -9.0
"""


def read_content(content, name="file.txt", **options):
    content = content.encode() if isinstance(content, str) else content
    return read_file(SourceFile(name, content, ReadOptions(**options)))


def read_spectrum(content, name="file.txt", **options):
    (spectrum,) = read_content(content, name, **options).spectra
    return spectrum


def read_light_curve(content, name="file.txt", **options):
    (light_curve,) = read_content(content, name, **options).photometry
    return light_curve


def format_columns(*arrays, header="", delimiter=" "):
    rows = zip(*(arrays or (WAVE, FLUX, ERROR)), strict=True)
    body = "".join(delimiter.join(f"{cell:.10e}" for cell in row) + "\n" for row in rows)
    return (header + "\n" if header else "") + body


def to_air(wave):
    return vac_to_air(wave * u.AA, method="Morton2000").value


def to_magnitude(flux):
    return 27.5 - 2.5 * np.log10(flux)


def serialize_fits(*hdus):
    if not isinstance(hdus[0], fits.PrimaryHDU):
        hdus = (fits.PrimaryHDU(), *hdus)
    buffer = io.BytesIO()
    fits.HDUList(list(hdus)).writeto(buffer)
    return buffer.getvalue()


def make_primary_hdu(data=None, **cards):
    """Build a primary HDU. Keywords are upper-cased, and ``__`` becomes a hyphen."""
    return fits.PrimaryHDU(
        data, fits.Header({keyword.replace("__", "-"): value for keyword, value in cards.items()})
    )


def make_image_hdu(data=FLUX, **cards):
    return make_primary_hdu(
        data, **{"crval1": 4000.0, "cdelt1": 125.0, "bunit": "erg/cm2/s/A"} | cards
    )


def make_table_hdu(name, content, units=None):
    def make_column(key, cells):
        array = np.asarray(cells)
        size = array.shape[1] if array.ndim == 2 else ""
        fits_format = {"U": "20A", "b": "L", "i": "J"}.get(array.dtype.kind, f"{size}D")
        return fits.Column(key, fits_format, (units or {}).get(key), array=array)

    return fits.BinTableHDU.from_columns(
        [make_column(*item) for item in content.items()], name=name
    )


def make_snana_pair():
    head = {
        "SNID": ["03D1aw", "1253"],
        "IAUC": ["UNKNOWN", "2005fd"],
        "PTROBS_MIN": [1, 4],
        "PTROBS_MAX": [2, 4],
        "REDSHIFT_HELIO": [-9.0, 0.262],
        "REDSHIFT_FINAL": [0.58, 0.261],
    }
    phot = {
        "MJD": [52881.5, 52882.5, -777.0, 53630.25],
        "BAND": ["SDSS-i", "SDSS-r", "-", "SDSS-g"],
        "FLUXCAL": [13.5, 7.75, -777.0, 40.0],
        "FLUXCALERR": [2.5, 1.5, -777.0, 3.0],
    }
    return {
        f"SET_{extension}.FITS": serialize_fits(
            make_primary_hdu(survey="SDSS"), make_table_hdu(extension, table)
        )
        for extension, table in (("HEAD", head), ("PHOT", phot))
    }


def make_tar(files, mode="w:gz"):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=mode) as archive:
        for name, content in files.items():
            content = content.encode() if isinstance(content, str) else content
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def make_zip(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()
