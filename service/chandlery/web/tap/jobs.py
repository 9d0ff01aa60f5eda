"""Asynchronous queries: the resources of UWS 1.1."""

import re
import time
from datetime import UTC, datetime
from typing import Annotated

import anyio
from fastapi import APIRouter, Depends, HTTPException, Request, Response
from fastapi.responses import PlainTextResponse, RedirectResponse, StreamingResponse
from sqlalchemy import Connection
from starlette.concurrency import run_in_threadpool

from chandlery.access.roles import User
from chandlery.tap import jobs
from chandlery.tap.datatypes import format_timestamp
from chandlery.web.parameters import BackendDependency, DisconnectEvent
from chandlery.web.tap.protocol import (
    TAP_PATH,
    Parameters,
    ParameterValues,
    get_execution_seconds,
    get_service_url,
    render_votable_error,
    render_xml,
    select_query_parameters,
)

router = APIRouter(prefix=f"{TAP_PATH}/async")

MAX_WAIT_SECONDS = 8
"""Below the 10 s after which pyvo gives up on a response."""


def _get_own_job(request: Request, backend: BackendDependency, job_id: str) -> jobs.Job:
    if job := backend.read(jobs.find_job, request.state.user, job_id):
        return job
    raise HTTPException(404, "There is no such job.")


type OwnJob = Annotated[jobs.Job, Depends(_get_own_job)]


@router.get("")
def list_jobs(request: Request, backend: BackendDependency, parameters: Parameters) -> Response:
    selected = backend.read(jobs.list_jobs, request.state.user)
    if phases := parameters.getlist("PHASE"):
        selected = [job for job in selected if job.phase in phases]
    if "AFTER" in parameters:
        earliest = _parse_time(parameters, "AFTER")
        selected = [job for job in selected if job.created_at > earliest]
    if "LAST" in parameters:
        selected = selected[: _parse_integer(parameters, "LAST", minimum=1)]
    return render_xml(request, "jobs", jobs=selected)


@router.post("")
def create_job(request: Request, backend: BackendDependency, parameters: Parameters) -> Response:
    with backend.begin() as conn:
        job_id = jobs.create_job(conn, request.state.user, select_query_parameters(parameters))
        _apply_controls(conn, job_id, request.state.user, parameters)
    return _finish_change(request, job_id)


@router.get("/{job_id}")
async def show_job(
    request: Request,
    backend: BackendDependency,
    job: OwnJob,
    parameters: Parameters,
    disconnect: DisconnectEvent,
) -> Response:
    """With WAIT, respond when the phase changes. The wait holds no thread and no connection."""
    if "WAIT" in parameters and job.phase in jobs.ACTIVE_PHASES:
        seconds = _parse_integer(parameters, "WAIT", minimum=-1)
        start, phase = time.monotonic(), parameters.get("PHASE", job.phase)
        timeout = MAX_WAIT_SECONDS if seconds < 0 else min(seconds, MAX_WAIT_SECONDS)
        while job.phase == phase and (elapsed := time.monotonic() - start) < timeout:
            await anyio.sleep(0.01 + elapsed / 10)
            if disconnect.is_set():
                break
            job = await run_in_threadpool(_get_own_job, request, backend, job.job_id)
    return render_xml(request, "job", job=job)


@router.delete("/{job_id}")
def delete_job(request: Request, backend: BackendDependency, job: OwnJob) -> Response:
    with backend.begin() as conn:
        jobs.delete_job(conn, job.job_id)
    return _finish_change(request)


@router.post("/{job_id}")
@router.post("/{job_id}/phase")
@router.post("/{job_id}/parameters")
@router.post("/{job_id}/destruction")
@router.post("/{job_id}/executionduration")
def change_job(
    request: Request, backend: BackendDependency, job: OwnJob, parameters: Parameters
) -> Response:
    """Apply whichever parameters are given. The execution duration is fixed, as UWS allows."""
    if parameters.get("ACTION", "").upper() == "DELETE":
        return delete_job(request, backend, job)
    with backend.begin() as conn:
        if query_parameters := select_query_parameters(parameters):
            jobs.update_parameters(conn, job.job_id, query_parameters)
        _apply_controls(conn, job.job_id, request.state.user, parameters)
    return _finish_change(request, job.job_id)


@router.get("/{job_id}/results/result")
def download_result(backend: BackendDependency, job: OwnJob) -> Response:
    if job.phase != jobs.Phase.COMPLETED:
        raise HTTPException(404, job.error or f"The job has no result: its phase is {job.phase}.")
    headers = {"Content-Length": str(job.result_bytes)}
    return StreamingResponse(jobs.iterate_result(backend, job), 200, headers, job.media_type)


@router.get("/{job_id}/{name}")
def show_job_property(request: Request, job: OwnJob, name: str) -> Response:
    values = {
        "phase": job.phase,
        "owner": job.user_name,
        "quote": "",
        "executionduration": str(get_execution_seconds(request)),
        "destruction": f"{format_timestamp(job.expires_at)}Z",
    }
    if name in values:
        return PlainTextResponse(values[name])
    if name in ("parameters", "results"):
        return render_xml(request, f"job_{name}", job=job)
    if name == "error" and job.error:
        return render_votable_error(job.error, 200)
    raise HTTPException(404, f"The job has no {name}.")


def _apply_controls(conn: Connection, job_id: str, user: User, parameters: ParameterValues) -> None:
    if "DESTRUCTION" in parameters:
        jobs.set_expiry(conn, job_id, _parse_time(parameters, "DESTRUCTION"))
    match parameters.get("PHASE", "").upper():
        case "RUN":
            jobs.enqueue_job(conn, job_id, user)
        case "ABORT":
            jobs.abort_job(conn, job_id)
        case phase if phase:
            raise HTTPException(400, f"PHASE must be RUN or ABORT; got {phase[:40]!r}.")


def _finish_change(request: Request, job_id: str | None = None) -> Response:
    """Wake the runner, and redirect to the job, or else to the list of jobs."""
    request.app.state.job_runner.wake()
    list_url = f"{get_service_url(request)}/async"
    return RedirectResponse(f"{list_url}/{job_id}" if job_id else list_url, 303)


def _parse_time(parameters: ParameterValues, name: str) -> datetime:
    try:
        timestamp = datetime.fromisoformat(parameters[name])
        return timestamp.astimezone(UTC) if timestamp.tzinfo else timestamp.replace(tzinfo=UTC)
    except ValueError, OverflowError:
        message = f"{name} must be an ISO 8601 time; got {parameters[name][:40]!r}."
        raise HTTPException(400, message) from None


def _parse_integer(parameters: ParameterValues, name: str, minimum: int) -> int:
    value = parameters[name]
    if not re.fullmatch("-?[0-9]{1,18}", value) or int(value) < minimum:
        raise HTTPException(400, f"{name} must be an integer from {minimum}; got {value[:40]!r}.")
    return int(value)
