"""The data, models, methods and software that a run used, with their references."""

import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from chandlery.publishing import papers
from chandlery.publishing.bibtex import format_entry, format_fields, make_citation_key
from chandlery.publishing.papers import Paper, find_paper
from chandlery.publishing.record import DataSetRecord, RunRecord
from chandlery.results.latex_text import escape_latex
from chandlery.results.table import ResultTable
from chandlery.results.text import replace_control_characters

_METHOD, _SOFTWARE = "method", "software"
_MAX_LISTED_FILES = 8
_DESCRIPTIONS = {
    "role": "What the run used it for",
    "subject": "The data set, model, method or program",
    "reference": "Its bibcodes and DOIs",
}


@dataclass(frozen=True, slots=True)
class Credit:
    role: str
    subject: str
    papers: Sequence[Paper] = ()


def list_credits(record: RunRecord) -> list[Credit]:
    """List what the run and its companion used. Data with no reference have no papers."""
    credits = list(_iter_data_credits(record))
    if salt_model := record.provenance.get("salt_model"):
        credits.append(Credit("SALT model", str(salt_model), list_salt_papers(record)))
    if dust_papers := get_dust_papers(record):
        credits.append(Credit(_METHOD, "Galactic reddening and extinction", dust_papers))
    credits.append(Credit(_METHOD, "Cross-validation of distances", [papers.BLONDIN_2011]))
    requirements = [part.selection.requirements for part in record.parts]
    if any(item.ratios for item in requirements):
        credits.append(Credit(_METHOD, "Flux ratios", [papers.BAILEY_2009]))
    if any("basis" in part.provenance for part in record.parts):
        credits.append(Credit(_METHOD, "FPCA of light curves", [papers.HE_2018]))
    libraries = papers.LIBRARY_PAPERS | ({"sncosmo": papers.SNCOSMO} if salt_model else {})
    credits.append(Credit(_SOFTWARE, f"Chandlery {record.version}"))
    return credits + [Credit(_SOFTWARE, name, [paper]) for name, paper in libraries.items()]


def list_salt_papers(record: RunRecord) -> list[Paper]:
    known_papers = papers.SALT_PAPERS.get(str(record.provenance.get("salt_digest")), ())
    return list(dict.fromkeys([*known_papers, *map(find_paper, record.model_references)]))


def get_dust_papers(record: RunRecord) -> Sequence[Paper]:
    return papers.DUST_PAPERS.get(str(record.provenance.get("dust")), ())


def describe_missing_references(record: RunRecord) -> list[str]:
    """Return a sentence for each data set or model that cannot be cited."""
    sentences = [
        f"No reference for {credit.role}: {credit.subject}."
        for credit in list_credits(record)
        if not credit.papers and credit.role != _SOFTWARE
    ]
    if record.cuts is not None and not record.data_sets:
        sentences.append(
            f"Run {record.run_id} was made by version {record.version}, which did not record the "
            "files that it used, so its spectra, photometry and catalogs are not listed. Today's "
            "may differ. Make the run again to list them."
        )
    return sentences


def tabulate_credits(record: RunRecord) -> ResultTable:
    rows = [
        (credit.role, credit.subject, " ".join(paper.reference for paper in credit.papers) or None)
        for credit in list_credits(record)
    ]
    return ResultTable(
        list(_DESCRIPTIONS),
        rows,
        notes=describe_missing_references(record),
        descriptions=_DESCRIPTIONS,
        title="Data, models, methods and software",
    )


def write_bibtex(record: RunRecord) -> str:
    """Write one entry for each paper, after comments that name what has no reference."""
    credits_by_key: defaultdict[str, list[tuple[Paper, Credit]]] = defaultdict(list)
    for credit in list_credits(record):
        for paper in credit.papers:
            credits_by_key[make_citation_key(paper).casefold()].append((paper, credit))
    blocks = ["".join(map(_format_comment, describe_missing_references(record)))]
    for uses in credits_by_key.values():
        comments = [_format_comment(f"{credit.role}: {credit.subject}") for _, credit in uses]
        blocks.append("".join(comments) + format_entry(uses[0][0]))
    note = escape_latex(f"Version {record.version}")
    software_fields = {"key": "Chandlery", "title": "{Chandlery}", "note": note}
    blocks.append(format_fields("misc", "chandlery", software_fields))
    return "\n".join(filter(None, blocks))


def _format_comment(text: str) -> str:
    """BibTeX starts an entry at any ``@``, even in a comment."""
    text = replace_control_characters(text).replace("@", "(at)")
    return textwrap.fill(text, 100, initial_indent="% ", subsequent_indent="%   ") + "\n"


def _iter_data_credits(record: RunRecord) -> Iterator[Credit]:
    groups: defaultdict[tuple[str, tuple[str, ...]], list[DataSetRecord]] = defaultdict(list)
    for data_set in (data_set for part in record.parts for data_set in part.data_sets):
        groups[data_set.role, tuple(data_set.references)].append(data_set)
    for role, references in sorted(groups, reverse=True):
        subject = _describe_files(groups[role, references])
        yield Credit(role, subject, list(dict.fromkeys(map(find_paper, references))))
    if (cuts := record.sample_cuts) is None:
        yield Credit("table", "the supernovae in your file")
    elif cuts.column_values:
        yield Credit("columns", ", ".join(cuts.column_values))
    if cuts and cuts.query:
        yield Credit("columns", "those of your SQL query")


def _describe_files(data_sets: Sequence[DataSetRecord]) -> str:
    names = sorted({name for data_set in data_sets for name in data_set.file_names})
    files = ", ".join(names)
    if len(names) > _MAX_LISTED_FILES:
        files = f"{len(names):,} files, from {names[0]} to {names[-1]}"
    instruments = ", ".join(sorted({data_set.instrument for data_set in data_sets} - {""}))
    return f"{instruments} ({files})" if instruments else files
