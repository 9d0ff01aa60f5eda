"""Models, bands and standard stars from sncosmo's registry.

sncosmo's own downloader accepts a truncated file and caches it, so its loaders are run on files
that are downloaded here.
"""

import gzip
import io
import json
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from chandlery_pipelines.downloads import DownloadError, download_file
from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.lightcurves.band_names import get_usual_system, make_band_key
from chandlery_pipelines.records import Band, ModelFiles, StandardStar

DEFAULT_MODEL = "salt2-4"
STANDARD_STARS = ("vega", "bd17")

_MAX_EDGE_THROUGHPUT = 0.1
"""Relative to the peak. A curve of unverified length that ends above it is taken as truncated."""


class VerifyingMirror:
    """Replaces sncosmo's `DataMirror`. It uses sncosmo's cache only if a download fails."""

    def __init__(self, sncosmo_mirror: Any, directory: Path) -> None:
        self.is_length_verified = True
        """Whether every file so far is known to be complete."""
        self._sncosmo_mirror, self._directory = sncosmo_mirror, directory

    def abspath(self, relpath: str, isdir: bool = False) -> str:
        """Return a local copy of a file or directory. sncosmo's loaders fix this signature."""
        try:
            return str(self._download_path(relpath, isdir))
        except DownloadError:
            cached_path = Path(self._sncosmo_mirror.rootdir(), relpath)
            # sncosmo leaves a partly unpacked directory, which nothing tells from a whole one.
            if not cached_path.is_file():
                raise
            self.is_length_verified = False
            return str(cached_path)

    @cached_property
    def _redirects(self) -> dict[str, str]:
        return json.loads(download_file(self._build_url("redirects.json")).content)

    def _build_url(self, remote_path: str) -> str:
        return self._sncosmo_mirror._remote_root + remote_path

    def _download_path(self, relative_path: str, is_directory: bool) -> Path:
        remote_path = f"{relative_path}.tar.gz" if is_directory else relative_path
        url = self._redirects.get(remote_path) or self._build_url(remote_path)
        download = download_file(url)
        self.is_length_verified &= download.is_length_verified
        # Unlike tarfile, `gzip.decompress` always reaches the checksum at the end.
        content = gzip.decompress(download.content) if url.endswith(".gz") else download.content
        path = self._directory / relative_path
        path.parent.mkdir(parents=True, exist_ok=True)
        if is_directory:
            with tarfile.open(fileobj=io.BytesIO(content)) as archive:
                archive.extractall(path.parent, filter="data")
        else:
            path.write_bytes(content)
        return path


@contextmanager
def open_mirror() -> Iterator[VerifyingMirror]:
    """Route sncosmo's downloads through a `VerifyingMirror`, and translate its errors."""
    from sncosmo import builtins  # slow to import

    sncosmo_mirror = builtins.DATADIR
    with tempfile.TemporaryDirectory() as directory:
        builtins.DATADIR = mirror = VerifyingMirror(sncosmo_mirror, Path(directory))
        try:
            yield mirror
        except Exception as error:  # gzip, tarfile and the parsers raise unrelated types
            raise DownloadError(f"sncosmo's download failed: {error}") from error
        finally:
            builtins.DATADIR = sncosmo_mirror


def fetch_model() -> ModelFiles:
    """Download SALT2.4 (Betoule et al. 2014)."""
    with open_mirror() as mirror:
        directory = mirror.abspath(f"models/salt2/{DEFAULT_MODEL}", isdir=True)
        files = {path.name: path.read_bytes() for path in Path(directory).glob("*.dat")}
    return ModelFiles(DEFAULT_MODEL, files)


def fetch_band(label: str) -> Band:
    from sncosmo.bandpasses import _BANDPASSES

    registered_names = (entry["name"] for entry in _BANDPASSES.get_loaders_metadata())
    name = next(
        (name for name in registered_names if make_band_key(name) == make_band_key(label).lower()),
        None,
    )
    if name is None:
        raise ChandleryError("sncosmo has no band of that name")
    with open_mirror() as mirror:
        curve = _call_loader(_BANDPASSES, name)
        edge_throughput = curve.trans[[0, -1]].max() / curve.trans.max()
        if not mirror.is_length_verified and edge_throughput > _MAX_EDGE_THROUGHPUT:
            raise DownloadError(f"the curve is truncated at {edge_throughput:.0%} of its peak")
    return Band(name, curve.wave, curve.trans, get_usual_system(name), {"ab": 0.0})


def fetch_standard_star(system: str) -> StandardStar:
    from sncosmo.magsystems import _MAGSYSTEMS

    with open_mirror():
        star = _call_loader(_MAGSYSTEMS, system)._refspectrum
    return StandardStar(system, star.wave.copy(), star.flux.copy())


def _call_loader(registry: Any, name: str) -> Any:
    """Load the latest version of ``name``. The registry would keep even a truncated instance."""
    key = max(key for key in registry._loaders if key[0] == name)
    loader, arguments, _ = registry._loaders[key]
    return loader(*arguments, name=name)
