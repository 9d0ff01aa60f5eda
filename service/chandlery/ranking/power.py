"""``power``: how often the verdict would detect a gain, on samples like the survey's."""

from collections.abc import Mapping, Sequence
from typing import Any

from chandlery.backend import Backend
from chandlery.ranking.inputs.loading import load_screened_sample
from chandlery.ranking.request import ModelSelection, ProgressCallback, RunType, build_request
from chandlery.results.table import ResultTable
from chandlery.samples.snapshots import open_current_snapshot
from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.ranking.power.estimation import MAX_SIZE, PowerResult, estimate_power
from chandlery_pipelines.ranking.sample import Sample
from chandlery_pipelines.ranking.status import MIN_SUPERNOVAE

_DEFAULT_GAINS = (0.0, 0.15, 0.3, 0.5)
_DEFAULT_SIZE_FACTORS = (1, 3, 9)
_COLUMNS = ("n", "gain", "detection_rate", "detection_rate_err", "trials")


def compute_power(
    backend: Backend,
    families: str | Sequence[str],
    options: Mapping[str, Any],
    saved: str | None,
    gains: Sequence[float],
    sizes: Sequence[int],
    trial_count: int,
    progress: ProgressCallback | None = None,
) -> ResultTable:
    """Simulate the verdict of ``rank`` with the same cuts and scoring ``options``."""
    with open_current_snapshot(backend) as conn:
        request, companion = build_request(conn, RunType.RANK, families, options, saved).split()
        if companion and families:
            raise ChandleryError(
                f"{companion.selection.models[0]} has a sample of its own: give it to power alone."
            )
        selection = request.selection
        sample, screening = load_screened_sample(conn, request.cuts, selection.requirements)
    selection.check_sample(sample)
    other_family_count = len(companion.selection.models) if companion else 0
    result = simulate_power(
        sample, selection, other_family_count, trial_count, gains, sizes, progress=progress
    )
    return tabulate_power(result, selection, screening)


def simulate_power(
    sample: Sample,
    selection: ModelSelection,
    other_family_count: int,
    trial_count: int,
    gains: Sequence[float] = (),
    sizes: Sequence[int] = (),
    *,
    first_trial: int = 0,
    progress: ProgressCallback | None = None,
) -> PowerResult:
    """Call `estimate_power`, with the default ``gains`` and ``sizes`` where they are empty."""
    default_sizes = [
        min(max(factor * len(sample), MIN_SUPERNOVAE), MAX_SIZE) for factor in _DEFAULT_SIZE_FACTORS
    ]
    return estimate_power(
        sample,
        selection.models,
        gains or _DEFAULT_GAINS,
        sizes or default_sizes,
        trial_count,
        selection.settings,
        other_family_count=other_family_count,
        first_trial=first_trial,
        progress=progress,
    )


def tabulate_power(result: PowerResult, selection: ModelSelection, screening: str) -> ResultTable:
    rows = [(row.n, row.gain, row.rate, row.rate_err, row.trial_count) for row in result.rates]
    note = (
        f"Each trial injects a random candidate of {', '.join(selection.models)} that lowers the "
        f"σ_pred of {selection.settings.standard}, {result.sigma_pred:.3f} mag, by the fraction "
        f"gain. It counts as detected if a family reaches {result.threshold:.1f}σ after selection."
    )
    return ResultTable(_COLUMNS, rows, notes=[screening, note])
