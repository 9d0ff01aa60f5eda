"""Runs: their list, progress, results and cancellation."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse

from chandlery.backend import Backend
from chandlery.plots.reports.documents import render_run_report
from chandlery.plots.reports.run import RunReport, load_model_report, load_run_report
from chandlery.plots.reports.templating import build_url
from chandlery.ranking.correlations.maps import load_ratio_map
from chandlery.ranking.execution import power_curves, submissions
from chandlery.ranking.forward import reports as forward_reports
from chandlery.ranking.runs.candidates import load_held_out_residuals
from chandlery.ranking.runs.distances import compute_distances
from chandlery.ranking.runs.leaderboard import load_leaderboard_table
from chandlery.ranking.runs.lookup import find_run
from chandlery.ranking.runs.outcomes import list_recent_runs
from chandlery.results.table import ResultTable
from chandlery.web.cut_fields import encode_cuts
from chandlery.web.downloads import build_attachment_headers
from chandlery.web.parameters import UPLOADER_ROLE, BackendDependency, PageNumber
from chandlery.web.responses import redirect_form, render_page

router = APIRouter(prefix="/runs")


@dataclass(frozen=True, slots=True)
class Progress:
    fraction: float
    text: str


@router.get("")
def list_runs(request: Request, backend: BackendDependency, page_number: PageNumber) -> Response:
    with backend.open_snapshot() as conn:
        page, pending_runs = (
            list_recent_runs(conn, page_number),
            submissions.list_pending_runs(conn),
        )
    return render_page(request, "runs", page=page, pending_runs=pending_runs)


@router.get("/{run_id}")
def show_run(
    request: Request, backend: BackendDependency, run_id: int, family: str | None = None
) -> Response:
    if pending_run := backend.read(submissions.find_pending_run, run_id):
        progress = _describe_run_progress(pending_run)
        return render_page(request, "run_pending", run=pending_run, progress=progress)
    report = backend.read(load_run_report, run_id, family)
    return render_page(
        request,
        "run_page",
        report=report,
        standalone=False,
        progress=_describe_power_progress(report.power_curve),
        sample_url=build_url("/sample", **encode_cuts(report.run.request.cuts)),
        tables=_list_table_loaders(backend, report),
    )


@router.get("/{run_id}/progress")
def get_progress(backend: BackendDependency, run_id: int) -> Progress | None:
    """Describe the run or else its power curve. Return None if neither is running."""
    with backend.open_snapshot() as conn:
        if pending_run := submissions.find_pending_run(conn, run_id):
            return _describe_run_progress(pending_run)
        return _describe_power_progress(power_curves.load_power_curve(conn, find_run(conn, run_id)))


@router.post("/{run_id}/cancel", dependencies=[UPLOADER_ROLE])
def cancel_run(request: Request, backend: BackendDependency, run_id: int) -> Response:
    backend.write(submissions.cancel_run, run_id, request.state.user)
    return redirect_form(request, f"/runs/{run_id}")


@router.post("/{run_id}/power", dependencies=[UPLOADER_ROLE])
def start_power_curve(request: Request, backend: BackendDependency, run_id: int) -> Response:
    backend.write(power_curves.submit_power_curve, run_id, request.state.user)
    return redirect_form(request, f"/runs/{run_id}")


@router.post("/{run_id}/power/cancel", dependencies=[UPLOADER_ROLE])
def cancel_power_curve(request: Request, backend: BackendDependency, run_id: int) -> Response:
    backend.write(power_curves.cancel_power_curve, run_id, request.state.user)
    return redirect_form(request, f"/runs/{run_id}")


@router.get("/{run_id}/report")
def download_report(backend: BackendDependency, run_id: int) -> Response:
    document = backend.read(render_run_report, run_id)
    return HTMLResponse(document.html, headers=build_attachment_headers(document.file_name))


@router.get("/{run_id}/model")
def show_model(request: Request, backend: BackendDependency, run_id: int, model: str) -> Response:
    report = backend.read(load_model_report, run_id, model)
    return render_page(request, "model", model=model, report=report)


def _describe_run_progress(run: submissions.PendingRun) -> Progress | None:
    if run.error:
        return None
    if not run.pieces:
        return Progress(0, "Waiting for a worker.")
    text = f"{run.pieces_done:,} of {run.pieces:,} chunks are done. Later rounds may add more."
    return Progress(run.pieces_done / run.pieces, text)


def _describe_power_progress(curve: power_curves.PowerCurve | None) -> Progress | None:
    if curve is None or not curve.is_running:
        return None
    text = f"{curve.trial_count} of {curve.target_trial_count} trials are done."
    return Progress(curve.trial_count / curve.target_trial_count, text)


def _list_table_loaders(
    backend: Backend, report: RunReport
) -> dict[str, tuple[str, Callable[[], ResultTable]]]:
    """Return the label and the loader of each table that the page offers but does not show."""
    run_id, family = report.run.run_id, report.sections[0].family

    def load_distances(model: str | None) -> ResultTable:
        return backend.read(partial(compute_distances, frozen=True), run_id, model).table

    loaders: dict[str, tuple[str, Callable[[], ResultTable]]] = {
        "leaderboard": (
            "The best 100 candidates of each family",
            partial(backend.read, load_leaderboard_table, run_id, 100),
        ),
        "residuals": (
            "Each supernova's Hubble residual",
            partial(backend.read, load_held_out_residuals, run_id, None, None),
        ),
        "forward": (
            "The forward record",
            partial(backend.read, forward_reports.summarize_forward_record, run_id),
        ),
        "distances": ("Distances under the standard model", partial(load_distances, None)),
    }
    # Without a nested score, the errors of a winner's distances would take a whole search.
    if family in report.scores[0].nested_families or not report.scores[0].has_search:
        loaders["family distances"] = f"Distances under {family}", partial(load_distances, family)
    if any("model" in figure.selection_kinds for figure in report.sections[0].figures):
        load_map = partial(backend.read, load_ratio_map, run_id, family)
        loaders["map"] = f"Every ratio of {family}", load_map
    return loaders
