"""The FPCA basis, its distance models and its correlations with spectra."""

from fastapi import APIRouter, Request, Response

from chandlery.plots.reports.fpca import build_spectral_figures, load_fpca_report
from chandlery.web.parameters import BackendDependency
from chandlery.web.responses import render_page

router = APIRouter(prefix="/fpca")


@router.get("")
def show_fpca(request: Request, backend: BackendDependency, run: int | None = None) -> Response:
    return render_page(request, "fpca", report=backend.read(load_fpca_report, run))


@router.get("/spectra")
def show_correlations(request: Request, backend: BackendDependency) -> Response:
    return render_page(request, "fpca_spectra", figures=backend.read(build_spectral_figures))
