"""Prose that is written once, as template strings, and rendered as plain text or LaTeX."""

from collections.abc import Sequence
from dataclasses import dataclass
from string.templatelib import Interpolation, Template

from chandlery.publishing.bibtex import format_citation, make_citation_key
from chandlery.publishing.papers import Paper
from chandlery.results.latex_numbers import format_measurement
from chandlery.results.latex_text import escape_latex


@dataclass(frozen=True, slots=True)
class Markup:
    text: str
    latex: str


X1 = Markup("x1", "$x_1$")
COLOR = Markup("c", "$c$")
Z_CMB = Markup("z_CMB", r"$z_\mathrm{CMB}$")


def cite_papers(papers: Sequence[Paper]) -> Markup:
    """Cite in parentheses, after a space. No papers give no text."""
    if not (papers := list(dict.fromkeys(papers))):
        return Markup("", "")
    labels, keys = map(format_citation, papers), map(make_citation_key, papers)
    return Markup(f" ({'; '.join(labels)})", rf" \citep{{{','.join(keys)}}}")


def mark_code(code: str) -> Markup:
    return Markup(code, rf"\texttt{{{escape_latex(code)}}}")


def mark_measurement(value: float | None, error: float | None) -> Markup:
    """Round ``value`` to its ``error``, or to three decimals without one."""
    if value is None:
        return Markup("undefined", "undefined")
    has_error = error is not None and error >= 1e-4
    latex = format_measurement(value, error) if error and has_error else f"{value:z.3f}"
    return Markup(latex.replace(r"\pm", "±"), f"${latex}$")


def join_phrases(phrases: Sequence[Template | Markup], separator: str = ", ") -> Template:
    """Join ``phrases`` as a list, with "and" before the last."""
    *others, last = [t"{phrase}" for phrase in phrases]
    if not others:
        return last
    joined = sum((t"{separator}{phrase}" for phrase in others[1:]), others[0])
    return t"{joined}{' ' if separator == ', ' else separator}and {last}"


def render_template(template: Template, latex: bool) -> str:
    parts = []
    for item in template:
        value = item.value if isinstance(item, Interpolation) else item
        if isinstance(value, Template):
            parts.append(render_template(value, latex))
        elif isinstance(value, Markup):
            parts.append(value.latex if latex else value.text)
        else:
            text = format(value, item.format_spec if isinstance(item, Interpolation) else "")
            parts.append(escape_latex(text) if latex else text)
    return "".join(parts)
