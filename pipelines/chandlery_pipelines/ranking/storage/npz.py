"""Named arrays as a compressed NumPy archive without pickles."""

import io
from collections.abc import Mapping
from typing import Any

import numpy as np


def pack_arrays(arrays: Mapping[str, Any]) -> bytes:
    buffer = io.BytesIO()
    normalized = {name: _normalize_array(value) for name, value in arrays.items()}
    np.savez_compressed(buffer, allow_pickle=False, **normalized)
    return buffer.getvalue()


def unpack_arrays(data: bytes) -> dict[str, Any]:
    return dict(np.load(io.BytesIO(data), allow_pickle=False))


def _normalize_array(value: Any) -> Any:
    """Use C order and the narrowest string dtype, so that equal values give equal bytes."""
    array = np.array(value, order="C")
    return np.array(array.tolist(), dtype=str) if array.dtype.kind == "U" else array
