"""What a paper needs from a run: its methods paragraph, references and bundle."""

from collections.abc import Callable
from functools import partial

from fastapi import APIRouter, HTTPException, Request, Response

from chandlery.publishing.bundles.export import build_bundle
from chandlery.publishing.credits import tabulate_credits, write_bibtex
from chandlery.publishing.methods import write_methods
from chandlery.publishing.record import RunRecord, load_run_record
from chandlery.web.downloads import build_attachment_headers
from chandlery.web.parameters import BackendDependency
from chandlery.web.responses import render_page

router = APIRouter(prefix="/runs/{run_id}")

_TEXT_WRITERS: dict[str, Callable[[RunRecord], str]] = {
    "txt": write_methods,
    "tex": partial(write_methods, latex=True),
    "bib": write_bibtex,
}


@router.get("/methods")
def show_methods(request: Request, backend: BackendDependency, run_id: int) -> Response:
    record = backend.read(load_run_record, run_id)
    methods, credits = write_methods(record), tabulate_credits(record)
    return render_page(request, "methods", run_id=record.run_id, methods=methods, credits=credits)


@router.get("/methods.{suffix}")
def download_methods(backend: BackendDependency, run_id: int, suffix: str) -> Response:
    if suffix not in _TEXT_WRITERS:
        raise HTTPException(404, f"The suffix must be one of {', '.join(_TEXT_WRITERS)}.")
    content = _TEXT_WRITERS[suffix](backend.read(load_run_record, run_id))
    headers = build_attachment_headers(f"run-{run_id}.{suffix}")
    return Response(content, headers=headers, media_type="text/plain")


@router.get("/bundle")
def download_bundle(backend: BackendDependency, run_id: int) -> Response:
    headers = build_attachment_headers(f"run-{run_id}.zip")
    return Response(
        backend.read(build_bundle, run_id), headers=headers, media_type="application/zip"
    )
