"""Writing a stored run as a bundle."""

from collections.abc import Iterator
from pathlib import Path

from sqlalchemy import Connection

from chandlery.db.bulk import fetch_rows
from chandlery.db.query import query_table
from chandlery.plots.export import FigureFormat, render_figure
from chandlery.plots.figure import Figure
from chandlery.plots.figure_types import try_build_figure
from chandlery.publishing.bundles.archive import Files, compute_checksum, pack_archive
from chandlery.publishing.bundles.contents import (
    CANDIDATE_COLUMNS,
    RESIDUAL_COLUMNS,
    Contents,
    deserialize_contents,
    serialize_contents,
)
from chandlery.publishing.bundles.derived_files import build_derived_files
from chandlery.publishing.credits import describe_missing_references
from chandlery.publishing.record import RunRecord, load_run_record
from chandlery.results.latex_text import escape_latex
from chandlery.results.table import ResultTable
from chandlery_pipelines.errors import ChandleryError

_FIGURE_SOURCE = r"""\begin{{figure*}}
\centering
\includegraphics{{{name}}}
\caption{{{caption}}}
\end{{figure*}}
"""


def build_bundle(conn: Connection, run_id: int | None = None) -> bytes:
    """Return the zip file of a run and its companion, with the numbers that were stored."""
    record = load_run_record(conn, run_id)
    files = serialize_contents(_load_contents(conn, record))
    # Derive the other files as verification does: from the primary ones, as they are read back.
    files |= build_derived_files(deserialize_contents(files))
    return pack_archive(files | _render_figures(conn, record))


def export_bundle(conn: Connection, run_id: int | None, path: Path) -> list[str]:
    """Write the bundle to ``path``, and return notes on it and on what it cannot cite."""
    if path.suffix.lower() != ".zip":
        raise ChandleryError(f"A bundle's name must end in .zip; got {path.name}.")
    record = load_run_record(conn, run_id)
    path.write_bytes(content := build_bundle(conn, record.run_id))
    summary = (
        f"Wrote run {record.run_id} to {path} ({len(content) / 1e6:.1f} MB). "
        f"Its SHA-256 is {compute_checksum(content)}."
    )
    return [*describe_missing_references(record), summary]


def _load_contents(conn: Connection, record: RunRecord) -> Contents:
    run_ids = [part.run_id for part in record.parts]

    def load_table(view: str, columns: tuple[str, ...], order: str) -> ResultTable:
        statement = f"""
            SELECT {", ".join(columns)} FROM survey.{view} WHERE run_id = ANY(:ids)
            ORDER BY run_id DESC, place, {order}
        """
        return query_table(conn, statement, ids=run_ids)

    statement = "SELECT run_id, inputs FROM survey.run_input WHERE run_id = ANY(:ids) ORDER BY 1"
    inputs = {row.run_id: row.inputs for row in fetch_rows(conn, statement, ids=run_ids)}
    candidates = load_table("ranking", CANDIDATE_COLUMNS, "line")
    return Contents(
        record, inputs, candidates, load_table("run_residual", RESIDUAL_COLUMNS, "name")
    )


def _render_figures(conn: Connection, record: RunRecord) -> Files:
    files, sources = {}, []
    for number, (figure_type, figure) in enumerate(_iter_figures(conn, record), start=1):
        name = f"figures/{number:02}-{figure_type}.pdf"
        files[name] = render_figure(figure, FigureFormat.PDF)
        caption = escape_latex(f"{figure.title}. {figure.caption}")
        sources.append(_FIGURE_SOURCE.format(name=name, caption=caption))
    return files | {"figures/figures.tex": "\n".join(sources).encode()}


def _iter_figures(conn: Connection, record: RunRecord) -> Iterator[tuple[str, Figure]]:
    """Yield each figure that applies. Only the maps and weights are drawn for every family."""
    for part in record.parts:
        requests: list[tuple[str, dict[str, str]]] = [
            (figure_type, {}) for figure_type in ("selection", "hubble", "residuals")
        ]
        requests += [
            (figure_type, {"family": item.family})
            for item in part.families[:-1]
            for figure_type in ("wrms-map", "weights")
        ]
        for figure_type, options in requests:
            figure = try_build_figure(conn, figure_type, run=part.run_id, **options)
            if isinstance(figure, Figure):
                yield figure_type, figure
