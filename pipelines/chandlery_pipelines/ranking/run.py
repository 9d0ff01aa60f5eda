"""The entry points that compute a whole run in this process."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.ranking.models import DEFAULT_FAMILIES, parse_model
from chandlery_pipelines.ranking.results import RunResult, Winner
from chandlery_pipelines.ranking.sample import Sample
from chandlery_pipelines.ranking.search.chunked_run import Chunk, ChunkedRun
from chandlery_pipelines.ranking.search.scanner import ChunkResult
from chandlery_pipelines.ranking.settings import DEFAULT_SETTINGS, Settings
from chandlery_pipelines.ranking.trained_model import TrainedModel

_MAX_CONCURRENT_SUPERNOVAE = 300_000
"""Threads times supernovae. It bounds the memory on a machine with many cores."""


def rank(
    sample: Sample,
    families: Sequence[str] = DEFAULT_FAMILIES,
    settings: Settings = DEFAULT_SETTINGS,
    threads: int | None = None,
    progress: Callable[[int, int], None] | None = None,
    *,
    exact: bool = False,
) -> RunResult:
    """Cross-validate every candidate of each family, and compare it with the standard model.

    Parameters
    ----------
    sample : Sample
        The supernovae. One that lacks an input of any model, other than a line indicator, is
        excluded for all models.
    families : sequence of str
        Families such as ``"c+Rc"``, or named models such as ``"c+Rc_6420_5290"``.
    settings : Settings
        The folds, the seed, the cosmology and the standard model.
    threads : int, optional
        Number of threads, by default one for each available CPU. It does not affect the result.
    progress : callable, optional
        Called after each chunk as ``progress(completed_count, total_count)``. The total can grow.
    exact : bool
        Fit every training set of every ratio, even with 1,000 supernovae or more. It takes about
        ten times as long, and changes a score by less than 0.0001 mag.

    Returns
    -------
    RunResult
        The scores of all candidates in magnitudes, each family's winner, and the verdict.

    Raises
    ------
    ChandleryError
        If a name is invalid, or the sample cannot support a model or the settings.
    """
    max_threads = max(1, _MAX_CONCURRENT_SUPERNOVAE // max(len(sample), 1))
    threads = threads or min(os.process_cpu_count() or 1, max_threads)
    # Short chunks limit the latency of progress updates and of KeyboardInterrupt.
    chunks_per_family = threads * min(max(2, len(sample) // 50), 8)
    run = ChunkedRun(sample, families, settings, chunks_per_family, exact)
    results: dict[Chunk, ChunkResult] = {}
    with ThreadPoolExecutor(threads) as pool:
        while chunks := run.list_pending_chunks(results):
            total_count = len(results) + len(chunks)
            for chunk, result in zip(chunks, pool.map(run.compute_chunk, chunks), strict=True):
                results[chunk] = result
                if progress:
                    progress(len(results), total_count)
    return run.combine_results(results)


def compare(
    sample: Sample, models: Sequence[str], settings: Settings = DEFAULT_SETTINGS
) -> RunResult:
    """Cross-validate named models, and rank them together with the standard model.

    Parameters
    ----------
    sample : Sample
        The supernovae, as for `rank`.
    models : sequence of str
        Names without wildcards, such as ``"c+Rc_6420_5290"``.
    settings : Settings
        As for `rank`, but ``nested`` is ignored.

    Returns
    -------
    RunResult
        The scores in magnitudes. ``verdict`` is None, since the search that selected the models
        is unknown.

    Raises
    ------
    ChandleryError
        If a name is invalid or is a family, or the sample cannot support a model or the settings.
    """
    for model in map(parse_model, models):
        if model.is_family:
            raise ChandleryError(
                f"{model.name} is a family: scan it with rank, or name one of its models, "
                "such as c+Rc_6420_5290 or x1+c+v_abs_si6355"
            )
    return rank(sample, models, replace(settings, nested=False))


def cross_validate_model(
    sample: Sample, model: str, settings: Settings = DEFAULT_SETTINGS, *, require_all: bool = False
) -> Winner:
    """Train one named model, and compute its held-out residuals.

    With ``require_all``, a supernova that the run would exclude raises ChandleryError instead.
    """
    run = compare(sample, [model], replace(settings, permutations=0))
    ranking = run.rankings[0] if run.rankings else run.standard
    if require_all and len(run.left_out):
        raise ChandleryError(f"{ranking.family} needs an input that {run.left_out[0]} lacks")
    if ranking.winner is None:
        raise ChandleryError(f"{ranking.family} has no score: {ranking.list_entries()[0].reason}")
    return ranking.winner


def train_model(sample: Sample, model: str, settings: Settings = DEFAULT_SETTINGS) -> TrainedModel:
    """Fit one named model to all the supernovae that have its predictors."""
    return cross_validate_model(sample, model, settings).model
