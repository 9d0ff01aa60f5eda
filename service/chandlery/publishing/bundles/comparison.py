"""Comparing a bundle's numbers with those that were computed again."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from chandlery.ranking.runs.verification import TOLERANCE, compute_difference
from chandlery.results.table import ResultTable

type _Pair = tuple[tuple[object, ...], object, object]
"""The location of a value, the bundle's value and the expected one."""


@dataclass(frozen=True, slots=True)
class Comparison:
    largest_difference: float | None = None
    fault: str | None = None
    """None if the file is as expected."""


def compare_documents(stated: Any, expected: Any, optional_keys: Collection[str]) -> Comparison:
    """Compare two JSON documents. ``stated`` may have null for any of ``optional_keys``."""
    return _compare_pairs(
        (path, value, expected_value)
        for path, value, expected_value in _iter_document_pairs((), stated, expected)
        if value is not None or path[-1] not in optional_keys
    )


def compare_tables(
    stated: ResultTable, expected: ResultTable, key_columns: Sequence[str] = ()
) -> Comparison:
    """Match the rows by ``key_columns``, or else in order."""
    if list(stated.columns) != list(expected.columns):
        return Comparison(fault="It has other columns.")
    stated_rows, expected_rows = (_index_rows(table, key_columns) for table in (stated, expected))
    if len(stated.rows) != len(expected.rows):
        return Comparison(fault=f"It has {len(stated.rows):,} rows, not {len(expected.rows):,}.")
    if missing_keys := [key for key in expected_rows if key not in stated_rows]:
        return Comparison(fault=f"It lacks the row of {_format_location(missing_keys[0])}.")
    return _compare_pairs(
        ((*key, column), stated_value, expected_value)
        for key, row in expected_rows.items()
        for column, stated_value, expected_value in zip(
            stated.columns, stated_rows[key], row, strict=True
        )
        if stated_value != expected_value
    )


def compare_candidates(stated: ResultTable, expected: ResultTable) -> Comparison:
    """Compare as tables, but let candidates whose scores tie within the tolerance swap ranks."""
    key_columns = ("run_id", "family", "model")
    comparison = compare_tables(_drop_ranks(stated), _drop_ranks(expected), key_columns)
    if comparison.fault:
        return comparison
    for stated_row, expected_row in zip(
        _sort_by_rank(stated), _sort_by_rank(expected), strict=True
    ):
        is_tie = any(
            expected_row[name] is not None
            and compute_difference(stated_row[name], expected_row[name]) <= TOLERANCE
            for name in ("sigma_pred", "delta")
        )
        is_same_model = stated_row["model"] == expected_row["model"]
        if stated_row["rank"] != expected_row["rank"] or not (is_same_model or is_tie):
            fault = f"The ranks of {stated_row['family']} do not follow from the scores."
            return Comparison(comparison.largest_difference, fault)
    return comparison


def _drop_ranks(table: ResultTable) -> ResultTable:
    index = table.columns.index("rank")
    rows = [(*row[:index], *row[index + 1 :]) for row in table.rows]
    return ResultTable([name for name in table.columns if name != "rank"], rows)


def _sort_by_rank(table: ResultTable) -> list[dict[str, Any]]:
    """Sort each family. The named models of a run are ranked among each other."""
    sizes = Counter(zip(table["run_id"], table["family"], strict=True))

    def get_sort_key(row: dict[str, Any]) -> tuple[Any, ...]:
        group = row["family"] if sizes[row["run_id"], row["family"]] > 1 else ""
        return row["run_id"], group, row["rank"] or math.inf, row["model"]

    return sorted(table.to_records(), key=get_sort_key)


def _index_rows(table: ResultTable, key_columns: Sequence[str]) -> dict[tuple[Any, ...], Any]:
    if not key_columns:
        return {(f"row {number}",): row for number, row in enumerate(table.rows, start=1)}
    keys = zip(*(table[name] for name in key_columns), strict=True)
    return dict(zip(keys, table.rows, strict=True))


def _iter_document_pairs(path: tuple[object, ...], stated: Any, expected: Any) -> Iterator[_Pair]:
    if isinstance(stated, dict) and isinstance(expected, dict):
        for key in expected:
            yield from _iter_document_pairs((*path, key), stated[key], expected[key])
    elif isinstance(stated, list) and isinstance(expected, list) and len(stated) == len(expected):
        for index, items in enumerate(zip(stated, expected, strict=True)):
            yield from _iter_document_pairs((*path, index), *items)
    else:
        yield path, stated, expected


def _compare_pairs(pairs: Iterable[_Pair]) -> Comparison:
    differences = ((compute_difference(*pair[1:]), pair) for pair in pairs)
    difference, pair = max(differences, key=lambda item: item[0], default=(0.0, ((), None, None)))
    if difference <= TOLERANCE:
        return Comparison(difference)
    location, stated, expected = pair
    fault = f"{_format_location(location)} is {stated!s:.40}, but should be {expected!s:.40}."
    return Comparison(difference, fault)


def _format_location(location: Sequence[object]) -> str:
    return ", ".join(map(str, location))
