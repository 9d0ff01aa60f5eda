"""Ingestion that accepts only SALT models."""

from collections.abc import Sequence
from pathlib import Path

from chandlery.backend import Backend
from chandlery.ingest.incoming_file import parse_file, receive_file
from chandlery.ingest.pipeline import ingest_sources
from chandlery.ingest.result import FileStatus
from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.options import ReadOptions
from chandlery_pipelines.readers.discovery.files import discover_files
from chandlery_pipelines.readers.source import SkippedFile
from chandlery_pipelines.references import parse_references


def add_model(backend: Backend, path: Path, references: Sequence[str] = ()) -> None:
    """Store the models in the directory or archive ``path``, and enqueue the refits."""
    model_sources, reasons = [], []
    for source in discover_files([path], ReadOptions(reference=parse_references(references))):
        if isinstance(source, SkippedFile):
            reasons += [source.reason] * source.refused
        elif (incoming := parse_file(receive_file(source))).refusal:
            reasons.append(incoming.refusal)
        elif incoming.reading and incoming.reading.model:
            model_sources.append(source)
    if not model_sources:
        reason = reasons[0] if len(reasons) == 1 else "It needs files such as salt2_template_0.dat."
        raise ChandleryError(f"{path} contains no usable SALT2 or SALT3 model. {reason}")
    for result in ingest_sources(backend, model_sources).files:
        if result.state not in (FileStatus.NEW, FileStatus.KNOWN):
            raise ChandleryError(f"{result.path} was not added. {result.detail}")
