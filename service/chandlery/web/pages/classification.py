"""The quick look at spectra that are not stored."""

from itertools import islice
from typing import Any

from fastapi import APIRouter, Request, Response

from chandlery.backend import Backend
from chandlery.ingest.read_options import parse_read_options
from chandlery.operations.uploads.files import SentFiles
from chandlery.plots.classification import plot_best_matches
from chandlery.spectra.classification.files import ClassifiedFiles, classify_sources
from chandlery.spectra.classification.library import load_library
from chandlery.spectra.classification.report import MAX_SPECTRUM_COUNT
from chandlery.spectra.options import SPECTRUM_OPTION_NAMES
from chandlery.web.pages.upload import StagedFiles, StagingId
from chandlery.web.parameters import BackendDependency
from chandlery.web.read_options import build_option_fields, collect_option_values
from chandlery.web.responses import render_page
from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.options import ReadOptions

router = APIRouter(prefix="/classify")


@router.get("")
def show_form(request: Request) -> Response:
    fields = build_option_fields({}, SPECTRUM_OPTION_NAMES)
    return render_page(request, "classify", fields=fields, max_count=MAX_SPECTRUM_COUNT)


@router.get("/{staging_id}")
def show_matches(
    request: Request, backend: BackendDependency, staging_id: StagingId, files: StagedFiles
) -> Response:
    values = collect_option_values(request.query_params)
    fields = build_option_fields(values, SPECTRUM_OPTION_NAMES)
    context: dict[str, Any] = {"fields": fields, "values": values, "staging_id": staging_id}
    try:
        result = _classify_sent_files(backend, files, parse_read_options(values))
    except ChandleryError as error:
        return render_page(request, "classify_result", 400, message=str(error), **context)
    figure = plot_best_matches(result.classifications) if result.classifications else None
    return render_page(request, "classify_result", result=result, figure=figure, **context)


def _classify_sent_files(
    backend: Backend, files: SentFiles, options: ReadOptions
) -> ClassifiedFiles:
    sources = list(islice(files.discover_sources(options), MAX_SPECTRUM_COUNT + 1))
    if len(sources) > MAX_SPECTRUM_COUNT:
        raise ChandleryError(f"The quick look takes up to {MAX_SPECTRUM_COUNT} files at a time.")
    return classify_sources(sources, files.names, options, backend.read(load_library))
