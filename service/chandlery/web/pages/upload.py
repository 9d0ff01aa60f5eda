"""Uploading from a browser: the form, the preview, the report and the retry of refused files."""

from dataclasses import replace
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Form, HTTPException, Path, Request, Response, UploadFile

from chandlery.access.roles import Role
from chandlery.ingest.preview import preview_sources
from chandlery.ingest.read_options import parse_read_options
from chandlery.operations.uploads.files import SentFiles
from chandlery.operations.uploads.reports import find_retry, store_upload
from chandlery.operations.uploads.staging import STAGING_LIFETIME, find_staged_files, stage_files
from chandlery.plots.reports.templating import build_url
from chandlery.web.endpoints import UploadId, get_upload, read_sent_files
from chandlery.web.middleware import MAX_UPLOAD_BYTES, require_role
from chandlery.web.parameters import WRITE_SLOT, BackendDependency
from chandlery.web.read_options import build_option_fields, collect_option_values
from chandlery.web.responses import redirect_form, render_page
from chandlery_pipelines.errors import ChandleryError

router = APIRouter(prefix="/upload")

type StagingId = Annotated[str, Path(pattern="^[0-9a-f]{32}$")]


def _load_staged_files(
    request: Request,
    backend: BackendDependency,
    staging_id: StagingId,
    refused_in: str = "",
    only: str = "",
) -> SentFiles:
    """Select the path ``only``, or the refused paths of the upload ``refused_in``, or else all."""
    who = require_role(request, Role.UPLOADER).name
    if (files := backend.read(find_staged_files, who, staging_id)) is None:
        hours = STAGING_LIFETIME.total_seconds() / 3600
        raise HTTPException(
            404, f"Files are held for their sender only, for up to {hours:g} h. Send them again."
        )
    if not refused_in:
        return replace(files, selected_paths=[only] if only else [])
    if (retry := backend.read(find_retry, who, refused_in)) is None:
        raise HTTPException(404, "That upload no longer has a refused file.")
    return replace(files, selected_paths=retry.refused_paths)


async def _collect_form_options(request: Request) -> dict[str, Any]:
    return collect_option_values(await request.form())


type StagedFiles = Annotated[SentFiles, Depends(_load_staged_files)]
type FormOptions = Annotated[dict[str, Any], Depends(_collect_form_options)]


@router.get("")
def show_form(request: Request) -> Response:
    fields = build_option_fields({})
    return render_page(request, "upload", limit_mib=MAX_UPLOAD_BYTES >> 20, fields=fields)


@router.post("", dependencies=[WRITE_SLOT])
def submit_files(
    request: Request,
    backend: BackendDependency,
    file: list[UploadFile],
    values: FormOptions,
    step: Annotated[Literal["store", "preview", "classify"], Form()] = "store",
) -> Response:
    """Store the files, or only stage them for the page of ``step``."""
    files = read_sent_files(file)
    if step == "store":
        return store_files(request, backend, files, values)
    parse_read_options(values)
    with backend.begin() as conn:
        staging_id = stage_files(conn, request.state.user.name, files)
    path = "/upload/preview" if step == "preview" else "/classify"
    return redirect_form(request, build_url(f"{path}/{staging_id}", **values))


@router.get("/preview/{staging_id}")
def show_preview(request: Request, files: StagedFiles) -> Response:
    values = collect_option_values(request.query_params)
    try:
        table, message = preview_sources(files.discover_sources, parse_read_options(values)), ""
    except ChandleryError as error:
        table, message = None, str(error)
    context = {"table": table, "message": message, "fields": build_option_fields(values)}
    return render_page(request, "upload_preview", 400 if message else 200, **context)


@router.post("/preview/{staging_id}", dependencies=[WRITE_SLOT])
def store_files(
    request: Request, backend: BackendDependency, files: StagedFiles, values: FormOptions
) -> Response:
    upload_id = store_upload(backend, request.state.user.name, files, parse_read_options(values))
    return redirect_form(request, f"/upload/{upload_id}")


@router.get("/{upload_id}")
def show_upload(request: Request, backend: BackendDependency, upload_id: UploadId) -> Response:
    retry = backend.read(find_retry, request.state.user.name, upload_id)
    return render_page(request, "upload_result", upload=get_upload(backend, upload_id), retry=retry)
