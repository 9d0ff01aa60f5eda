"""Cuts as the text of form fields and query parameters."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any, get_args

from chandlery.samples.cuts import COLUMN_OPTION_NAMES, DEFAULT_CUTS, OPTION_NAMES, Cuts
from chandlery.samples.resolution import CLEAR_KEYWORD

HELP_TEXTS: dict[str, str] = {
    field.name: get_args(field.type)[1]
    for field in fields(Cuts)
    if field.name in OPTION_NAMES and field.name not in COLUMN_OPTION_NAMES
}


def select_cut_fields(parameters: Mapping[str, str]) -> dict[str, str]:
    return {name: text.strip() for name, text in parameters.items() if name in HELP_TEXTS}


def parse_cut_fields(parameters: Mapping[str, str]) -> dict[str, Any]:
    """Return options for `resolve_cuts`. An empty field disables its cut, and a list is whole."""
    return {name: _parse_field(name, text) for name, text in select_cut_fields(parameters).items()}


def format_cut_fields(cuts: Cuts) -> dict[str, str]:
    return {name: _format_field(getattr(cuts, name)) for name in HELP_TEXTS}


def encode_cuts(cuts: Cuts, base: Cuts = DEFAULT_CUTS) -> dict[str, str]:
    """Return the query parameters that turn ``base`` into ``cuts``. None of them is empty."""
    base_fields = format_cut_fields(base)
    return {
        name: text or CLEAR_KEYWORD
        for name, text in format_cut_fields(cuts).items()
        if text != base_fields[name]
    }


def _parse_field(name: str, text: str) -> Any:
    if isinstance(getattr(DEFAULT_CUTS, name), list):
        return [CLEAR_KEYWORD, text]
    return None if text.lower() in ("", CLEAR_KEYWORD) else text


def _format_field(cut: Any) -> str:
    match cut:
        case None:
            return ""
        case list():
            return ", ".join(cut)
        case bool():
            return str(cut).lower()
        case _:
            return str(cut)
