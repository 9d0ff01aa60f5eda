"""A chunk of a run as a JSON document, and its result as a NumPy archive."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from chandlery_pipelines.ranking.results import SCORE_DTYPE
from chandlery_pipelines.ranking.search.chunked_run import Chunk
from chandlery_pipelines.ranking.search.scanner import ChunkResult
from chandlery_pipelines.ranking.storage.npz import pack_arrays, unpack_arrays
from chandlery_pipelines.ranking.storage.versions import check_format_version

CHUNK_FORMAT_VERSION = 2
"""Version 2 adds ``round``, and is written only if that is above 0."""
RESULT_FORMAT_VERSION = 1

_STORED_METRICS = (
    *("gamma", "gamma_err", "gamma_spread", "sigma_int", "wrms", "wrms_err", "wrms_spread"),
    *("sigma_pred", "sigma_pred_err", "rho", "delta", "delta_err", "pearson"),
)
_STORED_SCORE_DTYPE = np.dtype(
    [("rank", "<i4"), ("n", "<i4"), ("wins", "<i4"), ("status", "i1")]
    + [(name, "<f4") for name in _STORED_METRICS]
)
"""NumPy converts between this and ``SCORE_DTYPE`` by field position, not by field name."""


def serialize_chunk(chunk: Chunk) -> dict[str, Any]:
    document: dict[str, Any] = {
        "family": chunk.family,
        "start": chunk.start,
        "stop": chunk.stop,
        "cells": None if chunk.cells is None else list(chunk.cells),
        "scored": chunk.scored,
        "permutation": chunk.permutation,
    }
    if chunk.round_index:
        document |= {"format_version": 2, "round": chunk.round_index}
    return document


def deserialize_chunk(document: Mapping[str, Any]) -> Chunk:
    check_format_version(document, "chunk", CHUNK_FORMAT_VERSION)
    return Chunk(
        family=document["family"],
        start=document["start"],
        stop=document["stop"],
        cells=None if document["cells"] is None else tuple(document["cells"]),
        scored=document["scored"],
        permutation=document["permutation"],
        round_index=document.get("round", 0),
    )


def serialize_chunk_result(result: ChunkResult) -> bytes:
    scores = result.scores.astype(_STORED_SCORE_DTYPE)
    return pack_arrays({"scores": scores, "picks": result.selections})


def deserialize_chunk_result(data: bytes) -> ChunkResult:
    arrays = unpack_arrays(data)
    check_format_version(arrays, "chunk result", RESULT_FORMAT_VERSION)
    return ChunkResult(scores=arrays["scores"].astype(SCORE_DTYPE), selections=arrays["picks"])
