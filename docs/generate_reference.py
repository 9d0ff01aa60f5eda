"""A Sphinx extension that expands the markers in the manual's pages.

`<!-- generated: NAME -->` becomes Markdown that describes the code. A link that is followed by
`<!-- included -->` becomes its target, a page at the root of the repository.
"""

import inspect
import re
from collections import Counter
from pathlib import Path

import typer

from chandlery.cli.main import app as cli
from chandlery.settings import ENVIRONMENT_PREFIX, Settings
from chandlery_pipelines.lines.features import FEATURES
from chandlery_pipelines.lines.indicators import BUILT_IN
from chandlery_pipelines.readers import aliases, keywords

# Options that many commands share are listed once. Each group is found as the options that two
# commands have in common, less those of the earlier groups.
SHARED_OPTION_SOURCES = {
    "Output options": ("models list", "runs list"),
    "Sample cuts": ("distances", "samples save"),
    "Scoring options": ("compare", "schedules set"),
    "Reading options": ("ingest", "classify"),
}

PYTHON_REFERENCE = """
```{eval-rst}
.. autoclass:: chandlery.Survey
   :members:
   :inherited-members:

.. autoexception:: chandlery.ChandleryError
```

## Simulations

```{eval-rst}
.. autoclass:: chandlery_pipelines.simulation.design.Design

.. autofunction:: chandlery_pipelines.simulation.files.write_programme
```
"""


def render_table(headings, rows):
    lines = [headings, ["---"] * len(headings), *rows]
    return "".join(f"| {' | '.join(map(str, cells))} |\n" for cells in lines)


def render_code_list(names):
    return ", ".join(f"`{name}`" for name in names)


def escape_markdown(text):
    """Escape the characters of help text that are markup, except in code spans."""
    return re.sub(r"(`.*?`)|[*_<\[]", lambda match: match[1] or f"\\{match[0]}", text)


def iterate_commands(command, context=None, name="chandlery"):
    """Yield the context of each command that is not a group."""
    context = typer.Context(command, parent=context, info_name=name)
    if not hasattr(command, "commands"):
        yield context
    for subcommand_name, subcommand in getattr(command, "commands", {}).items():
        yield from iterate_commands(subcommand, context, subcommand_name)


def list_help_records(context):
    """List the (syntax, help text) of each of a command's arguments and options."""
    records = (parameter.get_help_record(context) for parameter in context.command.params)
    return [record for record in records if record and record[1] not in ("", "[required]")]


def render_help_records(records):
    return "".join(f"`{syntax}`\n: {escape_markdown(text)}\n\n" for syntax, text in records)


def render_command(name, context, shared_options):
    usage = " ".join([context.command_path, *context.command.collect_usage_pieces(context)])
    sections = [f"## {name}", f"```text\n{usage}\n```"]
    for paragraph in inspect.cleandoc(context.command.help).split("\n\n"):
        is_preformatted = paragraph.startswith("\b")
        sections.append(
            f"```text{paragraph[1:]}\n```" if is_preformatted else escape_markdown(paragraph)
        )
    records = list_help_records(context)
    links = []
    for title, shared_records in shared_options.items():
        if set(shared_records) <= set(records):
            records = [record for record in records if record not in shared_records]
            links.append(f"[{title.lower()}](#{title.lower().replace(' ', '-')})")
    sections.append(render_help_records(records))
    if links:
        sections.append(f"Also takes the {', '.join(links)}.")
    return "\n\n".join(sections)


def render_commands():
    contexts = {
        context.command_path.removeprefix("chandlery "): context
        for context in iterate_commands(typer.main.get_command(cli))
    }
    shared_options = {}
    for title, names in SHARED_OPTION_SOURCES.items():
        counts = Counter(record for name in names for record in list_help_records(contexts[name]))
        listed = {record for records in shared_options.values() for record in records}
        shared_options[title] = [r for r, count in counts.items() if count > 1 and r not in listed]
    sections = [render_command(name, contexts[name], shared_options) for name in sorted(contexts)]
    sections += [
        f"## {title}\n\n{render_help_records(records)}" for title, records in shared_options.items()
    ]
    return "\n\n".join(sections)


def render_headings():
    def render_spellings(spellings):
        rows = [(f"`{key}`", render_code_list(spellings[key].split())) for key in sorted(spellings)]
        return render_table(["Name", "Spellings"], rows)

    return (
        f"## Columns\n\n{render_spellings(aliases.COLUMN_SPELLINGS)}\n"
        f"## Keywords\n\n{render_spellings(keywords.KEYWORD_SPELLINGS)}"
    )


def render_indicators():
    def render_span(span):
        return "{:g} to {:g}".format(*span)

    features = render_table(
        ["Feature", "Ion", "Line", "Blue end", "Red end", "Phases, d"],
        [
            (f"`{f.name}`", f.label, f.line or "", *map(render_span, (f.blue, f.red, f.phases)))
            for f in FEATURES.values()
        ],
    )
    indicators = render_table(
        ["Indicator", "Meaning", "Unit"],
        [(f"`{name}`", value.description, value.unit) for name, value in BUILT_IN.items()],
    )
    return f"## Features\n\n{features}\n## Indicators\n\n{indicators}"


def render_settings():
    def render_default(field):
        return "" if field.default_factory or field.default is None else str(field.default).lower()

    return render_table(
        ["Variable", "Default", "Meaning"],
        [
            (f"`{ENVIRONMENT_PREFIX}{name.upper()}`", render_default(field), field.description)
            for name, field in Settings.model_fields.items()
        ],
    )


RENDERERS = {
    "commands": render_commands,
    "headings": render_headings,
    "indicators": render_indicators,
    "python": lambda: PYTHON_REFERENCE,
    "settings": render_settings,
}


def read_root_page(path):
    """Read a page at the root of the repository, and make its links relative to docs/."""
    text = (Path(__file__).parent / path).read_text()
    return text.replace("](docs/", "](").replace("](CHANGELOG.md", "](changelog.md")


def expand_markers(app, page_name, source):
    text = re.sub(r"<!-- generated: (\w+) -->", lambda match: RENDERERS[match[1]](), source[0])
    source[0] = re.sub(
        r"\[\w+\]\((.+)\) <!-- included -->", lambda match: read_root_page(match[1]), text
    )


def setup(app):
    app.connect("source-read", expand_markers)
    return {"parallel_read_safe": True}
