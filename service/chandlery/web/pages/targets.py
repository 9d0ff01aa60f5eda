"""The plan of a night."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, BeforeValidator, Field

from chandlery.plots.airmass import plot_plan
from chandlery.samples.saved import load_saved_samples
from chandlery.targets.listing import render_starlist, tabulate_plan
from chandlery.targets.plan import build_plan
from chandlery.targets.sites import list_sites
from chandlery.web.downloads import build_attachment_headers
from chandlery.web.parameters import BackendDependency
from chandlery.web.responses import render_page
from chandlery_pipelines.errors import ChandleryError

router = APIRouter(prefix="/targets")

_BLANK_AS_NONE = BeforeValidator(lambda text: text.strip() or None if text else None)


class PlanQuery(BaseModel):
    """The arguments of `build_plan`."""

    saved: Annotated[str | None, _BLANK_AS_NONE] = None
    when: Annotated[str | None, _BLANK_AS_NONE] = None
    ahead: Annotated[Annotated[float, Field(ge=0, le=365)] | None, _BLANK_AS_NONE] = None
    site: Annotated[str | None, _BLANK_AS_NONE] = None
    everyone: bool = False


@router.get("")
def show_plan(
    request: Request, backend: BackendDependency, query: Annotated[PlanQuery, Query()]
) -> Response:
    context: dict[str, Any] = {
        "query": query,
        "site_names": backend.read(list_sites)["name"],
        "sample_names": list(backend.read(load_saved_samples)),
    }
    try:
        plan = backend.read(build_plan, **query.model_dump())
    except ChandleryError as error:
        return render_page(request, "targets", 400, message=str(error), **context)
    figure = plot_plan(plan) if plan.night else None
    return render_page(
        request, "targets", plan=plan, table=tabulate_plan(plan), figure=figure, **context
    )


@router.get("/starlist")
def download_starlist(backend: BackendDependency, query: Annotated[PlanQuery, Query()]) -> Response:
    starlist = render_starlist(backend.read(build_plan, **query.model_dump()))
    headers = build_attachment_headers("starlist.txt")
    return Response(starlist, headers=headers, media_type="text/plain")
