"""The list of supernovae, the page of each, and its data."""

from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response

from chandlery.operations.search import DEFAULT_RADIUS_ARCSEC, SupernovaOrder, search_supernovae
from chandlery.operations.supernova_report import load_supernova_report
from chandlery.operations.supernova_tables import load_spectrum_pixels, load_supernova_tables
from chandlery.results.table import ResultTable
from chandlery.supernovae.lookup import find_supernova
from chandlery.web.parameters import BackendDependency, PageNumber
from chandlery.web.responses import render_page
from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.lines.features import FEATURES

router = APIRouter()


def _find_main_name(backend: BackendDependency, name: str) -> str:
    try:
        return backend.read(find_supernova, name)[1]
    except ChandleryError as error:
        raise HTTPException(404, str(error)) from None


type MainName = Annotated[str, Depends(_find_main_name)]


@router.get("/supernovae")
def list_supernovae(
    request: Request,
    backend: BackendDependency,
    page_number: PageNumber,
    term: Annotated[str, Query(alias="q", max_length=200)] = "",
    order: SupernovaOrder = "detection",
    radius: Annotated[float, Query(gt=0, le=180 * 3600)] = DEFAULT_RADIUS_ARCSEC,
) -> Response:
    result = backend.read(search_supernovae, term, order, page_number, radius)
    return render_page(request, "supernovae", result=result, term=term, order=order, radius=radius)


@router.get("/supernova")
def show_supernova(
    request: Request,
    backend: BackendDependency,
    main_name: MainName,
    curve: str | None = None,
    spectrum: int | None = None,
    correction: int | None = None,
) -> Response:
    """``correction`` is the curation_id to confirm, after a form has been submitted."""
    report = backend.read(load_supernova_report, main_name, curve, spectrum)
    return render_page(
        request, "supernova", report=report, features=FEATURES.values(), confirmed_id=correction
    )


@router.get("/supernova/data")
def show_data(
    request: Request, backend: BackendDependency, main_name: MainName, spectrum: int | None = None
) -> Response:
    """Offer the tables, with the pixels of ``spectrum``, or by default of every spectrum."""
    tables = backend.read(load_supernova_tables, main_name)
    # The pixels are slow to load, and the page only links to them.
    needs_pixels = request.query_params.get("download", "").startswith("pixels")
    pixels = (
        backend.read(load_spectrum_pixels, main_name, spectrum)
        if needs_pixels
        else ResultTable([], [])
    )
    return render_page(
        request, "supernova_data", name=main_name, tables=tables, pixels=pixels, spectrum=spectrum
    )
