"""The HTTP API for programs: uploads, health and metrics."""

from collections.abc import Iterable
from dataclasses import fields
from typing import Annotated, Any, get_args

from fastapi import APIRouter, Depends, Form, HTTPException, Path, Request, Response, UploadFile
from fastapi.security import HTTPBearer
from pydantic import ConfigDict, Field, create_model

from chandlery.ingest.read_options import LIST_OPTIONS, parse_read_options
from chandlery.ingest.result import FileStatus
from chandlery.operations import health, metrics
from chandlery.operations.uploads.files import SentFiles
from chandlery.operations.uploads.reports import Upload, find_upload, store_upload
from chandlery.web.parameters import WRITE_SLOT, BackendDependency
from chandlery_pipelines.options import ReadOptions

router = APIRouter()

# AccessMiddleware checks the token. This dependency only declares it in the OpenAPI schema.
_BEARER_SCHEME = [Depends(HTTPBearer(auto_error=False))]

_OPTION_FIELDS: dict[str, Any] = {
    field.name: (list[str] if field.name in LIST_OPTIONS else str, Field("", description=help_text))
    for field in fields(ReadOptions)
    for _, help_text in [get_args(field.type)]
}
# extra="forbid" rejects a misspelt option, which would otherwise be ignored.
_UploadFormModel = create_model(
    "UploadForm",
    __config__=ConfigDict(extra="forbid"),
    file=(list[UploadFile], ...),
    **_OPTION_FIELDS,
)
UploadForm = Annotated[_UploadFormModel, Form(media_type="multipart/form-data")]  # type: ignore[valid-type]
type UploadId = Annotated[str, Path(pattern="^[0-9a-f]{32}$")]


def read_sent_files(files: Iterable[UploadFile]) -> SentFiles:
    return SentFiles([(file.filename or "", file.file.read()) for file in files])


# A route's `name` determines its OpenAPI operationId, on which generated clients depend.
@router.post(
    "/api/uploads",
    name="upload",
    status_code=201,
    dependencies=[*_BEARER_SCHEME, WRITE_SLOT],
    responses={
        200: {"model": Upload, "description": "Every file was already known."},
        422: {"model": Upload, "description": "Some file was refused; the others are stored."},
    },
)
def create_upload(
    request: Request, response: Response, backend: BackendDependency, form: UploadForm
) -> Upload:
    """Store files or archives. The response follows the commit, and the request is idempotent."""
    values = {name: getattr(form, name) for name in _OPTION_FIELDS}
    options = parse_read_options({name: value for name, value in values.items() if any(value)})
    files = read_sent_files(form.file)  # type: ignore[attr-defined]
    upload = get_upload(backend, store_upload(backend, request.state.user.name, files, options))
    states = {file.state for file in upload.files}
    response.status_code = (
        422 if FileStatus.REFUSED in states else 201 if FileStatus.NEW in states else 200
    )
    response.headers["Location"] = f"/api/uploads/{upload.upload_id}"
    return upload


@router.get("/api/uploads/{upload_id}", name="upload_status", dependencies=_BEARER_SCHEME)
def get_upload(backend: BackendDependency, upload_id: UploadId) -> Upload:
    """Return each file's status, and whether the data derived from the files are current."""
    if upload := backend.read(find_upload, upload_id):
        return upload
    raise HTTPException(404, "There is no such upload.")


@router.get("/health", responses={503: {"model": health.Health}})
def check_health(response: Response, backend: BackendDependency) -> health.Health:
    """Check that every process responds and that work progresses. No token is required."""
    result = health.check_health(backend)
    response.status_code = 200 if result.ok else 503
    return result


@router.get("/metrics", dependencies=_BEARER_SCHEME)
def read_metrics(backend: BackendDependency) -> Response:
    """Return metrics in the Prometheus text format."""
    return Response(metrics.render_metrics(backend), media_type=metrics.CONTENT_TYPE)
