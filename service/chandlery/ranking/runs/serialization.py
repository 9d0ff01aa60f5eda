"""The stored format of a run's request, in ``store.run``.

A run is never recomputed or rewritten, so every released format version must stay readable.
Its cuts, settings, input arrays and trained models are documents with serializers of their own.
"""

from typing import Any

from chandlery.ranking.request import ModelSelection, RunRequest, RunType
from chandlery.samples.serialization import deserialize_cuts, serialize_cuts
from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.ranking.storage.settings_format import (
    deserialize_settings,
    serialize_settings,
)

RUN_FORMAT_VERSION = 1
"""Increment it when the stored request, provenance or scores change in layout or meaning."""


def serialize_request(request: RunRequest) -> dict[str, Any]:
    """Return the columns of ``store.run`` that hold ``request``."""
    return {
        "format_version": RUN_FORMAT_VERSION,
        "kind": request.selection.run_type.value,
        "models": list(request.selection.models),
        "settings": serialize_settings(request.selection.settings),
        "cuts": serialize_cuts(request.cuts),
        "sample": request.saved_sample,
    }


def deserialize_request(row: Any) -> RunRequest:
    """Read the request from a row of ``store.run`` or ``survey.cv_run``."""
    if row.format_version > RUN_FORMAT_VERSION:
        raise ChandleryError(
            f"Run {row.run_id} has format version {row.format_version}, and this release reads up "
            f"to version {RUN_FORMAT_VERSION}. Upgrade Chandlery."
        )
    settings = deserialize_settings(row.settings)
    selection = ModelSelection(RunType(row.kind), tuple(row.models), settings)
    return RunRequest(selection, deserialize_cuts(row.cuts), row.sample)
