"""Rendering the XML documents in templates/."""

import re
from datetime import datetime
from pathlib import Path

import jinja2

from chandlery.tap.datatypes import format_timestamp

_NON_XML_CHARACTER = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def render_document(name: str, **context: object) -> bytes:
    document = _ENVIRONMENT.get_template(f"{name}.xml").render(context)
    return _NON_XML_CHARACTER.sub("\N{REPLACEMENT CHARACTER}", document).encode()


def _format_value(value: object) -> object:
    return f"{format_timestamp(value)}Z" if isinstance(value, datetime) else value


_ENVIRONMENT = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    finalize=_format_value,
    trim_blocks=True,
    lstrip_blocks=True,
)
