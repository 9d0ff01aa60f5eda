"""A paper as a BibTeX entry, and as a citation in plain text."""

import re
from urllib.parse import quote

from chandlery.publishing.papers import Paper
from chandlery.results.latex_text import escape_latex
from chandlery_pipelines.references import is_doi

_JOURNAL_BIBCODE = re.compile(
    r"\d{4}(?P<journal>[A-Za-z&]+)\.*(?P<volume>\d+)(?P<section>[AL]?)\.*(?P<page>\d+)[A-Z]"
)
_JOURNAL_NAMES = {"Natur": "Nature", "NatMe": "Nature Methods"}


def make_citation_key(paper: Paper) -> str:
    """Use a bibcode unchanged, so that the entry which ADS exports can replace ours."""
    if not is_doi(paper.reference):
        return paper.reference
    return re.sub(r"[^a-z0-9./:]", "-", paper.reference.lower())


def format_citation(paper: Paper) -> str:
    """Return a label such as ``Guy et al. 2007``, or the identifier of an unknown paper."""
    if not paper.authors:
        return f"doi:{paper.reference}" if is_doi(paper.reference) else paper.reference
    surnames = [name.split(",")[0].strip("{}") for name in paper.authors.split(" and ")]
    has_many = len(surnames) > 2 or "others" in surnames
    return f"{f'{surnames[0]} et al.' if has_many else ' & '.join(surnames)} {_get_year(paper)}"


def format_entry(paper: Paper) -> str:
    """Write only what is known. For an unknown paper, that is what its identifier states."""
    doi = paper.reference if is_doi(paper.reference) else paper.doi
    entry_fields = {
        "author": paper.authors,
        "title": paper.title and f"{{{escape_latex(paper.title)}}}",
        "year": _get_year(paper),
        "doi": re.sub("([_#])", r"\\\1", doi),
    }
    if not is_doi(paper.reference):
        entry_fields["adsurl"] = f"https://ui.adsabs.harvard.edu/abs/{quote(paper.reference)}"
    if paper.authors and (match := _JOURNAL_BIBCODE.fullmatch(paper.reference)):
        entry_fields |= {
            "journal": escape_latex(_JOURNAL_NAMES.get(match["journal"], match["journal"])),
            "volume": match["volume"],
            "pages": match["section"] + match["page"],
        }
    else:
        identifier = escape_latex(f"doi:{doi}" if is_doi(paper.reference) else paper.reference)
        entry_fields |= {"howpublished": identifier, "key": "" if paper.authors else identifier}
    entry_type = "article" if "journal" in entry_fields else "misc"
    return format_fields(entry_type, make_citation_key(paper), entry_fields)


def format_fields(entry_type: str, key: str, entry_fields: dict[str, str]) -> str:
    lines = [f"  {name} = {{{value}}},\n" for name, value in entry_fields.items() if value]
    return f"@{entry_type}{{{key},\n{''.join(lines)}}}\n"


def _get_year(paper: Paper) -> str:
    return str(paper.year or "") if is_doi(paper.reference) else paper.reference[:4]
