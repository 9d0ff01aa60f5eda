"""The input of a ranking run: supernovae with their SALT fits, spectra and other predictors."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from chandlery_pipelines.arrays import Bools, Floats, Ints, Strings
from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.names import make_name_key
from chandlery_pipelines.ranking.models import RATIO_PATTERN, is_valid_predictor_name
from chandlery_pipelines.spectra.defaults import DEFAULT_RANGE
from chandlery_pipelines.spectra.grid import N_BINS, find_bins_between

OPTIONAL_COLUMNS = ("z_err", "v_pec", "v_pec_err", "host_log_mass")
_SCALAR_COLUMNS = ("z_cmb", "mb", "x1", "c", *OPTIONAL_COLUMNS)


def _coerce_fields(record: Any, dtype: type = float, **shapes: tuple[int, ...]) -> None:
    """Convert fields of the frozen ``record`` to arrays of ``shapes``. None becomes all NaN."""
    for name, shape in shapes.items():
        value = getattr(record, name)
        array = np.full(shape, np.nan) if value is None else np.asarray(value, dtype=dtype)
        if array.shape != shape and (array.size or 0 not in shape):
            raise ChandleryError(f"{name} must have the shape {shape}, not {array.shape}")
        object.__setattr__(record, name, array.reshape(shape))


@dataclass(frozen=True, slots=True, eq=False)
class SampleSpectra:
    """The binned spectra in one age window. A supernova can have any number of them.

    Parameters
    ----------
    owner : array of str, shape (m,)
        The name of each spectrum's supernova.
    phase : array, shape (m,)
        Rest-frame days from B-band maximum.
    flux, corrected : array, shape (m, N_BINS)
        Flux in the rest-frame bins of ``spectra.grid``, before and after the correction for c.
        The scale of each spectrum is arbitrary.
    relative_err : array, shape (m, N_BINS)
        The error of each bin, divided by its flux.
    color_slope : array, shape (N_BINS,)
        d ln(``corrected``) / dc. All spectra share one SALT model, so there is one row.
    tilt_err : array, shape (m,)
        The error of each spectrum's calibration tilt, in magnitudes of B-V.
    age : float
        The center of the window, in rest-frame days from B-band maximum.
    wave_range : (float, float)
        The rest-frame range of the bins that form ratios, in Å.
    scale_variance : array, shape (m, N_BINS), optional
        The variance of ln(flux scale), as in ``BinnedSpectrum``. The default is zero.
    """

    owner: Strings
    phase: Floats
    flux: Floats
    corrected: Floats
    relative_err: Floats
    color_slope: Floats
    tilt_err: Floats
    age: float = 0.0
    wave_range: tuple[float, float] = DEFAULT_RANGE
    scale_variance: Floats = field(default_factory=lambda: np.empty(0))

    def __post_init__(self) -> None:
        per_spectrum, per_bin = (len(self.owner),), (len(self.owner), N_BINS)
        _coerce_fields(self, str, owner=per_spectrum)
        _coerce_fields(self, phase=per_spectrum, tilt_err=per_spectrum, color_slope=(N_BINS,))
        _coerce_fields(self, flux=per_bin, corrected=per_bin, relative_err=per_bin)
        if not np.size(self.scale_variance):
            object.__setattr__(self, "scale_variance", np.zeros(per_bin))
        _coerce_fields(self, scale_variance=per_bin)
        object.__setattr__(self, "age", float(self.age))
        object.__setattr__(self, "wave_range", tuple(map(float, self.wave_range)))

    @property
    def bins(self) -> Ints:
        return find_bins_between(*self.wave_range)

    def select_supernovae(self, names: Strings) -> Self:
        """Return the spectra of ``names`` in canonical order, with NaN outside ``wave_range``."""
        sort_keys = (*self.flux[:, self.bins[:2]].T, self.tilt_err, self.phase, self.owner)
        order = np.lexsort(sort_keys)
        rows = order[np.isin(self.owner[order], names)]
        is_outside = np.isin(np.arange(N_BINS), self.bins, invert=True)
        arrays = self.flux, self.corrected, self.relative_err
        if np.array_equal(rows, np.arange(len(order))) and all(
            np.isnan(array[:, is_outside]).all() for array in arrays
        ):
            return self  # The spectra of 50,000 supernovae take 0.6 GB, too much to copy each time.
        spectra = self.take_rows(rows)
        for array in spectra.flux, spectra.corrected, spectra.relative_err:
            array[:, is_outside] = np.nan
        return spectra

    def take_rows(self, rows: Ints) -> Self:
        names = (
            "owner",
            "phase",
            "flux",
            "corrected",
            "relative_err",
            "tilt_err",
            "scale_variance",
        )
        return replace(self, **{name: getattr(self, name)[rows] for name in names})


@dataclass(frozen=True, slots=True, eq=False)
class Predictor:
    """A named quantity with one value for each supernova of a sample.

    Parameters
    ----------
    name : str
        Its name in a model, such as ``pew_si5972``.
    measured, err : array, shape (n,)
        The values and their standard errors, in any one unit. NaN means missing.
    indicator : bool
        Whether it is measured from spectra, so that the wildcard S includes it.
    color_slope : array, shape (n,), optional
        Its derivative with respect to c, for a color-corrected ratio that comes from a table.
        ``err`` then excludes the error of c.
    """

    name: str
    measured: Floats
    err: Floats
    indicator: bool = True
    color_slope: Floats | None = None

    def __post_init__(self) -> None:
        _coerce_fields(self, measured=(len(self.measured),), err=(len(self.measured),))
        if self.color_slope is not None:
            _coerce_fields(self, color_slope=(len(self.measured),))
        if not is_valid_predictor_name(self.name):
            raise ChandleryError(f"{self.name!r} cannot be the name of a predictor")
        if (self.err < 0).any():
            raise ChandleryError(f"{self.name} has a negative error")

    def take_rows(self, rows: Ints) -> Self:
        slope = None if self.color_slope is None else self.color_slope[rows]
        return replace(self, measured=self.measured[rows], err=self.err[rows], color_slope=slope)

    @classmethod
    def from_measurements(
        cls,
        name: str,
        names: Sequence[str] | Strings,
        owner: Sequence[str] | Strings,
        measured: Floats,
        err: Floats,
        noise_err: Floats | None = None,
    ) -> Self:
        """Compute the weighted mean (B11 §4.1) of the measurements of each supernova in ``names``.

        ``owner``, ``measured`` and the errors have one row for each spectrum. Only ``noise_err``,
        by default all of ``err``, averages down. The error of the mean is at least the weighted
        standard deviation.
        """
        row_by_name = {supernova: row for row, supernova in enumerate(names)}
        rows = np.array([row_by_name.get(supernova, -1) for supernova in owner], dtype=np.int64)
        table = np.array([measured, err, err if noise_err is None else noise_err], dtype=float)
        order = np.lexsort(table)  # The sums then do not depend on the order of the rows.
        order = order[(rows[order] >= 0) & np.isfinite(table[:2, order]).all(axis=0)]
        rows, (measured, err, noise) = rows[order], table[:, order]
        noise = np.fmin(noise, err)
        weight = 1 / np.maximum(err, 1e-100) ** 2
        weight /= np.bincount(rows, weight)[rows]

        def compute_mean(values: Floats) -> Floats:
            sums = np.bincount(rows, weight * values, len(row_by_name))
            return np.where(np.bincount(rows, minlength=len(row_by_name)), sums, np.nan)

        mean = compute_mean(measured)
        systematic_err = compute_mean(np.sqrt(err**2 - noise**2))
        formal_variance = compute_mean(weight * noise**2) + systematic_err**2
        scatter_variance = compute_mean((measured - mean[rows]) ** 2)
        return cls(name, mean, np.sqrt(np.maximum(formal_variance, scatter_variance)))


@dataclass(frozen=True, slots=True, eq=False)
class ShapeScores:
    """B-band FPCA scores, for the functional term Q = Σ δₖβₖ of He et al. (2018).

    Parameters
    ----------
    scores : array, shape (n, k)
        NaN for a supernova without a fit.
    covariance : array, shape (n, k, k)
        The covariance of each supernova's scores.
    roughness : array, shape (k, k)
        ∫ φⱼ″φₖ″ dq of the basis. The penalty adds η δᵀ ``roughness`` δ to χ².
    """

    scores: Floats
    covariance: Floats
    roughness: Floats

    def __post_init__(self) -> None:
        n, k = len(self.scores), len(self.roughness)
        _coerce_fields(self, scores=(n, k), covariance=(n, k, k), roughness=(k, k))


@dataclass(frozen=True, slots=True, eq=False)
class Sample:
    """The supernovae of a run, one in each row, in any order.

    Parameters
    ----------
    names : array of str, shape (n,)
        One name for each supernova. Two spellings of one name count as a duplicate.
    z_cmb : array, shape (n,)
        Redshift in the CMB frame, above 0 and at most 5.
    mb, x1, c : array, shape (n,)
        The SALT parameters: rest-frame peak B magnitude, stretch and color.
    covariance : array, shape (n, 3, 3)
        The covariance of mB, x1 and c.
    z_err : array, shape (n,), optional
        The error of the redshift. In this and the next three, NaN means unknown.
    v_pec, v_pec_err : array, shape (n,), optional
        Peculiar velocity, positive receding, and its error, in km/s.
    host_log_mass : array, shape (n,), optional
        log₁₀ of the host's stellar mass in solar masses, for ``mass_step``.
    spectra : SampleSpectra, optional
        Required for flux ratios.
    predictors : tuple of Predictor, optional
        Line indicators and any other named quantities.
    shape : ShapeScores, optional
        Required for ``Q``.

    Raises
    ------
    ChandleryError
        If an array has the wrong shape, a name is duplicated, or a required value is invalid.
    """

    names: Strings
    z_cmb: Floats
    mb: Floats
    x1: Floats
    c: Floats
    covariance: Floats
    z_err: Floats = None  # type: ignore[assignment]
    v_pec: Floats = None  # type: ignore[assignment]
    v_pec_err: Floats = None  # type: ignore[assignment]
    host_log_mass: Floats = None  # type: ignore[assignment]
    spectra: SampleSpectra | None = None
    predictors: tuple[Predictor, ...] = ()
    shape: ShapeScores | None = None

    def __post_init__(self) -> None:
        n = len(self)
        _coerce_fields(self, str, names=(n,))
        _coerce_fields(self, float, covariance=(n, 3, 3))
        _coerce_fields(self, float, **dict.fromkeys(_SCALAR_COLUMNS, (n,)))
        self._validate_predictors()
        self._validate_rows()

    def _validate_predictors(self) -> None:
        n = len(self)
        lengths = {len(predictor.measured) for predictor in self.predictors}
        if lengths - {n} or (self.shape and len(self.shape.scores) != n):
            raise ChandleryError(f"each predictor needs one row for each of {n} supernovae")
        for name, count in Counter(predictor.name for predictor in self.predictors).items():
            if count > 1 or (self.spectra and RATIO_PATTERN.fullmatch(name)):
                raise ChandleryError(f"the predictor {name} is defined twice")

    def _validate_rows(self) -> None:
        keys = [make_name_key(name) for name in self.names]
        key_counts = Counter(keys)
        self._reject_rows(np.array([key_counts[key] > 1 for key in keys], bool), "is listed twice")
        required = {"z_cmb": self.z_cmb, "mB": self.mb, "x1": self.x1, "c": self.c}
        for label, column in required.items():
            self._reject_rows(~np.isfinite(column), f"has no {label}")
        self._reject_rows((self.z_cmb <= 0) | (self.z_cmb > 5), "needs a redshift above 0, up to 5")
        self._reject_rows(
            ~np.isfinite(self.covariance.sum(axis=(1, 2))), "lacks an error of mB, x1 or c"
        )
        eigenvalues = np.linalg.eigvalsh(self.covariance)
        self._reject_rows(
            eigenvalues[:, 0] < -1e-4 * eigenvalues[:, -1],
            "has a covariance of mB, x1 and c that is not positive semidefinite",
        )

    def _reject_rows(self, is_invalid: Bools, reason: str) -> None:
        if is_invalid.any():
            raise ChandleryError(f"{self.names[is_invalid][0]} {reason}")

    def __len__(self) -> int:
        return len(self.names)

    def sort_by_name(self, keep: Bools | None = None) -> Self:
        """Return the canonical form that all computation starts from.

        Parameters
        ----------
        keep : array of bool, shape (n,), optional
            A mask of the rows to keep. By default all are kept.

        Returns
        -------
        Sample
            A copy with its supernovae, spectra and predictors sorted by name.
        """
        rows = np.argsort(self.names)
        if keep is not None:
            rows = rows[keep[rows]]
        names = self.names[rows]
        return self.take_rows(rows, names, self.spectra and self.spectra.select_supernovae(names))

    def take_rows(self, rows: Ints, names: Strings, spectra: SampleSpectra | None) -> Self:
        """Return the supernovae at ``rows``, with ``names`` and ``spectra`` in place of theirs."""
        columns = {name: getattr(self, name)[rows] for name in ("covariance", *_SCALAR_COLUMNS)}
        predictors = tuple(
            predictor.take_rows(rows)
            for predictor in sorted(self.predictors, key=lambda predictor: predictor.name)
        )
        if shape := self.shape:
            shape = replace(shape, scores=shape.scores[rows], covariance=shape.covariance[rows])
        return replace(
            self, **columns, names=names, spectra=spectra, predictors=predictors, shape=shape
        )
