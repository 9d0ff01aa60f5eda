import csv
import io
import json
from datetime import UTC, datetime
from importlib.metadata import version

import astropy.units as u
import pytest
from astropy.table import Table

from chandlery.results.formats import OutputFormat, render_table
from chandlery.results.table import ResultTable
from tests.fixtures.survey import build_spectrum_text

RESULT = ResultTable(
    ("name", "mjd", "n", "flags", "seen"),
    [
        ("=1+1", 55814.123456789, 3, ["host"], datetime(2011, 9, 10, tzinfo=UTC)),
        ("λ\x1b[2J", None, None, [], None),
    ],
    units={"mjd": "d"},
    notes=["Δ is small."],
)


def test_csv_keeps_every_digit_and_escapes_formulas():
    first, second = csv.DictReader(io.StringIO(render_table(RESULT, OutputFormat.CSV).decode()))
    assert (first["name"], float(first["mjd"]), second["mjd"]) == ("'=1+1", 55814.123456789, "")


def test_csv_does_not_escape_negative_numbers():
    assert render_table(ResultTable(["v"], [(-9830.5,)]), OutputFormat.CSV) == b"v\n-9830.5\n"


@pytest.mark.parametrize(
    ("cell", "is_escaped"),
    [
        *((cell, False) for cell in ("-12:30:00", "+54 16 25.4", "-12d30m00s", "-1.2e-14")),
        *((cell, True) for cell in ("-1+1", "-2+3+cmd|' /C calc'!A0", "+SUM(A1)", "@A1", "-A1")),
    ],
)
def test_csv_escapes_text_unless_it_is_a_signed_number_or_angle(cell, is_escaped):
    content = render_table(ResultTable(["dec"], [(cell,)]), OutputFormat.CSV).decode()
    assert content == f"dec\n{"'" * is_escaped}{cell}\n"


def test_a_table_never_prints_a_nonzero_value_as_zero():
    result = ResultTable(["flux"], [(1.5,), (1.2e-14,), (-0.00004,), (0.0,)])
    cells = render_table(result, OutputFormat.TABLE).decode().split()[2:]
    assert cells == ["1.5000", "1.2e-14", "-4e-05", "0.0000"]


def test_fits_text_is_transliterated():
    result = ResultTable(["reason"], [("Δ(B-V) at 6150 Å",)], notes=["σ = 0.1 ± 0.02, χ² ≤ 4"])
    table = Table.read(io.BytesIO(render_table(result, OutputFormat.FITS)), format="fits")
    assert table.meta["comments"] == ["sigma = 0.1 +/- 0.02, chi2 <= 4"]
    assert table["reason"][0] == "Delta(B-V) at 6150 Angstrom"


def test_output_never_overwrites_an_input(run_cli, write, tmp_path):
    path = write("night/a.txt", build_spectrum_text())
    content = path.read_bytes()
    (tmp_path / "link.txt").symlink_to(path)
    manifest = write("manifest.csv", "file,object", "night/a.txt,2011fe")
    for arguments in (
        ("ingest", manifest, "--dry-run", "--output", path),
        ("measure", path, "--z", "0.01", "--output", path),
        ("measure", path.parent, "--z", "0.01", "--output", path),
        ("ingest", path, "--dry-run", "--output", tmp_path / "link.txt"),
        ("ingest", tmp_path / "link.txt", "--dry-run", "--output", path),
        ("compare", "x1+c", "--table", path, "--output", path),
    ):
        result = run_cli(*arguments)
        assert (result.code, "overwrite an input" in result.err) == (2, True), result.err
    assert path.read_bytes() == content


def test_the_version_option_prints_the_installed_version(run_cli):
    result = run_cli("--version")
    assert (result.code, result.out) == (0, f"chandlery {version('chandlery')}\n")


def test_json_is_strict_and_keeps_duplicate_columns():
    result = ResultTable(["x", "x"], [(float("nan"), [1.0, float("inf")])])
    assert json.loads(render_table(result, OutputFormat.JSON)) == [{"x": None, "x_2": [1.0, None]}]


def test_a_terminal_gets_no_control_characters():
    assert b"\x1b" not in render_table(RESULT, OutputFormat.TABLE)


@pytest.mark.parametrize(
    "output_format", [OutputFormat.ECSV, OutputFormat.FITS, OutputFormat.VOTABLE]
)
def test_astropy_reads_back_values_units_and_masks(output_format, tmp_path):
    path = tmp_path / "table"
    path.write_bytes(render_table(RESULT, output_format))
    table = Table.read(
        path, format="ascii.ecsv" if output_format is OutputFormat.ECSV else output_format.value
    )
    assert table["mjd"].unit == u.day
    assert table["mjd"].tolist() == [55814.123456789, None]
    assert table["n"].tolist() == [3, None]
    assert table["name"][0] == "=1+1"


@pytest.mark.parametrize("output_format", list(OutputFormat))
def test_an_empty_table_can_be_written_in_any_format(output_format):
    content = render_table(ResultTable(["name"], []), output_format)
    assert content == b"[]\n" if output_format is OutputFormat.JSON else b"name" in content.lower()


def test_the_file_suffix_selects_the_format_and_an_unknown_one_is_wrong_usage(cli, tmp_path):
    assert cli("config", "show", "--output", tmp_path / "settings.fits").code == 0
    assert Table.read(tmp_path / "settings.fits")["setting"][0] == "sf11-f99"
    assert cli("config", "show", "--output", tmp_path / "settings.xyz").code == 2
