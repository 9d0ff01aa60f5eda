"""The sample builder, from which a sample is saved and ranked."""

import re
from dataclasses import fields
from typing import Annotated, Any, get_args

from fastapi import APIRouter, Depends, Form, Query, Request, Response
from starlette.datastructures import FormData

from chandlery.db.paging import paginate_table
from chandlery.plots.reports.templating import build_url
from chandlery.ranking.execution.submissions import submit_ranking
from chandlery.ranking.inputs.preview import preview_sample
from chandlery.ranking.options import SearchOptions
from chandlery.samples.cuts import DEFAULT_CUTS
from chandlery.samples.resolution import load_saved_cuts
from chandlery.samples.saved import load_sample_authors, save_sample_from_options
from chandlery.web import cut_fields
from chandlery.web.downloads import is_download_request
from chandlery.web.parameters import UPLOADER_ROLE, BackendDependency, PageNumber, TextField
from chandlery.web.responses import redirect_form, render_page
from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.ranking.models import DEFAULT_FAMILIES, SPECTRUM_MODEL

router = APIRouter(prefix="/sample")

_SETTINGS = {
    field.name: (field.default, get_args(field.type)[1]) for field in fields(SearchOptions)
}
"""The default and the help text of each option of ``rank``."""


@router.get("")
def show_sample(
    request: Request,
    backend: BackendDependency,
    page_number: PageNumber,
    saved: str | None = None,
    why: str = "",
    changes: bool = False,
    removed_by: Annotated[str | None, Query(alias="cut")] = None,
) -> Response:
    """Show the members, or with ``cut`` those that it removed: every cut for ``any``."""
    with_changes = changes or is_download_request(request)
    with backend.open_snapshot() as conn:
        base_cuts = load_saved_cuts(conn, saved) if saved else DEFAULT_CUTS
        context: dict[str, Any] = {
            "saved": saved,
            "authors": load_sample_authors(conn),
            "help_texts": cut_fields.HELP_TEXTS,
        }
        options = cut_fields.parse_cut_fields(request.query_params)
        try:
            preview = preview_sample(
                conn, request.state.user, options, saved, why.strip(), with_changes
            )
        except ChandleryError as error:
            typed_fields = cut_fields.select_cut_fields(request.query_params)
            context["form_values"] = cut_fields.format_cut_fields(base_cuts) | typed_fields
            return render_page(request, "sample", 400, preview=None, message=str(error), **context)

    screening = preview.screening
    table = screening.members
    if removed_by:
        table = preview.list_removed(None if removed_by == "any" else removed_by)
    return render_page(
        request,
        "sample",
        preview=preview,
        form_values=cut_fields.format_cut_fields(preview.cuts),
        changed_cuts=cut_fields.encode_cuts(preview.cuts, base_cuts),
        advice=_name_fields(screening.all_supernovae.notes[-1]) if changes else None,
        page=paginate_table(table, page_number),
        removed_by=removed_by,
        why=why,
        families=(*DEFAULT_FAMILIES, SPECTRUM_MODEL),
        settings={
            name: (default, _name_fields(text)) for name, (default, text) in _SETTINGS.items()
        },
        **context,
    )


@router.post("/save", dependencies=[UPLOADER_ROLE])
def save_sample(
    request: Request,
    backend: BackendDependency,
    name: TextField,
    saved: str | None = None,
    replace: Annotated[bool, Form()] = False,
) -> Response:
    options, name = cut_fields.parse_cut_fields(request.query_params), name.strip()
    backend.write(save_sample_from_options, name, options, saved, replace, request.state.user)
    return redirect_form(request, build_url("/sample", saved=name))


async def _read_form(request: Request) -> FormData:
    return await request.form()


@router.post("/rank", dependencies=[UPLOADER_ROLE])
def start_ranking(
    request: Request,
    backend: BackendDependency,
    form: Annotated[FormData, Depends(_read_form)],
    saved: str | None = None,
) -> Response:
    if not (families := [text for item in form.getlist("family") if (text := str(item).strip())]):
        raise ChandleryError("Choose at least one family.")
    # Every cut is given, since `rank` would otherwise take defaults that depend on the families.
    default_fields = {} if saved else cut_fields.format_cut_fields(DEFAULT_CUTS)
    options = cut_fields.parse_cut_fields({**default_fields, **request.query_params})
    run_id = submit_ranking(
        backend, request.state.user, families, options | _parse_settings(form), saved
    )
    return redirect_form(request, f"/runs/{run_id}")


def _parse_settings(form: FormData) -> dict[str, Any]:
    """An empty field keeps the option's default."""
    texts = {name: str(form.get(name, "")).strip() for name in _SETTINGS}
    return {
        name: {"true": True, "false": False}.get(text, text) for name, text in texts.items() if text
    }


def _name_fields(text: str) -> str:
    """Spell the command's options in ``text`` as the form's fields: ``--z-min`` as ``z_min``."""
    return re.sub(r"--([a-z][a-z0-9-]*)", lambda match: match[1].replace("-", "_"), text)
