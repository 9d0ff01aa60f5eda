"""The files of a bundle that follow from its primary contents without any fit."""

from importlib.resources import files
from string import Template

import numpy as np

from chandlery.publishing.bundles.archive import FORMAT_VERSION, Files
from chandlery.publishing.bundles.contents import Contents, get_input_name
from chandlery.publishing.credits import describe_missing_references, tabulate_credits, write_bibtex
from chandlery.publishing.methods import write_methods
from chandlery.publishing.record import RunRecord
from chandlery.ranking.runs.leaderboard import UNITS, add_print_form
from chandlery.ranking.runs.verification import TOLERANCE
from chandlery.results.formats import OutputFormat, render_table
from chandlery.results.table import ResultTable
from chandlery_pipelines.ranking.storage.sample_format import deserialize_sample

_TOP_COUNT = 5


def build_derived_files(contents: Contents) -> Files:
    record = contents.record
    tables = {
        "leaderboard": _build_leaderboard(contents),
        "coefficients": _build_coefficients(record),
        "supernovae": _build_supernovae(contents),
        "credits": tabulate_credits(record),
    }
    texts = {
        "README.md": _write_readme(record),
        "paper.tex": _read_template("paper.tex"),
        "methods.txt": write_methods(record),
        "methods.tex": write_methods(record, latex=True),
        "references.bib": write_bibtex(record),
    }
    return {name: text.encode() for name, text in texts.items()} | {
        f"tables/{name}.{output_format.suffix}": render_table(table, output_format)
        for name, table in tables.items()
        for output_format in (OutputFormat.CSV, OutputFormat.LATEX)
    }


def _read_template(name: str) -> str:
    return files(__package__).joinpath("templates", name).read_text(encoding="utf-8")


def _write_readme(record: RunRecord) -> str:
    return Template(_read_template("README.md")).substitute(
        run_id=record.run_id,
        version=record.version,
        format_version=FORMAT_VERSION,
        tolerance=f"{TOLERANCE:g}",
        inputs="\n".join(
            f"| `{get_input_name(part.run_id)}` | The frozen inputs of {', '.join(part.models)}, "
            f"on {part.n:,} supernovae, as NumPy arrays |"
            for part in record.parts
        ),
        missing_references="\n".join(f"- {line}" for line in describe_missing_references(record))
        or "None.",
    )


def _build_leaderboard(contents: Contents) -> ResultTable:
    candidates = contents.candidates
    single_models = {
        item.family
        for part in contents.record.parts
        for item in part.families
        if item.candidates == 1
    }
    rows = [
        row
        for row, family, rank in zip(
            candidates.rows, candidates["family"], candidates["rank"], strict=True
        )
        if family in single_models or (rank and rank <= _TOP_COUNT)
    ]
    return add_print_form(ResultTable(candidates.columns, rows, UNITS))


def _build_coefficients(record: RunRecord) -> ResultTable:
    rows = [
        (part.run_id, item.winner, item.n, *term)
        for part in record.parts
        for item in part.families
        if item.winner
        for term in zip(
            ["M", *(item.terms or ())],
            [item.absolute_magnitude, *(item.coefficients or ())],
            [None, *(item.coefficient_errs or ())],
            strict=True,
        )
    ]
    return ResultTable(
        ("run_id", "model", "n", "term", "coefficient", "coefficient_err"),
        rows,
        notes=[
            "The model is μ = mB - M + α x1 - β c + Σ γ S, and the errors are formal.",
            "The weights of any term spectrum are drawn in a figure.",
        ],
        title="Coefficients of the best model of each family",
    )


def _build_supernovae(contents: Contents) -> ResultTable:
    rows = []
    for part in contents.record.parts:
        sample = deserialize_sample(contents.inputs[part.run_id])
        errors = np.sqrt(sample.covariance.diagonal(axis1=1, axis2=2))
        columns = {
            "run_id": [part.run_id] * len(sample),
            "name": sample.names,
            "z_cmb": sample.z_cmb,
        }
        for index, name in enumerate(("mb", "x1", "c")):
            columns |= {name: getattr(sample, name), f"{name}_err": errors[:, index]}
        table = ResultTable.from_columns(columns)
        rows += [row for row in table.rows if row[1] not in part.left_out]
    return ResultTable(table.columns, rows, {"mb": "mag"}, title="The supernovae of each run")
