import math
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import astropy.units as u
import pytest
from astropy.table import Table
from hypothesis import given
from hypothesis import strategies as st

from chandlery.results.formats import OutputFormat, infer_format, render_table
from chandlery.results.latex_numbers import format_measurement
from chandlery.results.latex_text import escape_latex
from chandlery.results.table import ResultTable
from tests.fixtures.latex import PREAMBLE, check_layout, needs_latex, run_latex

LONG_TEXT = "The fit has 12 points in B, and 3 more in V that it does not use. " * 5 + "End."
MIXED = ResultTable(
    ("name", "mb", "mb_err", "wave", "n", "outlier", "flux", "reason", "empty", "?column?"),
    [
        ("SN 2006ax", 15.012345678901234, 0.0234, 6355.0, 3, True, 1.25e-25, LONG_TEXT, None, 1),
        ("Ångström λ 超", None, None, 0.0, None, False, 0.0, None, None, -20),
        (None,) * 10,
        ("[a_b] 5% & $#{}~^\\", -1e-3, 0.0, 1e4, -7, None, -3e20, "é\n*", None, 3),
    ],
    units={"mb": "mag", "mb_err": "mag", "wave": "Angstrom", "flux": "erg / (s cm2 Angstrom)"},
    notes=["Δ is small, at 2σ.\nσ_pred too."],
    descriptions={"wave": "A wavelength between 3500 and 8500 Å, in 134 bins of 2000 km/s. " * 3},
)


def read_mrt(table):
    return Table.read(render_table(table, OutputFormat.MRT).decode(), format="ascii.mrt")


def render_latex(table):
    return render_table(table, OutputFormat.LATEX).decode()


def test_suffixes_name_the_formats():
    assert [infer_format(Path(f"a.{item.suffix}")) for item in OutputFormat] == list(OutputFormat)
    assert infer_format(Path("table.tex")) is OutputFormat.LATEX


def test_astropy_reads_back_the_values_units_and_descriptions_of_an_mrt():
    table = read_mrt(MIXED)
    assert table.colnames == list(MIXED.columns)
    for name in set(MIXED.columns) - {"reason"}:
        assert table[name].tolist() == MIXED[name]
    assert table["reason"].tolist() == [LONG_TEXT, None, None, "é *"]
    assert (table["mb"].unit, table["wave"].unit) == (u.mag, u.AA)
    assert table["flux"].unit == u.erg / u.s / u.cm**2 / u.AA
    assert table["mb_err"].description == "Uncertainty in mb"
    assert table["wave"].description.count("between 3500 and 8500 Angstrom, in 134 bins") == 3


def test_the_byte_ranges_of_an_mrt_hold_after_text_that_is_not_ascii():
    content = render_table(MIXED, OutputFormat.MRT)
    table = Table.read(content.decode("ascii", "replace"), format="ascii.mrt")
    assert table["wave"].tolist() == MIXED["wave"]
    assert table["?column?"].tolist() == MIXED["?column?"]


@given(st.lists(st.none() | st.floats(allow_nan=False), min_size=1, max_size=6))
def test_an_mrt_keeps_every_bit_of_a_float(values):
    assert read_mrt(ResultTable(["x"], [(value,) for value in values]))["x"].tolist() == values


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([], []),
        (["--------", "a"], ["--------", "a"]),
        ([Decimal("1.50"), 2], [1.5, 2]),
        ([math.nan, -math.inf], [None, -math.inf]),
        ([[1.5, None]], ["[1.5, null]"]),
        ([datetime(2011, 9, 10, tzinfo=UTC)], ["2011-09-10T00:00:00+00:00"]),
    ],
)
def test_an_mrt_holds_any_column_of_a_query(cells, expected):
    table = read_mrt(ResultTable(["a b", "a b"], [(cell, cell) for cell in cells]))
    assert [column.tolist() for column in table.itercols()] == [expected, expected]


@pytest.mark.parametrize(
    ("value", "error", "expected"),
    [
        (0.18934, 0.02561, r"0.189 \pm 0.026"),
        (1.23456, 0.0996, r"1.23 \pm 0.10"),
        (-11234.5, 237.0, r"-11230 \pm 240"),
        (-0.0004, 0.03, r"0.000 \pm 0.030"),
        (53826.7312, 0.0412, r"53826.731 \pm 0.041"),
        (1.234e-15, 5.6e-17, r"(1.234 \pm 0.056) \times 10^{-15}"),
    ],
)
def test_a_value_is_rounded_to_two_digits_of_its_error(value, error, expected):
    assert format_measurement(value, error) == expected


def test_latex_joins_values_to_errors_and_escapes_names():
    source = render_latex(MIXED)
    assert source.isascii()
    assert r"SN 2006ax & $15.012 \pm 0.023$" in source
    assert "mb\\_err" not in source
    assert escape_latex("c+Rc_6420_5290 & 5% é") == r"c+Rc\_6420\_5290 \& 5\% \'{e}"


def test_latex_prints_only_the_columns_of_the_print_form():
    source = render_latex(MIXED.select_for_print("Magnitudes", ["name", "mb", "empty"]))
    assert "Name & $m_B$ \\\\\n & (mag) \\\\" in source
    assert r"\caption{Magnitudes}" in source


@needs_latex
def test_long_wide_and_unusual_tables_compile_and_fit_the_page(tmp_path):
    characters = [chr(code) for code in (*range(1, 0x180), *range(0x370, 0x460), 0x2212, 0x1F600)]
    tables = [
        MIXED,
        ResultTable(["name"], []),
        ResultTable(["text"], [(character,) for character in characters]),
        ResultTable([f"column_{index}" for index in range(40)], [[math.pi * 1e-9] * 40] * 60),
        ResultTable(["digest", "array", "x"], [("f3" * 32, [0.123456] * 3000, math.inf)] * 3),
    ]
    source = PREAMBLE + "".join(map(render_latex, tables)) + r"\end{document}"
    (tmp_path / "tables.tex").write_text(source)
    check_layout(run_latex(tmp_path, "tables"))
