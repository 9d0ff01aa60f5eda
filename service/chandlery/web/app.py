"""The application that ``chandlery up`` serves."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

import anyio
from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from chandlery.backend import Backend
from chandlery.db.errors import DATABASE_ERRORS
from chandlery.plots.reports.templating import PLOTLY_JS, STATIC_DIRECTORY
from chandlery.tap.runner import JobRunner
from chandlery.web import endpoints
from chandlery.web.concurrency import MAX_TOTAL_WRITES, StreamThrottle
from chandlery.web.middleware import AccessMiddleware
from chandlery.web.pages import (
    classification,
    console,
    curation,
    fpca,
    overview,
    publishing,
    runs,
    sample,
    session,
    supernovae,
    targets,
    upload,
)
from chandlery.web.responses import render_error
from chandlery.web.tap import jobs, metadata, sync
from chandlery_pipelines.errors import ChandleryError


@asynccontextmanager
async def _run_tap_jobs(app: FastAPI) -> AsyncIterator[None]:
    with app.state.job_runner:
        yield


def create_app(backend: Backend | None = None) -> FastAPI:
    backend = backend or Backend()
    # FastAPI's documentation pages would load scripts from a CDN.
    app = FastAPI(
        title="Chandlery",
        version=version("chandlery"),
        docs_url=None,
        redoc_url=None,
        lifespan=_run_tap_jobs,
    )
    app.state.backend = backend
    app.state.write_slots = anyio.Semaphore(MAX_TOTAL_WRITES)
    app.state.stream_throttle = StreamThrottle()
    app.state.job_runner = JobRunner(backend, app.state.stream_throttle.throttle_chunks)
    app.add_middleware(AccessMiddleware, backend=backend)
    for error_type in (HTTPException, RequestValidationError, ChandleryError, *DATABASE_ERRORS):
        app.add_exception_handler(error_type, render_error)

    app.include_router(endpoints.router)
    for module in (
        session,
        overview,
        supernovae,
        curation,
        sample,
        runs,
        publishing,
        fpca,
        console,
        upload,
        classification,
        targets,
    ):
        app.include_router(module.router, include_in_schema=False)
    for module in (metadata, sync, jobs):
        app.include_router(module.router, include_in_schema=False)
    app.mount("/static/plotly", StaticFiles(directory=PLOTLY_JS.parent))
    app.mount("/static", StaticFiles(directory=STATIC_DIRECTORY))
    return app
