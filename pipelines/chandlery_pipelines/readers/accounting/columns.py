"""The roles that users assign to columns, and the check of the columns that have no role."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from chandlery_pipelines.errors import BadFile
from chandlery_pipelines.options import ReadOptions
from chandlery_pipelines.readers.accounting.remarks import Remark
from chandlery_pipelines.readers.aliases import COLUMNS, normalize_key
from chandlery_pipelines.readers.common.values import to_number
from chandlery_pipelines.readers.tabular.table import Table

UNUSED_ROLE = "unused"
BAND_ROLE = re.compile(r"(mag|mag_err|is_limit):(.+)")
"""A role in a table with one column for each band, such as ``mag:B``."""

type UsedColumns = dict[int, str]
"""The role of each column that a reader has used, by index."""

_ASSIGNMENT_SEPARATOR = re.compile(r"[,;](?=\s*[\w:'-]+=)")
_MAX_DISTINCT_REMARKS = 1_000
_MAX_LISTED_NAMES = 20


@dataclass(frozen=True, slots=True)
class ColumnRule:
    """A pattern of unused columns that may change the meaning of the used ones."""

    meaning: str
    usage: str
    """The option that uses the column. ``{0}`` stands for its heading."""
    heading: str
    """Searched in the heading, without regard to case."""
    harmless_cell: str
    """A column is harmless if all its cells match this pattern in full, or are empty."""
    option: str = "column"
    """The field of ``ReadOptions`` that resolves the ambiguity."""


@dataclass(frozen=True, slots=True)
class ColumnUsage:
    mapping: tuple[str, ...]
    """For ``Reading.columns``."""
    notes: tuple[str, ...]
    """For ``Reading.notes``: the unused columns."""
    remarks: tuple[Remark, ...]
    """The table's remarks, the labels of its used columns and the text in its unused ones."""


def assign_columns(table: Table, options: ReadOptions) -> Table:
    """Apply ``options.column``. A heading may also be a column's number, counted from 1.

    An assignment whose heading the table lacks is skipped, because one option may apply to a
    directory of different tables. Of two assignments of a role or a column, the later wins.
    """
    roles_by_index: UsedColumns = {}
    for role, heading in _parse_assignments(options):
        if (index := _find_heading_index(table, heading)) is not None:
            roles_by_index.pop(index, None)
            roles_by_index[index] = role
    if not roles_by_index:
        return table
    return replace(
        table,
        roles={role: index for index, role in roles_by_index.items() if role != UNUSED_ROLE},
        ignored_indices=frozenset(i for i, role in roles_by_index.items() if role == UNUSED_ROLE),
    )


def describe_unmatched_assignments(table: Table, options: ReadOptions) -> tuple[str, ...]:
    return tuple(
        f"--column {role}={heading} is not applied: there is no such column"
        for role, heading in _parse_assignments(options)
        if _find_heading_index(table, heading) is None
    )


def _parse_assignments(options: ReadOptions) -> list[tuple[str, str]]:
    parts = (part for text in options.column or () for part in _ASSIGNMENT_SEPARATOR.split(text))
    return [_parse_assignment(part) for part in parts if part.strip()]


def _parse_assignment(assignment: str) -> tuple[str, str]:
    """Split ``ROLE=HEADING``, and validate the role."""
    role, _, heading = map(str.strip, assignment.partition("="))
    role = role if BAND_ROLE.fullmatch(role) else role.lower().replace("-", "_")
    if not heading or not (role in COLUMNS or role == UNUSED_ROLE or BAND_ROLE.fullmatch(role)):
        raise BadFile(
            f"--column is {assignment[:60]!r}, but must be ROLE=HEADING, with one of the roles "
            f"{', '.join(COLUMNS)}, mag:BAND, mag_err:BAND or {UNUSED_ROLE}",
            option="column",
        )
    return role, heading


def select_open_rules(rules: Iterable[ColumnRule], options: ReadOptions) -> list[ColumnRule]:
    """Omit the rules that an option other than ``column`` has resolved."""
    return [rule for rule in rules if rule.option == "column" or not getattr(options, rule.option)]


def account_for_columns(
    table: Table, used_keys: Iterable[str] | UsedColumns, rules: Sequence[ColumnRule] = ()
) -> ColumnUsage:
    """List the used and the unused columns. Raise ``BadFile`` if an unused one matches a rule.

    ``used_keys`` are keys of ``table``, which may be absent, or the roles by column index.
    """
    roles = used_keys if isinstance(used_keys, dict) else find_used_columns(table, used_keys)
    unused_indices = [index for index in range(len(table.names)) if index not in roles]
    remarks = [
        *table.remarks,
        *(
            Remark(label, source="a column's heading")
            for label in map(table.get_label, roles)
            if label
        ),
    ]
    for index in unused_indices:
        if index not in table.ignored_indices:
            _check_unused_column(table, index, rules)
            remarks += _iter_cell_remarks(table, index)
    return ColumnUsage(
        tuple(f"{role}={_get_heading(table, index)}" for index, role in sorted(roles.items())),
        describe_unused("columns", [_get_heading(table, index) for index in unused_indices]),
        tuple(remarks),
    )


def find_used_columns(table: Table, keys: Iterable[str | None]) -> UsedColumns:
    return {table.require_index(key): key for key in keys if key and key in table}


def describe_unused(plural: str, names: Sequence[str]) -> tuple[str, ...]:
    """Return the note that lists the unused ``names``, if there are any."""
    excess_count = len(names) - _MAX_LISTED_NAMES
    suffix = f" and {excess_count} more" if excess_count > 0 else ""
    return (f"{plural} not used: {', '.join(names[:_MAX_LISTED_NAMES])}{suffix}",) if names else ()


def make_missing_column_error(table: Table, description: str, role: str) -> BadFile:
    return BadFile(
        f"the table has no column of {description}: "
        f"if it is one of {list_headings(table)}, pass --column {role}=HEADING",
        option="column",
    )


def list_headings(table: Table) -> str:
    return ", ".join(_get_heading(table, index) for index in range(len(table.names)))[:200]


def _get_heading(table: Table, index: int) -> str:
    return table.names[index] or str(index + 1)


def _find_heading_index(table: Table, heading: str) -> int | None:
    if heading in table.names:
        indices = [index for index, name in enumerate(table.names) if name == heading]
    elif heading.isdecimal() and len(heading) < 9:
        return int(heading) - 1 if 1 <= int(heading) <= len(table.names) else None
    else:
        key = normalize_key(heading)
        indices = [i for i, name in enumerate(table.names) if key and normalize_key(name) == key]
    if len(indices) > 1:
        raise BadFile(
            f"two columns are called {heading!r}: give --column its number, {indices[0] + 1} or "
            f"{indices[1] + 1}",
            option="column",
        )
    return indices[0] if indices else None


def _check_unused_column(table: Table, index: int, rules: Sequence[ColumnRule]) -> None:
    heading = _get_heading(table, index)
    for rule in rules:
        if re.search(rule.heading, heading, re.IGNORECASE):
            harmless_pattern = re.compile(rule.harmless_cell, re.IGNORECASE)
            for cell in dict.fromkeys(table.get_strings(index)):
                if cell and not harmless_pattern.fullmatch(cell):
                    raise BadFile(
                        f"column {heading}, with the value {cell[:40]!r}, may be {rule.meaning}: "
                        f"pass {rule.usage.format(heading)}, or --column {UNUSED_ROLE}={heading}",
                        option=rule.option,
                    )


def _iter_cell_remarks(table: Table, index: int) -> Iterator[Remark]:
    column = table.columns[index]
    if isinstance(column, np.ndarray):
        return
    lines = dict(zip(reversed(column), reversed(table.lines), strict=True))
    texts = [cell for cell in lines if len(cell) > 1 and to_number(cell) is None]
    for text in texts[-_MAX_DISTINCT_REMARKS:]:
        yield Remark(text, lines[text], f"column {_get_heading(table, index)}")
