"""Resolving a user's options, a saved sample and the defaults into validated cuts."""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import Connection, text

from chandlery.samples.cuts import DEFAULT_CUTS, OPTION_NAMES, PECULIAR_TYPES, Cuts
from chandlery.samples.serialization import deserialize_cuts
from chandlery.samples.user_columns import read_columns
from chandlery.supernovae.lookup import find_supernova
from chandlery.validation import translate_validation_errors
from chandlery_pipelines.catalog.consensus import ORDINARY_TYPES
from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.options import check_flags
from chandlery_pipelines.spectra.grid import find_bins_between

CLEAR_KEYWORD = "none"
"""An item of a list option that empties the list in effect."""

_CUTS_ADAPTER = TypeAdapter(Cuts)
_SQL_OPTION_NAMES = ("where", "query")


def resolve_cuts(
    conn: Connection,
    options: Mapping[str, Any],
    saved: str | None = None,
    base: Cuts = DEFAULT_CUTS,
) -> Cuts:
    """Apply ``options`` to the cuts of the sample ``saved``, or to ``base`` if that is None.

    The result has complete lists of exclusions, so it does not depend on later defaults.
    """
    defaults = asdict(load_saved_cuts(conn, saved) if saved else base)
    if unknown_names := options.keys() - OPTION_NAMES:
        raise ChandleryError(
            f"There is no cut {min(unknown_names)!r}. The cuts are: {', '.join(OPTION_NAMES)}."
        )
    with translate_validation_errors("The cut {}".format):
        overrides = {
            name: (_normalize_sql if name in _SQL_OPTION_NAMES else _normalize_limit)(name, value)
            for name, value in options.items()
            if name in defaults and not isinstance(defaults[name], list)
        }
        if "only" in options:
            overrides["only"] = _resolve_only(conn, options["only"])
        if "columns" in options:
            source = options["columns"]
            overrides["column_values"] = {} if source is None else read_columns(source)
        exclusions = _resolve_exclusions(conn, defaults, options)
        cuts = _CUTS_ADAPTER.validate_python(defaults | overrides | exclusions)
    _check_cuts(cuts)
    return cuts


def load_saved_cuts(conn: Connection, name: str) -> Cuts:
    statement = text("SELECT cuts FROM survey.saved_sample WHERE sample = :name")
    if (document := conn.scalar(statement, {"name": name})) is None:
        raise ChandleryError(f"No sample is saved as {name!r}. See `chandlery samples list`.")
    return deserialize_cuts(document)


def _resolve_exclusions(
    conn: Connection, defaults: Mapping[str, Any], options: Mapping[str, Any]
) -> dict[str, list[str]]:
    """Add the ``exclude`` options to the lists in ``defaults``, and remove the ``include`` ones.

    Only new items are validated: a saved name or type may no longer be in the survey.
    """
    exclusions = {}
    for suffix, resolve_items in (
        ("", _resolve_names),
        ("_types", _resolve_types),
        ("_flags", _resolve_flags),
    ):
        name, include_name = f"exclude{suffix}", f"include{suffix}"
        added, is_cleared = _split_list(options.get(name, ()))
        removed, _ = _split_list(options.get(include_name, ()))
        added, removed = (resolve_items(conn, items) if items else [] for items in (added, removed))
        if contradicted := set(added) & set(removed):
            raise ChandleryError(f"{min(contradicted)} is in both {name} and {include_name}.")
        items = dict.fromkeys([*(() if is_cleared else defaults[name]), *added])
        exclusions[name] = [item for item in items if item not in removed]
        if suffix == "_types":
            _check_included_types(removed, exclusions[name])
    return exclusions


def _resolve_only(conn: Connection, value: Any) -> list[str]:
    """Unlike the exclusions, this list replaces the one in effect."""
    names, is_cleared = _split_list(value)
    if not names and not is_cleared:
        raise ChandleryError(f"only lists no supernova. To keep all, give {CLEAR_KEYWORD}.")
    return _resolve_names(conn, names)


def _normalize_sql(name: str, value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if not value.strip() or "\0" in value:
        raise ChandleryError(f"{name} must be SQL, or {CLEAR_KEYWORD}; got {value!r:.60}.")
    return None if value.strip().lower() == CLEAR_KEYWORD else value.strip().rstrip(";")


def _split_list(value: Any) -> tuple[list[str], bool]:
    """Split ``value`` at commas and newlines, and say if it is None or has `CLEAR_KEYWORD`."""
    items = [value] if isinstance(value, str | None) else value
    parts = (part.strip() for item in items for part in re.split(r"[,\n]", str(item)))
    words = [part for part in parts if part]
    names = [word for word in words if word.lower() != CLEAR_KEYWORD]
    return names, len(names) < len(words)


def _check_included_types(included_types: list[str], excluded_types: list[str]) -> None:
    """Reject a type that stays excluded as a member of a group, as in ``survey.screen``."""
    for sn_type in sorted(set(included_types) - {*ORDINARY_TYPES, *PECULIAR_TYPES, "untyped"}):
        group = "Ia-pec" if sn_type.startswith("Ia-") else "non-Ia"
        if group in excluded_types:
            raise ChandleryError(
                f"{sn_type} is excluded as part of {group}: give {group} in include_types, and "
                "its other types in exclude_types."
            )


def _normalize_limit(name: str, value: Any) -> Any:
    """Parse a number, and replace an infinite limit with None."""
    with suppress(ValueError):
        value = float(value) if isinstance(value, str) else value
    if isinstance(value, float) and math.isnan(value):
        raise ChandleryError(f"The cut {name} must be a number; got nan.")
    return None if value == (-math.inf if "min" in name else math.inf) else value


def _check_cuts(cuts: Cuts) -> None:
    for name, value in asdict(cuts).items():
        if isinstance(value, float) and not math.isfinite(value):
            raise ChandleryError(
                f"{name}={value} is invalid: only minimums accept -inf, and only maximums inf."
            )
    if cuts.window <= 0:
        raise ChandleryError(f"window must be greater than 0 days; got {cuts.window:g}.")
    if cuts.z_min is not None and cuts.z_max is not None and cuts.z_min >= cuts.z_max:
        raise ChandleryError(f"z_min ({cuts.z_min}) must be below z_max ({cuts.z_max}).")
    if (cuts.wave_min is None) != (cuts.wave_max is None):
        raise ChandleryError("Give both wave_min and wave_max, or disable both.")
    if cuts.wave_min is not None and cuts.wave_max is not None:
        find_bins_between(cuts.wave_min, cuts.wave_max)


def _resolve_names(conn: Connection, names: list[str]) -> list[str]:
    return sorted({find_supernova(conn, name)[1] for name in names})


def _resolve_flags(_conn: Connection, flags: list[str]) -> list[str]:
    check_flags(flags)
    return flags


def _resolve_types(conn: Connection, sn_types: list[str]) -> list[str]:
    """Normalize the case of ``sn_types``. Reject an unknown one, which would exclude nothing."""
    survey_types = conn.scalars(text("SELECT DISTINCT sn_type FROM survey.supernova"))
    spellings = {
        sn_type.lower(): sn_type
        for sn_type in (*survey_types, *PECULIAR_TYPES, *ORDINARY_TYPES, "untyped")
        if sn_type
    }
    for sn_type in sn_types:
        if sn_type.lower() not in spellings:
            choices = ", ".join(sorted(spellings.values()))
            raise ChandleryError(f"There is no type {sn_type!r}. The types are: {choices}.")
    return [spellings[sn_type.lower()] for sn_type in sn_types]
