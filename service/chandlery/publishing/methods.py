"""The methods paragraph of a run.

Verification compares a bundle's paragraph with the one written here, so a change of wording needs
a new version of the bundle format.
"""

import re
import textwrap

from chandlery.publishing.markup import render_template
from chandlery.publishing.model_sentences import iter_model_sentences
from chandlery.publishing.record import RunRecord
from chandlery.publishing.result_sentences import iter_result_sentences
from chandlery.publishing.sample_sentences import iter_sample_sentences

_LINE_WIDTH = 100


def write_methods(record: RunRecord, latex: bool = False) -> str:
    """Write one line of text, or with ``latex`` several lines that cite with natbib's commands."""
    run_ids = " and ".join(str(part.run_id) for part in reversed(record.parts))
    run_label = f" (run{'s' * bool(record.companion)} {run_ids})" if record.run_id else ""
    sentences = [
        *iter_sample_sentences(record),
        *iter_model_sentences(record),
        *iter_result_sentences(record),
        t"The analysis used Chandlery {record.version}{run_label}.",
    ]
    paragraph = " ".join(render_template(sentence, latex) for sentence in sentences)
    if not latex:
        return f"{paragraph}\n"
    paragraph = re.sub(r"(?<=\d) (?=(mag|d|km/s)\b|\\AA)", "~", paragraph)
    return (
        textwrap.fill(paragraph, _LINE_WIDTH, break_long_words=False, break_on_hyphens=False) + "\n"
    )
