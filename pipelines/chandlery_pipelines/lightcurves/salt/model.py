"""A SALT2 or SALT3 model (Guy et al. 2007; Kenworthy et al. 2021) as plain arrays.

sncosmo reads the model's files and defines its surfaces. They are tabulated here once, so that
a worker can load them in milliseconds and fit without importing sncosmo.
"""

import io
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import numpy as np

from chandlery_pipelines.arrays import Floats
from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.records import ModelFiles

NPZ_FORMAT_VERSION = 1
"""The version of the keys and array layouts that `SaltModel.to_bytes` writes."""

_WAVE_STEP = 10.0  # Å
_MAX_CELLS = 2_000_000  # days times wavelength steps: thirty times SALT3's
_COMMON_FILES = ("template_0", "template_1", "color_correction", "color_dispersion")
_REQUIRED_FILES = {
    "salt2": (
        *_COMMON_FILES,
        "lc_dispersion_scaling",
        "lc_relative_variance_0",
        "lc_relative_variance_1",
        "lc_relative_covariance_01",
    ),
    "salt3": (*_COMMON_FILES, "lc_variance_0", "lc_variance_1", "lc_covariance_01"),
}


@dataclass(frozen=True, slots=True, eq=False)
class SaltModel:
    """f_λ(phase, λ) = x0 (M0 + x1 M1) 10^(-0.4 c CL(λ)) in the rest frame, and its scatter."""

    name: str
    kind: str
    """``salt2`` or ``salt3``, which differ in the definition of ``variance``."""
    phases: Floats
    """Days, evenly spaced."""
    wave: Floats
    """Å, evenly spaced."""
    components: Floats
    """M0 and M1 in erg/s/cm²/Å, indexed by wavelength, component and phase."""
    color_curve: Floats
    """CL at each wavelength."""
    color_dispersion: Floats
    """The relative scatter that all points of a band share, at each effective wavelength."""
    variance: Floats
    """V00, V01, V11 and SALT2's error scale, by wavelength, surface and half-step of phase."""

    @property
    def arrays(self) -> tuple[Floats, ...]:
        """The arrays whose digest identifies the model in stored runs. Their order is fixed."""
        return (
            self.phases,
            self.wave,
            self.components,
            self.color_curve,
            self.color_dispersion,
            self.variance,
        )

    def interpolate_color_law(self, wave: Floats) -> Floats:
        """Return CL, in mag for c = 1, at rest-frame Å. It is constant outside the model."""
        return np.interp(wave, self.wave, self.color_curve)

    def to_bytes(self) -> bytes:
        """Serialize the model as an NPZ archive in the format `NPZ_FORMAT_VERSION`."""
        buffer = io.BytesIO()
        np.savez(
            buffer,
            format_version=NPZ_FORMAT_VERSION,
            name=self.name,
            kind=self.kind,
            phases=self.phases,
            wave=self.wave,
            components=self.components,
            color_curve=self.color_curve,
            color_dispersion=self.color_dispersion,
            variance=self.variance,
        )
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        """Deserialize the output of `to_bytes`. An archive without a version has format 1."""
        with np.load(io.BytesIO(content)) as archive:
            version = int(archive.get("format_version", 1))
            if version > NPZ_FORMAT_VERSION:
                raise ChandleryError(
                    f"The stored SALT model has format {version}, and this release reads formats "
                    f"up to {NPZ_FORMAT_VERSION}. Upgrade Chandlery."
                )
            return cls(
                name=str(archive["name"]),
                kind=str(archive["kind"]),
                phases=archive["phases"],
                wave=archive["wave"],
                components=archive["components"],
                color_curve=archive["color_curve"],
                color_dispersion=archive["color_dispersion"],
                variance=archive["variance"],
            )


def load_model(files: ModelFiles) -> SaltModel:
    """Tabulate a model from ``files``, which must have the names that sncosmo expects."""
    return _tabulate_model(files.name, frozenset(files.files.items()))


@lru_cache(maxsize=1)  # ingestion loads a model twice: to validate it and to store it
def _tabulate_model(name: str, contents: frozenset[tuple[str, bytes]]) -> SaltModel:
    files = ModelFiles(name, dict(contents))
    source = build_sncosmo_source(files)
    phase_span, wave_span = (
        source.maxphase() - source.minphase(),
        source.maxwave() - source.minwave(),
    )
    if not (source.minphase() <= -10 and source.maxphase() >= 20):
        raise ChandleryError("The model does not cover the phases from -10 to +20 d.")
    if not (source.minwave() <= 3600 and source.maxwave() >= 7000):
        raise ChandleryError("The model does not cover the B and V bands, in Å.")
    if phase_span * wave_span / _WAVE_STEP > _MAX_CELLS:
        raise ChandleryError("The model spans too many phases and wavelengths.")

    phases = np.linspace(source.minphase(), source.maxphase(), round(phase_span) + 1)
    half_steps = np.linspace(phases[0], phases[-1], 2 * phases.size - 1)
    wave = np.linspace(source.minwave(), source.maxwave(), round(wave_span / _WAVE_STEP) + 1)

    def tabulate_surfaces(keys: tuple[str, ...], grid_phases: Floats) -> Floats:
        # sncosmo has no public accessor for its surfaces; a test compares fits with sncosmo's.
        surfaces = [source._model[key](grid_phases, wave).T for key in keys if key in source._model]
        return np.stack(surfaces, axis=1).copy(order="C")

    model = SaltModel(
        name=files.name,
        kind=_detect_kind(files),
        phases=phases,
        wave=wave,
        components=tabulate_surfaces(("M0", "M1"), phases),
        color_curve=source.colorlaw(wave),
        color_dispersion=source._colordisp(wave),
        variance=tabulate_surfaces(("LCRV00", "LCRV01", "LCRV11", "errscale"), half_steps),
    )
    if not all(np.isfinite(array).all() for array in model.arrays):
        raise ChandleryError("The model contains NaN or infinite values.")
    return model


def build_sncosmo_source(files: ModelFiles) -> Any:
    """Load ``files`` as an ``sncosmo.Source``."""
    import sncosmo  # slow to import

    kind = _detect_kind(files)
    names = [f"{kind}_{part}.dat" for part in _REQUIRED_FILES[kind]]
    if missing_names := [name for name in names if name not in files.files]:
        raise ChandleryError(f"The model lacks {', '.join(missing_names)}.")
    with TemporaryDirectory() as directory:
        for name in names:
            Path(directory, name).write_bytes(files.files[name])
        source = sncosmo.SALT3Source if kind == "salt3" else sncosmo.SALT2Source
        try:
            return source(modeldir=directory, name=files.name)
        except Exception as error:  # sncosmo's parsers raise many types for a damaged file
            raise ChandleryError(f"The model has a damaged file: {error}") from error


def _detect_kind(files: ModelFiles) -> str:
    return "salt3" if "salt3_template_0.dat" in files.files else "salt2"
