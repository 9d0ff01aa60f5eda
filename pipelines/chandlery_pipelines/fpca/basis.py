"""A basis: for each band a mean curve, four components and the prior of their scores."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from chandlery_pipelines.arrays import Floats
from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.fpca.settings import BasisKind
from chandlery_pipelines.fpca.splines import (
    PHASE_MAX,
    PHASE_MIN,
    SplineSpace,
    build_spline_space,
)

N_SCORES = 4
FORMAT_VERSION = 1
"""Of the JSON of a basis. Version 1 omits the key ``format_version``."""


@dataclass(frozen=True, eq=False)
class Template:
    """g(q) = m + φ0(q) + Σ β_k φ_k(q) in magnitudes, at q rest-frame days from the band's peak."""

    coefficients: Floats
    """B-spline coefficients, a column for each of φ0 to φ4. All are zero and flat at q = 0."""
    score_mean: Floats
    score_cov: Floats
    scatter: float
    """Model error in mag, added in quadrature to each point's error."""
    phase_max: float = PHASE_MAX
    n_curves: int = 0
    """The number of light curves from which the prior was estimated."""
    roughness_penalty: float | None = None
    """Cross-validated in training, as is ``nuclear_penalty``. None for published functions."""
    nuclear_penalty: float | None = None

    @property
    def space(self) -> SplineSpace:
        return build_spline_space(self.phase_max)

    @property
    def phases(self) -> Floats:
        """The half-day phase grid for tables and plots."""
        return np.arange(PHASE_MIN, self.phase_max + 0.25, 0.5)

    def evaluate_functions(self, phase: ArrayLike, derivative: int = 0) -> Floats:
        """Evaluate the mean and the components, or their derivatives.

        Parameters
        ----------
        phase : array_like
            Rest-frame days from this band's peak.
        derivative : int
            The order of the derivative with respect to ``phase``.

        Returns
        -------
        numpy.ndarray
            φ0 to φ4 along a new last axis; NaN outside -10 d to ``phase_max``.
        """
        return self.space.splines(phase, derivative) @ self.coefficients

    def evaluate_curve(self, scores: ArrayLike, phase: ArrayLike, derivative: int = 0) -> Floats:
        """Evaluate the light curve g(q) - m for ``scores``, or its derivative.

        Parameters
        ----------
        scores : array_like
            β1 to β4.
        phase : array_like
            Rest-frame days from this band's peak.
        derivative : int
            The order of the derivative with respect to ``phase``.

        Returns
        -------
        numpy.ndarray
            Magnitudes below the peak, with the shape of ``phase``.
        """
        return self.evaluate_functions(phase, derivative) @ np.append(1.0, scores)

    @cached_property
    def roughness(self) -> Floats:
        """∫ φ_j'' φ_k'' dq, so that δ(q) = Σ δ_k φ_k has ∫ δ''² dq = δᵀ roughness δ."""
        components = self.coefficients[:, 1:]
        return components.T @ self.space.roughness @ components

    @cached_property
    def polynomials(self) -> Floats:
        """(interval, power, function): the functions as piecewise polynomials."""
        return self.space.polynomials @ self.coefficients

    @cached_property
    def shape_constraints(self) -> Floats:
        """Scores are feasible if ``shape_constraints @ (1, *scores)`` is non-negative."""
        return self.space.shape_constraints @ self.coefficients

    @cached_property
    def score_precision(self) -> Floats:
        return np.linalg.inv(self.score_cov).astype(np.float64)

    @cached_property
    def score_cholesky(self) -> Floats:
        return np.linalg.cholesky(self.score_cov).astype(np.float64)

    @cached_property
    def at_day_15(self) -> Floats:
        return self.evaluate_functions(15.0)


@dataclass(frozen=True, slots=True, eq=False)
class Basis:
    """The templates of the rest-frame bands, as ``survey.fpca_definition`` stores them."""

    kind: BasisKind
    templates: Mapping[str, Template]
    """By band. A band with too few training light curves is absent."""

    def to_json(self) -> str:
        """Serialize the basis without loss.

        Returns
        -------
        str
            Deterministic JSON. A survey identifies its stored bases by this text, so the keys and
            their order are fixed.
        """
        templates = {band: _serialize_template(item) for band, item in self.templates.items()}
        return json.dumps({"kind": self.kind.value, "templates": templates})

    @classmethod
    def from_json(cls, text: str) -> Self:
        """Deserialize a basis.

        Parameters
        ----------
        text : str
            The result of ``to_json``, or the column ``survey.fpca_definition.definition``.

        Returns
        -------
        Basis

        Raises
        ------
        ChandleryError
            If the format is newer than ``FORMAT_VERSION``.
        """
        document = json.loads(text)
        if (version := document.get("format_version", 1)) > FORMAT_VERSION:
            raise ChandleryError(
                f"The FPCA basis has format version {version}, and this Chandlery reads up to "
                f"{FORMAT_VERSION}. Upgrade Chandlery."
            )
        templates = {
            band: _deserialize_template(item) for band, item in document["templates"].items()
        }
        return cls(BasisKind(document["kind"]), templates)


def _serialize_template(template: Template) -> dict[str, Any]:
    return {
        "coefficients": template.coefficients.tolist(),
        "score_mean": template.score_mean.tolist(),
        "score_cov": template.score_cov.tolist(),
        "scatter": template.scatter,
        "phase_max": template.phase_max,
        "n_curves": template.n_curves,
        "roughness_penalty": template.roughness_penalty,
        "nuclear_penalty": template.nuclear_penalty,
    }


def _deserialize_template(document: Mapping[str, Any]) -> Template:
    return Template(
        coefficients=np.array(document["coefficients"]),
        score_mean=np.array(document["score_mean"]),
        score_cov=np.array(document["score_cov"]),
        scatter=document["scatter"],
        phase_max=document["phase_max"],
        n_curves=document["n_curves"],
        roughness_penalty=document["roughness_penalty"],
        nuclear_penalty=document["nuclear_penalty"],
    )
