"""Standalone HTML files, with their stylesheet and scripts inlined."""

from dataclasses import dataclass

from sqlalchemy import Connection

from chandlery.plots.figure import Figure
from chandlery.plots.reports.run import load_run_report
from chandlery.plots.reports.templating import PLOTLY_JS, STATIC_DIRECTORY, create_environment

_ENVIRONMENT = create_environment("document.html")


@dataclass(frozen=True, slots=True)
class Document:
    file_name: str
    html: str


def render_run_report(connection: Connection, run_id: int | None) -> Document:
    """Render every family of the run ``run_id``, by default the latest."""
    report = load_run_report(connection, run_id, all_families=True)
    html = _render_document("run.html", report=report, standalone=True)
    return Document(f"run-{report.run.run_id}.html", html)


def render_figure_page(figure: Figure) -> str:
    return _render_document("figure.html", figure=figure)


def _render_document(template: str, **context: object) -> str:
    paths = (PLOTLY_JS, STATIC_DIRECTORY / "site.js")
    scripts = [path.read_text(encoding="utf-8") for path in paths]
    return _ENVIRONMENT.get_template(template).render(context, inline_scripts=scripts)
