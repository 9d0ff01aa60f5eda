"""Tables with one row for each supernova, whose numeric columns are predictors."""

import re
from collections.abc import Collection
from typing import Any

from chandlery_pipelines.arrays import Floats
from chandlery_pipelines.errors import BadFile
from chandlery_pipelines.readers.catalogs.columns import parse_indicator_name
from chandlery_pipelines.readers.common.text import decode_text
from chandlery_pipelines.readers.common.values import parse_name
from chandlery_pipelines.readers.tabular.signatures import find_text_format
from chandlery_pipelines.readers.tabular.table import Table, read_table

_SIGNATURE_LENGTH = 10_000
_STANDARD_COLUMNS = (
    *("z_cmb", "z_err", "mb", "mb_err", "x1", "x1_err", "c", "c_err"),
    *("cov_mb_x1", "cov_mb_c", "cov_x1_c", "v_pec", "v_pec_err", "host_log_mass"),
)


def read_numeric_columns(content: bytes) -> tuple[list[str], dict[str, Floats]]:
    """Return the supernovae's names, and every other column that has a number."""
    table = _read_any_format(content)
    name_index = table.require_index("name")
    columns = {
        name: table.get_numbers(index)
        for name, index in _index_columns(table).items()
        if index != name_index and table.has_numbers(index)
    }
    return table.parse_column("name", parse_name), columns


def read_sample_columns(content: bytes, predictor_names: Collection[str]) -> dict[str, Any]:
    """Read the standard columns under any alias, ``predictor_names``, and each X with an X_err."""
    table = _read_any_format(content)
    columns: dict[str, Any] = {
        key: table.get_numbers(key) for key in _STANDARD_COLUMNS if key in table
    }
    standard_indices = {table.find_index(key) for key in _STANDARD_COLUMNS}
    named_indices = _index_columns(table)
    indices = {name.lower(): index for name, index in named_indices.items()}
    for name, index in named_indices.items():
        predictor = name if name in predictor_names else parse_indicator_name(name) or name
        has_error = index not in standard_indices and f"{name.lower()}_err" in indices
        if (has_error or predictor in predictor_names) and predictor not in columns:
            columns[predictor] = table.get_numbers(index)
            for suffix in ("_err", "_color_slope"):
                if (key := name.lower() + suffix) in indices:
                    columns[predictor + suffix] = table.get_numbers(indices[key])
    return {"name": table.parse_column("name", parse_name), **columns}


def _read_any_format(content: bytes) -> Table:
    is_fits = content.startswith(b"SIMPLE  =")
    text = "" if is_fits else decode_text(content)
    format_name = find_text_format(text[:_SIGNATURE_LENGTH].lstrip())
    if not (is_fits or format_name):
        return read_table(content)
    # Imported lazily: Astropy is slow to import, and most tables are CSV.
    from chandlery_pipelines.readers.tabular import astropy_formats

    if format_name:
        return astropy_formats.read_text_table(text, format_name)[0]
    with astropy_formats.translate_astropy_errors("FITS"):
        return astropy_formats.read_fits_table(astropy_formats.open_fits(content)[1])


def _index_columns(table: Table) -> dict[str, int]:
    """Map each heading, as an identifier without its unit, to its index: "log M" is log_M."""
    indices: dict[str, int] = {}
    for index, heading in enumerate(table.names):
        name = re.sub(r"\W+", "_", re.sub(r"\s+[(\[].*[)\]]$", "", heading)).strip("_")
        # In another spelling, these two kinds of column would be ignored without an error.
        name = re.sub(r"(?i)^e_(\w+)|^(\w+)_err(?:or)?$", r"\1\2_err", name)
        name = re.sub(r"(?i)^host_log_mass$", "host_log_mass", name)
        if name and indices.setdefault(name, index) != index:
            raise BadFile(f"two columns are called {name}: rename one")
    return indices
