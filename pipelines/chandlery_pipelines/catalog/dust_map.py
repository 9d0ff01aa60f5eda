"""The reddening map of Schlegel, Finkbeiner & Davis (1998): one image for each Galactic pole."""

import hashlib
import io
import json
import math
import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chandlery_pipelines.arrays import Floats
from chandlery_pipelines.catalog.sky import Position
from chandlery_pipelines.downloads import DownloadError, download_file
from chandlery_pipelines.errors import BadFile
from chandlery_pipelines.lightcurves.dust import SF11_PER_SFD98

# The archive from which the dustmaps package (Green 2018) fetches the map.
DATAVERSE_URL = "https://dataverse.harvard.edu"
_DOI = "10.7910/DVN/EWCNL5"
_FILE_NAMES = {pole: f"SFD_dust_4096_{pole}.fits" for pole in ("ngp", "sgp")}

type RowLoader = Callable[[str, Collection[int]], Mapping[int, NDArray[np.float32]]]
"""Takes a pole and indices of its image's rows, and returns each row's pixels."""


@dataclass(frozen=True, slots=True)
class Hemisphere:
    pole: str
    header: str
    """The FITS header, with the image's size and projection."""
    image: NDArray[np.float32]
    """E(B-V) in mag, on the map's own scale."""


def fetch_dust_map() -> list[Hemisphere]:
    """Download the map, and verify each file against the MD5 sum that the archive publishes."""
    url = f"{DATAVERSE_URL}/api/datasets/:persistentId?persistentId=doi:{_DOI}"
    try:
        entries = json.loads(download_file(url).content)["data"]["latestVersion"]["files"]
        files = {entry["dataFile"]["filename"]: entry["dataFile"] for entry in entries}
        sources = {
            pole: (files[name]["id"], files[name]["md5"]) for pole, name in _FILE_NAMES.items()
        }
    except (ValueError, LookupError, TypeError) as error:
        raise DownloadError(f"{url} does not list the map's files") from error
    hemispheres = []
    for pole, (file_id, expected_md5) in sources.items():
        content = download_file(f"{DATAVERSE_URL}/api/access/datafile/{file_id}").content
        if (md5 := hashlib.md5(content, usedforsecurity=False).hexdigest()) != expected_md5:
            raise DownloadError(f"{_FILE_NAMES[pole]} has the MD5 sum {md5}, not {expected_md5}")
        hemispheres.append(_parse_hemisphere(pole, content))
    return hemispheres


def load_installed_dust_map() -> list[Hemisphere] | None:
    """Return the copy that the dustmaps package has fetched, or None if absent or incomplete."""
    if find_spec("dustmaps") is None:
        return None
    # dustmaps warns when it has no configuration file, although it needs none.
    with warnings.catch_warnings(action="ignore"):
        from dustmaps.std_paths import data_dir
    try:
        return [
            _parse_hemisphere(pole, Path(data_dir(), "sfd", name).read_bytes())
            for pole, name in _FILE_NAMES.items()
        ]
    except OSError, BadFile:
        return None


def query_dust_map(
    positions: Sequence[Position], headers: Mapping[str, str], load_rows: RowLoader
) -> dict[Position, float]:
    """Interpolate E(B-V) bilinearly, in mag on the scale of Schlafly & Finkbeiner (2011).

    ``headers`` has each pole's `Hemisphere.header`. Only the image rows that are needed are loaded.
    """
    from astropy.coordinates import SkyCoord

    galactic = SkyCoord(*np.transpose(positions), unit="deg").galactic
    longitude, latitude = galactic.l.deg, galactic.b.deg
    reddening = np.empty(len(positions))
    for pole, is_selected in (("ngp", latitude >= 0), ("sgp", latitude < 0)):
        if is_selected.any():
            x, y = _project_to_pixels(headers[pole], longitude[is_selected], latitude[is_selected])
            rows = load_rows(
                pole, {*np.floor(y).astype(int).tolist(), *np.ceil(y).astype(int).tolist()}
            )
            reddening[is_selected] = [
                _interpolate_pixel(rows, *point) for point in zip(x, y, strict=True)
            ]
    return dict(zip(positions, (SF11_PER_SFD98 * reddening).tolist(), strict=True))


def _project_to_pixels(header_text: str, longitude: Floats, latitude: Floats) -> tuple[Any, Any]:
    """Return zero-based pixel coordinates, clipped to the image."""
    from astropy.io import fits
    from astropy.wcs import WCS

    header = fits.Header.fromstring(header_text)
    with warnings.catch_warnings(action="ignore"):  # the header predates the WCS standard
        x, y = WCS(header).wcs_world2pix(longitude, latitude, 0)
    return x.clip(0, header["NAXIS1"] - 1), y.clip(0, header["NAXIS2"] - 1)


def _interpolate_pixel(rows: Mapping[int, NDArray[np.float32]], x: float, y: float) -> float:
    columns = [math.floor(x), math.ceil(x)]
    corners = np.array([rows[math.floor(y)][columns], rows[math.ceil(y)][columns]], float)
    return float([1 - y % 1, y % 1] @ corners @ [1 - x % 1, x % 1])


def _parse_hemisphere(pole: str, content: bytes) -> Hemisphere:
    from astropy.io import fits

    try:
        with warnings.catch_warnings(action="ignore"):  # a truncated file also raises
            image, header = fits.getdata(io.BytesIO(content), 0, header=True)
            header_text = header.tostring()
    except Exception as error:  # Astropy raises unrelated types
        raise BadFile(f"{_FILE_NAMES[pole]} is not a complete FITS image: {error}") from error
    return Hemisphere(pole, header_text, image)
