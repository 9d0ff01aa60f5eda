"""The times of a photometry table."""

import re
from dataclasses import replace

import numpy as np

from chandlery_pipelines.arrays import Floats
from chandlery_pipelines.errors import BadFile
from chandlery_pipelines.options import ReadOptions
from chandlery_pipelines.readers.accounting.columns import UsedColumns, make_missing_column_error
from chandlery_pipelines.readers.accounting.remarks import Remark, Topic, refuse_ambiguous_remarks
from chandlery_pipelines.readers.common.values import (
    check_numeric_time,
    join_date_and_time,
    parse_time,
)
from chandlery_pipelines.readers.photometry.points import to_mjd
from chandlery_pipelines.readers.tabular.table import Table

TIME_KEYS = ("mjd", "jd", "date")
# The subtracted value in a heading such as JD-2450000 or JD (2,450,000+).
_OFFSET = re.compile(r"(?:[HM]?JD)?[-−–+]?((?:24\d{5}|[4-6]\d{4})(?:\.\d+)?)\+?", re.IGNORECASE)
_MAX_MJD = 1e6


def read_times(table: Table, options: ReadOptions, used_columns: UsedColumns) -> Floats:
    keys = sorted((key for key in TIME_KEYS if key in table), key=lambda k: k not in table.roles)
    if not keys:
        raise make_missing_column_error(table, "times (MJD, JD or date)", "mjd")
    key = keys[0]
    used_columns[table.require_index(key)] = key
    try:
        times = table.get_numbers(key)
    except BadFile:
        if options.time_offset or _find_heading_offset(table, key):
            raise
        return _read_calendar_times(table, key, used_columns)
    if options.time_offset is None:
        if (times > 1e7).all():  # 20110910.25
            return _read_calendar_times(table, key, used_columns)
        offset = _find_heading_offset(table, key)
        check_numeric_time(table.find_heading(key) or "", np.fmin.reduce(times) + offset)
        if not offset and key != "mjd" and np.fmin.reduce(times) < _MAX_MJD:
            remarks = [*table.remarks, Remark(table.get_label(key))]
            refuse_ambiguous_remarks(remarks, [Topic.TIME_OFFSET], options)
        options = replace(options, time_offset=offset)
    return to_mjd(times, options, table.lines)


def _find_heading_offset(table: Table, key: str) -> float:
    match = _OFFSET.fullmatch(re.sub(r"[,\s]", "", table.get_unit(key)))
    return float(match[1]) if match else 0.0


def _read_calendar_times(table: Table, key: str, used_columns: UsedColumns) -> Floats:
    dates = table.get_strings(key)
    if "clock" in table:
        used_columns.setdefault(table.require_index("clock"), "clock")
        dates = list(map(join_date_and_time, dates, table.get_strings("clock"), strict=True))
    return np.array(Table((key,), [dates], table.lines).parse_column(key, parse_time))
