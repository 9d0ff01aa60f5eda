"""The survey's overview, and its problems."""

from fastapi import APIRouter, Request, Response

from chandlery.operations.listings import load_problem_listing
from chandlery.operations.overview import load_overview
from chandlery.web.parameters import BackendDependency, PageNumber
from chandlery.web.responses import render_page

router = APIRouter()


@router.get("/")
def show_overview(request: Request, backend: BackendDependency) -> Response:
    return render_page(request, "overview", overview=load_overview(backend))


@router.get("/problems")
def list_problems(
    request: Request, backend: BackendDependency, state: str = "", page_number: PageNumber = 1
) -> Response:
    listing = backend.read(load_problem_listing, state, page_number)
    return render_page(request, "problems", listing=listing, state=state)
