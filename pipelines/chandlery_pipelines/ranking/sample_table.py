"""A sample from a table like Table 1 of Blondin et al. (2011)."""

import math
import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from chandlery_pipelines.arrays import Floats
from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.ranking.models import is_valid_predictor_name
from chandlery_pipelines.ranking.sample import OPTIONAL_COLUMNS, Predictor, Sample

_SALT_COLUMNS = ("mB", "x1", "c")
_REQUIRED_COLUMNS = ("name", "z_cmb", "mB", "mB_err", "x1", "x1_err", "c", "c_err")
_COVARIANCE_INDICES = {"cov_mB_x1": (0, 1), "cov_mB_c": (0, 2), "cov_x1_c": (1, 2)}
_CANONICAL_HEADERS = {
    header.lower(): header
    for header in (*_REQUIRED_COLUMNS, *OPTIONAL_COLUMNS, *_COVARIANCE_INDICES)
}
_LIGHT_CURVE_PREDICTORS = re.compile(r"(dm15|score[1-4])(_[vri])?")
_MISSING_VALUE_CODES = (-9.0, -9.99, -99.0, -99.9, -99.99, -999.0, -9999.0, 99.0, 99.99, 999.0)


def build_sample_from_columns(
    columns: Mapping[str, Any], predictor_names: Collection[str] = ()
) -> Sample:
    """Build a sample from columns of numbers or text. An empty or masked cell is missing.

    Any additional pair of columns X and X_err becomes the indicator X. Any other column in
    ``predictor_names`` becomes a predictor without errors.
    """
    cells = {
        _get_canonical_header(header): np.ma.asarray(column).tolist()
        for header, column in columns.items()
    }
    if missing_headers := [header for header in _REQUIRED_COLUMNS if header not in cells]:
        raise ChandleryError(f"the table has no column {', '.join(missing_headers)}")
    names = ["" if name is None else str(name).strip() for name in cells["name"]]

    def parse_column(header: str) -> Floats:
        pairs = zip(cells[header], names, strict=True)
        return np.array([_parse_cell(cell, header, name) for cell, name in pairs])

    def parse_predictor(header: str) -> Predictor:
        if header not in paired_headers:
            return build_column_predictor(header, parse_column(_get_canonical_header(header)))
        slope_header = f"{header}_color_slope"
        return replace(
            build_column_predictor(header, parse_column(header), parse_column(f"{header}_err")),
            indicator=not _LIGHT_CURVE_PREDICTORS.fullmatch(header),
            color_slope=parse_column(slope_header) if slope_header in cells else None,
        )

    covariance = np.zeros((len(names), 3, 3))
    for index, header in enumerate(_SALT_COLUMNS):
        covariance[:, index, index] = parse_column(f"{header}_err") ** 2
    for header, (row, column) in _COVARIANCE_INDICES.items():
        if header in cells:
            covariance[:, row, column] = covariance[:, column, row] = parse_column(header)
    paired_headers = [
        header
        for header in cells
        if is_valid_predictor_name(header)
        and header.lower() not in _CANONICAL_HEADERS
        and f"{header}_err" in cells
    ]
    predictor_headers = dict.fromkeys(
        [
            *paired_headers,
            *(
                name
                for name in predictor_names
                if _get_canonical_header(name) in cells.keys() - {"mB"}
            ),
        ]
    )
    optional_columns: dict[str, Any] = {
        header: parse_column(header) for header in OPTIONAL_COLUMNS if header in cells
    }
    if "host_log_mass" in optional_columns:
        _reject_missing_value_codes("host_log_mass", optional_columns["host_log_mass"])
    return Sample(
        names=np.array(names),
        z_cmb=parse_column("z_cmb"),
        mb=parse_column("mB"),
        x1=parse_column("x1"),
        c=parse_column("c"),
        covariance=covariance,
        predictors=tuple(map(parse_predictor, predictor_headers)),
        **optional_columns,
    )


def _get_canonical_header(header: str) -> str:
    return _CANONICAL_HEADERS.get(header.strip().lower(), header.strip())


def build_column_predictor(name: str, measured: Floats, err: Floats | None = None) -> Predictor:
    """Build a predictor from a user's column. Without ``err`` its values are exact."""
    _reject_missing_value_codes(name, measured)
    return Predictor(name, measured, np.zeros(len(measured)) if err is None else err, False)


def _reject_missing_value_codes(name: str, measured: Floats) -> None:
    is_code = np.isin(measured, _MISSING_VALUE_CODES)
    others = measured[np.isfinite(measured) & ~is_code]
    if others.size > 1:
        for code in np.unique(measured[is_code]):
            if max(others.min() - code, code - others.max()) > np.ptp(others):
                raise ChandleryError(
                    f"{name} has the value {code:g}, far from all its others: "
                    "leave a missing value empty"
                )


def _parse_cell(cell: Any, header: str, supernova: str) -> float:
    if cell is None or not str(cell).strip():
        return math.nan
    try:
        number = float(cell)
    except ValueError:
        raise ChandleryError(
            f"{header} of {supernova} is {cell!r}, which is not a number"
        ) from None
    if header.endswith("_err") and number < 0:
        raise ChandleryError(f"{header} of {supernova} is negative: leave a missing value empty")
    return number
