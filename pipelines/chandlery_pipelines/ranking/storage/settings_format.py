"""The settings of a run as a JSON document."""

from collections.abc import Mapping
from typing import Any

from chandlery_pipelines.ranking.settings import STORED_BIN_WIDTH, Settings
from chandlery_pipelines.ranking.storage.versions import check_format_version

FORMAT_VERSION = 2
"""Version 2 adds ``max_repeats`` and ``bin_width``, and is written only if one is set."""


def serialize_settings(settings: Settings) -> dict[str, Any]:
    document = {
        "folds": settings.folds,
        "repeats": settings.repeats,
        "seed": settings.seed,
        "nested": settings.nested,
        "in_sample": settings.in_sample,
        "permutations": settings.permutations,
        "v_pec": settings.v_pec,
        "omega_m": settings.omega_m,
        "h0": settings.h0,
        "correct_velocities": settings.correct_velocities,
        "correct_drift": settings.correct_drift,
        "standard": settings.standard,
        "ages_tried": settings.ages_tried,
    }
    if settings.max_repeats:
        document |= {"format_version": 2, "max_repeats": settings.max_repeats}
    if settings.bin_width != STORED_BIN_WIDTH:
        document |= {"format_version": 2, "bin_width": settings.bin_width}
    return document


def deserialize_settings(document: Mapping[str, Any]) -> Settings:
    check_format_version(document, "settings document", FORMAT_VERSION)
    return Settings(
        folds=document["folds"],
        repeats=document["repeats"],
        seed=document["seed"],
        nested=document["nested"],
        in_sample=document["in_sample"],
        permutations=document["permutations"],
        v_pec=document["v_pec"],
        omega_m=document["omega_m"],
        h0=document["h0"],
        correct_velocities=document["correct_velocities"],
        correct_drift=document["correct_drift"],
        standard=document["standard"],
        ages_tried=document["ages_tried"],
        max_repeats=document.get("max_repeats", 0),
        bin_width=document.get("bin_width", STORED_BIN_WIDTH),
    )
