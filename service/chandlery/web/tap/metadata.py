"""The resources that describe the service (VOSI 1.1 and DALI 1.1)."""

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import RedirectResponse
from sqlalchemy import text

from chandlery.db.errors import DATABASE_ERRORS
from chandlery.tap.adql.functions import GEOMETRY_FUNCTIONS, USER_DEFINED_FUNCTIONS
from chandlery.tap.examples import EXAMPLES
from chandlery.tap.jobs import JOB_LIFETIME
from chandlery.tap.queries import MAX_RESULT_BYTES
from chandlery.tap.tap_schema import SCHEMA_DESCRIPTIONS, list_tables
from chandlery.web.parameters import BackendDependency
from chandlery.web.tap.protocol import TAP_PATH, Parameters, get_service_url, render_xml
from chandlery_pipelines.errors import ChandleryError

router = APIRouter(prefix=TAP_PATH)


@router.get("")
def redirect_to_examples(request: Request) -> Response:
    return RedirectResponse(f"{get_service_url(request)}/examples", 303)


@router.api_route("/capabilities", methods=["GET", "HEAD"])
def show_capabilities(request: Request) -> Response:
    return render_xml(
        request,
        "capabilities",
        geometry_functions=GEOMETRY_FUNCTIONS,
        user_defined_functions=USER_DEFINED_FUNCTIONS,
        retention_seconds=int(JOB_LIFETIME.total_seconds()),
        max_result_bytes=MAX_RESULT_BYTES,
    )


@router.get("/availability")
def show_availability(request: Request, backend: BackendDependency) -> Response:
    try:
        is_available = backend.read(lambda conn: conn.scalar(text("SELECT true")))
    except (ChandleryError, *DATABASE_ERRORS):
        is_available = False
    return render_xml(request, "availability", is_available=is_available)


@router.get("/tables")
def show_tables(request: Request, backend: BackendDependency, parameters: Parameters) -> Response:
    return render_xml(
        request,
        "tables",
        schemas=SCHEMA_DESCRIPTIONS,
        tables=backend.read(list_tables),
        with_columns=parameters.get("DETAIL") != "min",
    )


@router.get("/tables/{name}")
def show_table(request: Request, backend: BackendDependency, name: str) -> Response:
    for table in backend.read(list_tables):
        if table.name.lower() == name.lower():
            return render_xml(request, "tables", single_table=table, with_columns=True)
    raise HTTPException(404, f"There is no table {name}.")


@router.get("/examples")
def show_examples(request: Request) -> Response:
    return render_xml(request, "examples", "application/xhtml+xml", examples=EXAMPLES)
