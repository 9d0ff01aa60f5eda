"""A trained model as a JSON document."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from chandlery_pipelines.ranking.predictors.terms import PhaseDrift
from chandlery_pipelines.ranking.storage.settings_format import (
    deserialize_settings,
    serialize_settings,
)
from chandlery_pipelines.ranking.storage.versions import check_format_version
from chandlery_pipelines.ranking.trained_model import TrainedModel
from chandlery_pipelines.ranking.whole_spectrum.term import SpectrumTerm
from chandlery_pipelines.spectra.grid import NAMES

FORMAT_VERSION = 2
"""Version 2 adds ``nested_sigma_int`` and ``spectrum``, and is written only if either is set."""


def serialize_trained_model(model: TrainedModel) -> dict[str, Any]:
    """Encode ``model``. The SQL views of runs read these keys too."""
    drift = model.drift
    document = {
        "name": model.name,
        "n": model.n,
        "absolute_magnitude": model.absolute_magnitude,
        "terms": list(model.terms),
        "coefficients": list(model.coefficients),
        "errors": list(model.errors),
        "sigma_int": model.sigma_int,
        "settings": serialize_settings(model.settings),
        "drift": None if drift is None else {"age": drift.age, "slopes": list(drift.slopes)},
        "eta": model.eta,
        "roughness": None if model.roughness is None else list(model.roughness),
    }
    if model.spectrum or model.nested_sigma_int is not None:
        document |= {
            "format_version": 2,
            "nested_sigma_int": model.nested_sigma_int,
            "spectrum": model.spectrum and _serialize_spectrum_term(model.spectrum),
        }
    return document


def deserialize_trained_model(document: Mapping[str, Any]) -> TrainedModel:
    check_format_version(document, "trained model", FORMAT_VERSION)
    drift, roughness = document["drift"], document["roughness"]
    spectrum = document.get("spectrum")
    return TrainedModel(
        name=document["name"],
        n=document["n"],
        absolute_magnitude=document["absolute_magnitude"],
        terms=tuple(document["terms"]),
        coefficients=tuple(document["coefficients"]),
        errors=tuple(document["errors"]),
        sigma_int=document["sigma_int"],
        settings=deserialize_settings(document["settings"]),
        drift=None if drift is None else PhaseDrift(drift["age"], tuple(drift["slopes"])),
        eta=document["eta"],
        roughness=None if roughness is None else tuple(roughness),
        nested_sigma_int=document.get("nested_sigma_int"),
        spectrum=spectrum and _deserialize_spectrum_term(spectrum),
    )


def _serialize_spectrum_term(term: SpectrumTerm) -> dict[str, Any]:
    return {
        "wavelengths": NAMES[term.bins].tolist(),
        "trend": term.trend.tolist(),
        "weights": term.weights.tolist(),
        "weight_errors": term.weight_errors.tolist(),
        "prior_width": term.prior_width,
        "covariance": [row[: index + 1].tolist() for index, row in enumerate(term.covariance)],
    }


def _deserialize_spectrum_term(document: Mapping[str, Any]) -> SpectrumTerm:
    size = len(document["covariance"])
    lower_triangle = np.zeros((size, size))
    lower_triangle[np.tril_indices(size)] = np.concatenate(document["covariance"])
    return SpectrumTerm(
        bins=np.searchsorted(NAMES, document["wavelengths"]),
        trend=np.array(document["trend"], float),
        weights=np.array(document["weights"], float),
        prior_width=document["prior_width"],
        covariance=lower_triangle + np.tril(lower_triangle, -1).T,
    )
