"""The serializers, against the files that commit 8209137 wrote (released/generate.py)."""

import io
import json
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import pytest

from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.ranking.search.chunked_run import Chunk, ChunkedRun
from chandlery_pipelines.ranking.settings import Settings
from chandlery_pipelines.ranking.storage.chunk_format import (
    deserialize_chunk,
    deserialize_chunk_result,
    serialize_chunk,
    serialize_chunk_result,
)
from chandlery_pipelines.ranking.storage.model_format import (
    deserialize_trained_model,
    serialize_trained_model,
)
from chandlery_pipelines.ranking.storage.npz import pack_arrays, unpack_arrays
from chandlery_pipelines.ranking.storage.sample_format import deserialize_sample, serialize_sample
from chandlery_pipelines.ranking.storage.settings_format import (
    deserialize_settings,
    serialize_settings,
)

RELEASED_DIRECTORY = Path(__file__).parent / "released"
DOCUMENTS = json.loads((RELEASED_DIRECTORY / "documents.json").read_text())
SAMPLE = (RELEASED_DIRECTORY / "sample.npz").read_bytes()
CHUNK_RESULT = (RELEASED_DIRECTORY / "chunk_result.npz").read_bytes()
SETTINGS = Settings(folds=6, repeats=2, seed=3, h0=68.0, correct_drift=True)
CHUNK = Chunk("c+Rc", 2, 5, cells=(0, 7))

DOCUMENT_FORMATS = [
    (DOCUMENTS["settings"], serialize_settings, deserialize_settings),
    (DOCUMENTS["chunk"], serialize_chunk, deserialize_chunk),
    (DOCUMENTS["model"], serialize_trained_model, deserialize_trained_model),
]
ARCHIVE_FORMATS = {
    "sample": (SAMPLE, serialize_sample, deserialize_sample),
    "chunk result": (CHUNK_RESULT, serialize_chunk_result, deserialize_chunk_result),
}


def read_members(data):
    """Decompress an archive, since its bytes depend on the versions of Python and zlib."""
    with ZipFile(io.BytesIO(data)) as archive:
        return [(name, archive.read(name)) for name in archive.namelist()]


@pytest.mark.parametrize(("document", "serialize", "deserialize"), DOCUMENT_FORMATS)
def test_a_released_document_is_written_back_unchanged(document, serialize, deserialize):
    assert serialize(deserialize(document)) == document


@pytest.mark.parametrize("format_name", ARCHIVE_FORMATS)
def test_a_released_archive_is_written_back_unchanged(format_name):
    data, serialize, deserialize = ARCHIVE_FORMATS[format_name]
    assert read_members(serialize(deserialize(data))) == read_members(data)


def test_released_settings_and_chunks_have_their_original_values():
    assert deserialize_settings(DOCUMENTS["settings"]) == SETTINGS
    assert deserialize_chunk(DOCUMENTS["chunk"]) == CHUNK


def test_a_released_sample_has_its_original_values():
    sample = deserialize_sample(SAMPLE)
    assert (sample.z_err[0], sample.v_pec[0], sample.v_pec_err[0]) == (1e-4, 50, 150)
    assert sample.host_log_mass[0] == 10.5
    assert (sample.spectra.age, sample.spectra.wave_range) == (1.5, (6420, 6550))
    assert [predictor.indicator for predictor in sample.predictors] == [False] + [True] * 11


def test_a_released_model_predicts_the_released_distances():
    distances = deserialize_trained_model(DOCUMENTS["model"]).predict(deserialize_sample(SAMPLE))
    assert distances.mu == pytest.approx(DOCUMENTS["mu"], abs=1e-9)


def test_a_released_chunk_is_recomputed_with_the_same_folds():
    expected = deserialize_chunk_result(CHUNK_RESULT)
    result = ChunkedRun(deserialize_sample(SAMPLE), ["c+Rc"], SETTINGS).compute_chunk(CHUNK)
    assert result.selections == pytest.approx(expected.selections, abs=1e-6, nan_ok=True)
    for name in expected.scores.dtype.names:
        assert result.scores[name] == pytest.approx(expected.scores[name], abs=1e-6), name


@pytest.mark.parametrize(("document", "serialize", "deserialize"), DOCUMENT_FORMATS)
def test_a_document_of_a_newer_format_is_rejected(document, serialize, deserialize):
    with pytest.raises(ChandleryError, match="format version 99"):
        deserialize(document | {"format_version": 99})


@pytest.mark.parametrize("format_name", ARCHIVE_FORMATS)
def test_an_archive_of_a_newer_format_is_rejected(format_name):
    data, _, deserialize = ARCHIVE_FORMATS[format_name]
    with pytest.raises(ChandleryError, match=f"stored {format_name} has format version 99"):
        deserialize(pack_arrays(unpack_arrays(data) | {"format_version": 99}))


def test_reading_settings_and_statuses_does_not_import_numba():
    script = """
import sys
import chandlery_pipelines.ranking.status
import chandlery_pipelines.ranking.storage.settings_format
print("numba" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"
