"""Invariance of a run under row order, chunking, flux scale and serialization."""

import json
from dataclasses import asdict, replace
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.ranking_samples import get_range_around_signal, simulate_sample
from chandlery_pipelines.ranking.run import compare, rank
from chandlery_pipelines.ranking.sample import Predictor, ShapeScores
from chandlery_pipelines.ranking.search import scanner
from chandlery_pipelines.ranking.search.chunked_run import ChunkedRun
from chandlery_pipelines.ranking.settings import Settings
from chandlery_pipelines.ranking.storage.chunk_format import (
    deserialize_chunk,
    deserialize_chunk_result,
    serialize_chunk,
    serialize_chunk_result,
)
from chandlery_pipelines.ranking.storage.sample_format import deserialize_sample, serialize_sample
from chandlery_pipelines.ranking.storage.settings_format import (
    deserialize_settings,
    serialize_settings,
)

FAMILIES = "R", "x1+c+Rc", "c+Rc+Rc", "c+S", "S/S"
SETTINGS = Settings(repeats=2, permutations=1, correct_drift=True)
SEEDS = st.integers(0, 1000)
with_few_examples = settings(max_examples=6)


def simulate_sample_with_indicators(seed):
    sample, rng = (
        simulate_sample(30, seed, 0.3, get_range_around_signal(5)),
        np.random.default_rng(seed),
    )
    values = np.where(rng.random((4, 30)) < 0.1, np.nan, rng.normal(5, 1, (4, 30)) + sample.x1)
    lines = (Predictor(f"line{i}", row, np.full(30, 0.1)) for i, row in enumerate(values))
    return replace(sample, predictors=tuple(lines))


def summarize_run(run):
    rankings = (run.standard, *run.rankings)
    residuals = [ranking.winner.residuals.tobytes() for ranking in rankings]
    return run.rows(None), run.verdict, residuals, [ranking.winner.model for ranking in rankings]


def reorder_fields(record, rows, *names):
    return replace(record, **{name: getattr(record, name)[rows] for name in names})


@with_few_examples
@given(SEEDS)
def test_results_are_bitwise_independent_of_row_order(seed):
    sample, rng = simulate_sample_with_indicators(seed), np.random.default_rng(seed)
    rows, spectra = rng.permutation(30), rng.permutation(len(sample.spectra.owner))
    per_spectrum = "owner", "phase", "flux", "corrected", "relative_err", "tilt_err"
    shuffled = replace(
        reorder_fields(sample, rows, "names", "z_cmb", "mb", "x1", "c", "covariance"),
        spectra=reorder_fields(sample.spectra, spectra, *per_spectrum),
        predictors=tuple(
            reorder_fields(p, rows, "measured", "err") for p in sample.predictors[::-1]
        ),
    )
    assert serialize_sample(shuffled) == serialize_sample(sample)
    assert summarize_run(rank(shuffled, FAMILIES, SETTINGS)) == summarize_run(
        rank(sample, FAMILIES, SETTINGS)
    )


@with_few_examples
@given(SEEDS, st.integers(1, 7), st.sampled_from([1, 5000, 10**6]))
def test_results_are_bitwise_independent_of_chunking_and_serialization(
    seed, chunk_count, batch_size
):
    sample = simulate_sample_with_indicators(seed)
    expected = summarize_run(rank(sample, FAMILIES, SETTINGS, threads=1))
    stored = deserialize_sample(serialize_sample(sample))
    run, results = (
        ChunkedRun(
            stored, FAMILIES, deserialize_settings(serialize_settings(SETTINGS)), chunk_count
        ),
        {},
    )
    with patch.object(scanner, "MAX_BATCH_RESIDUALS", batch_size):
        while pending_chunks := run.list_pending_chunks(results):
            for chunk in reversed(pending_chunks):
                received = deserialize_chunk(json.loads(json.dumps(serialize_chunk(chunk))))
                data = serialize_chunk_result(run.compute_chunk(received))
                results[received] = deserialize_chunk_result(data)
        assert summarize_run(run.combine_results(results)) == expected


@with_few_examples
@given(SEEDS)
def test_results_are_independent_of_the_scale_of_each_spectrum(seed):
    sample = simulate_sample_with_indicators(seed)
    spectra = sample.spectra
    scale = 10 ** np.random.default_rng(seed).uniform(-18, 3, (len(spectra.owner), 1))
    scaled = replace(spectra, flux=spectra.flux * scale, corrected=spectra.corrected * scale)
    runs = [rank(s, FAMILIES[:3], SETTINGS) for s in (sample, replace(sample, spectra=scaled))]
    for original, rescaled in zip(runs[0].rows(3), runs[1].rows(3), strict=True):
        assert asdict(original) == pytest.approx(asdict(rescaled), abs=1e-6)


def test_a_candidate_scores_alone_as_it_does_in_a_scan():
    sample = simulate_sample_with_indicators(0)
    for row in rank(sample, FAMILIES, Settings(nested=False)).rows(2):
        named_row = compare(sample, [row.model]).rows()[0]
        assert replace(named_row, family=row.family, rank=row.rank) == row


def test_a_serialized_sample_keeps_its_optional_fields():
    rng = np.random.default_rng(0)
    shape = ShapeScores(rng.normal(size=(30, 4)), np.tile(np.eye(4), (30, 1, 1)), np.eye(4))
    dm15 = Predictor("dm15", rng.random(30), rng.random(30), indicator=False)
    sample = replace(
        simulate_sample_with_indicators(0),
        shape=shape,
        v_pec=rng.normal(size=30),
        predictors=(dm15,),
    )
    stored = deserialize_sample(serialize_sample(sample))
    assert (stored.shape.scores == shape.scores).all()
    assert (stored.v_pec == sample.v_pec).all()
    assert (stored.predictors[0].name, stored.predictors[0].indicator) == ("dm15", False)
    assert stored.spectra.wave_range == sample.spectra.wave_range
    assert serialize_sample(stored) == serialize_sample(sample)
