"""The stored JSON of cuts, in saved samples and runs.

The keys are also the attributes of the SQL type ``survey.cuts``. Version 1 has no
``format_version`` key. Version 2 adds `_OPTIONAL_KEYS`, and is written only if one is set, since
runs are matched by their stored cuts.
"""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

from chandlery.samples.cuts import SPECTRAL_CUT_NAMES, Cuts
from chandlery_pipelines.errors import ChandleryError

CUTS_FORMAT_VERSION = 2
_OPTIONAL_KEYS = ("only", "where", "query", "column_values")


def serialize_cuts(cuts: Cuts) -> dict[str, Any]:
    document = {
        "age": cuts.age,
        "window": cuts.window,
        "z_min": cuts.z_min,
        "z_max": cuts.z_max,
        "max_color": cuts.max_color,
        "max_delta_bv": cuts.max_delta_bv,
        "max_chi2": cuts.max_chi2,
        "min_snr": cuts.min_snr,
        "wave_min": cuts.wave_min,
        "wave_max": cuts.wave_max,
        "exclude_types": list(cuts.exclude_types),
        "exclude_flags": list(cuts.exclude_flags),
        "exclude": list(cuts.exclude),
        "spectra": cuts.spectra,
    }
    optional = {key: value for key in _OPTIONAL_KEYS if (value := getattr(cuts, key))}
    return document | optional | {"format_version": 2} if optional else document


def deserialize_cuts(document: Mapping[str, Any]) -> Cuts:
    if (version := document.get("format_version", 1)) > CUTS_FORMAT_VERSION:
        raise ChandleryError(
            f"The stored cuts have format version {version}, and this release reads up to "
            f"version {CUTS_FORMAT_VERSION}. Upgrade Chandlery."
        )
    return Cuts(
        age=document["age"],
        window=document["window"],
        z_min=document["z_min"],
        z_max=document["z_max"],
        max_color=document["max_color"],
        max_delta_bv=document["max_delta_bv"],
        max_chi2=document["max_chi2"],
        min_snr=document["min_snr"],
        wave_min=document["wave_min"],
        wave_max=document["wave_max"],
        exclude_types=document["exclude_types"],
        exclude_flags=document["exclude_flags"],
        exclude=document["exclude"],
        spectra=document["spectra"],
        **{key: document[key] for key in _OPTIONAL_KEYS if key in document},
    )


def dump_cuts(cuts: Cuts) -> str:
    """Serialize ``cuts`` as JSON text that is equal for equal cuts."""
    return json.dumps(serialize_cuts(cuts), sort_keys=True)


def summarize_cuts(cuts: Cuts) -> dict[str, Any]:
    """Return the cuts for display, with the names and a digest of the user's columns."""
    summary = asdict(replace(cuts, column_values={})) | {"columns": None}
    del summary["column_values"]
    if values := cuts.column_values:
        digest = hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()
        summary["columns"] = f"{', '.join(sorted(values))} ({digest[:8]})"
    return summary


def summarize_applied_cuts(cuts: Cuts) -> dict[str, Any]:
    """Return `summarize_cuts`, without the cuts on spectra if no spectrum is required."""
    summary = summarize_cuts(cuts)
    return {key: summary[key] for key in summary if cuts.spectra or key not in SPECTRAL_CUT_NAMES}
