"""Read the template tables that He, Wang & Huang (2018) published."""

from pathlib import Path

import numpy as np
from scipy.linalg import null_space

from chandlery_pipelines.arrays import Floats
from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.fpca.basis import N_SCORES, Basis, Template
from chandlery_pipelines.fpca.settings import BANDS, BasisKind
from chandlery_pipelines.fpca.splines import (
    KNOT_STEP,
    PHASE_MAX,
    PHASE_MIN,
    TAIL_START,
    build_spline_space,
)
from chandlery_pipelines.fpca.training.moments import BROAD_PRIOR
from chandlery_pipelines.fpca.training.train import INITIAL_SCATTER

COLUMNS = ("phase", "mean", *(f"FPC{k + 1}" for k in range(N_SCORES)))


def read_published_basis(directory: Path, kind: BasisKind = BasisKind.SPECIFIC) -> Basis:
    """Read ``bandSpecific_B.txt`` and so on, or ``bandVague.txt``, and assign a broad prior.

    The functions keep their signs and scale, so that scores are comparable with the paper's.
    """
    if kind is BasisKind.VAGUE:
        return Basis(kind, dict.fromkeys(BANDS, _read_template(directory / "bandVague.txt")))
    return Basis(
        kind, {band: _read_template(directory / f"bandSpecific_{band}.txt") for band in BANDS}
    )


def _read_template(path: Path) -> Template:
    try:
        table = np.loadtxt(path, skiprows=1, ndmin=2)
    except (OSError, ValueError) as error:
        raise ChandleryError(f"cannot read the template table {path}: {error}") from error
    if table.shape[1] != len(COLUMNS) or not np.isfinite(table).all():
        raise ChandleryError(f"{path} should have a number for each of: {' '.join(COLUMNS)}")
    steps = np.diff(table[:, 0])
    if table[0, 0] > PHASE_MIN or table[-1, 0] < TAIL_START + KNOT_STEP or np.any(steps <= 0):
        raise ChandleryError(
            f"the phases of {path} should ascend from {PHASE_MIN:+g} days "
            f"to {TAIL_START + KNOT_STEP:+g} or more"
        )

    phase_max = min(float(table[-1, 0] // KNOT_STEP * KNOT_STEP), PHASE_MAX)
    space, phase = build_spline_space(phase_max), np.linspace(PHASE_MIN, phase_max, 601)
    # The tables are offset from zero at the peak by up to 0.016; the peak magnitude absorbs that.
    functions = np.column_stack(
        [
            np.interp(phase, table[:, 0], column) - np.interp(0, table[:, 0], column)
            for column in table.T[1:]
        ]
    )

    def project_functions(subspace: Floats) -> Floats:
        return subspace @ np.linalg.lstsq(space.splines(phase) @ subspace, functions)[0]

    # The tables' curvature at the first phase is an edge artifact, through which the convexity
    # constraint would bias the scores: in I, prediction errors grow by 60%. Therefore the functions
    # get zero curvature there, except for a mean that is already convex.
    initial_curvature = space.splines([PHASE_MIN], 2)
    coefficients = project_functions(
        space.peak_basis @ null_space(initial_curvature @ space.peak_basis)
    )
    if initial_curvature @ (mean := project_functions(space.peak_basis)[:, 0]) > 0:
        coefficients[:, 0] = mean
    return Template(coefficients, np.zeros(N_SCORES), BROAD_PRIOR, INITIAL_SCATTER, phase_max)
