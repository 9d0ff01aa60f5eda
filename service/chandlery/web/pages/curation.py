"""The curator's forms on a supernova's page. Each names its target by id, and is idempotent."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Form, Request, Response

from chandlery.access.roles import Role
from chandlery.curation import audit_log, files, points, supernovae
from chandlery.curation.submission import submit_correction
from chandlery.lines import curation as line_curation
from chandlery.plots.reports.templating import build_url
from chandlery.spectra.vetting import curation as vetting_curation
from chandlery.web.middleware import require_role
from chandlery.web.parameters import WRITE_SLOT, BackendDependency, TextField
from chandlery.web.responses import redirect_form

router = APIRouter(prefix="/curate", dependencies=[WRITE_SLOT])

type IdField = Annotated[int, Form()]
type WavelengthField = Annotated[float, Form()]


def _require_curator(request: Request) -> str:
    return require_role(request, Role.CURATOR).name


def _create_submitter(
    request: Request,
    backend: BackendDependency,
    curator_name: Annotated[str, Depends(_require_curator)],
    name: TextField,
    why: TextField,
    curve: TextField = "",
    spectrum: Annotated[int | None, Form()] = None,
    curation_id: Annotated[int | None, Form()] = None,
) -> Callable[..., Response]:
    """Return a function that submits a correction and redirects to the updated page."""

    def submit_and_redirect(action: Callable[..., int | None], *arguments: object) -> Response:
        note = audit_log.CurationNote(curator_name, why)
        correction = submit_correction(backend, name, action, note, *arguments) or curation_id
        selection = {"name": name, "curve": curve, "spectrum": spectrum}
        return redirect_form(request, build_url("/supernova", **selection, correction=correction))

    return submit_and_redirect


type Submitter = Annotated[Callable[..., Response], Depends(_create_submitter)]


@router.post("/set")
def set_properties(
    submit: Submitter,
    name: TextField,
    z_helio: TextField = "",
    z_cmb: TextField = "",
    z_err: TextField = "",
    sn_type: TextField = "",
    mw_ebv: TextField = "",
    provisional: Annotated[bool, Form()] = False,
) -> Response:
    texts = {
        "z_helio": z_helio,
        "z_cmb": z_cmb,
        "z_err": z_err,
        "sn_type": sn_type,
        "mw_ebv": mw_ebv,
    }
    properties: dict[str, Any] = {key: text.strip() for key, text in texts.items() if text.strip()}
    return submit(partial(supernovae.set_properties, **properties), name, provisional)


@router.post("/reject-point")
def reject_point(submit: Submitter, point: IdField) -> Response:
    return submit(points.reject_point, point)


@router.post("/ends")
def set_end_points(
    submit: Submitter,
    spectrum: IdField,
    feature: TextField,
    blue: WavelengthField,
    red: WavelengthField,
) -> Response:
    return submit(line_curation.set_end_points, spectrum, feature, blue, red)


@router.post("/reject-measurement")
def reject_measurement(submit: Submitter, spectrum: IdField, feature: TextField) -> Response:
    return submit(line_curation.reject_measurement, spectrum, feature)


@router.post("/reject")
def reject_spectrum(submit: Submitter, spectrum: IdField) -> Response:
    return submit(files.reject_spectrum, spectrum)


@router.post("/accept")
def accept_spectrum(submit: Submitter, spectrum: IdField) -> Response:
    return submit(vetting_curation.accept_spectrum, spectrum)


@router.post("/undo")
def undo_correction(submit: Submitter, curation_id: IdField) -> Response:
    return submit(audit_log.undo_correction, curation_id)
