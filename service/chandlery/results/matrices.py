"""Writers of a square matrix, by file suffix."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from chandlery_pipelines.arrays import Floats


def _write_flattened(path: Path, matrix: Floats) -> None:
    """Write the size, then one element per line, as the Pantheon+ release does."""
    np.savetxt(path, matrix.ravel(), header=str(len(matrix)), comments="")


MATRIX_WRITERS: dict[str, Callable[[Path, Floats], None]] = {
    ".txt": np.savetxt,
    ".csv": partial(np.savetxt, delimiter=","),
    ".cov": _write_flattened,
    ".npy": np.save,
}
