"""Parsing of delimited text in its many dialects, and of scalar values."""

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from chandlery_pipelines.errors import BadFile
from chandlery_pipelines.readers import limits
from chandlery_pipelines.readers.common.values import (
    normalize_band_name,
    normalize_sn_type,
    parse_angle,
    parse_time,
)
from chandlery_pipelines.readers.tabular.table import read_table

CLEAN = "name,z_cmb,x1\nSN 1998V,0.017,-0.435\n1998dx,0.0539,1250.5\n"

DIALECTS = {
    "windows": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "old mac": CLEAN.replace("\n", "\r").encode(),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "latin-1 title": ("Données réduites à Genève\n" + CLEAN).encode("latin-1"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ",").encode(),
    "quoted decimal commas": b'name,z_cmb,x1\nSN 1998V,"0,017","-0,435"\n1998dx,"0,0539","1250,5"',
    "thousands": CLEAN.replace("1250.5", '"1,250.5"').encode(),
    "thousands points": b"name;z_cmb;x1\nSN 1998V;0,017;-0,435\n1998dx;0,0539;1.250,5\n",
    "other case": CLEAN.replace("name,z_cmb,x1", "SN Name, zCMB ,X1").encode(),
    "title and blank rows": ("Table 1, final,,\n,,\n" + CLEAN + ",,\n\n").encode(),
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()).encode(),
    "minus sign": CLEAN.replace("-", "−").encode(),
    "fortran": CLEAN.replace("0.017", "1.7D-02").encode(),
    "commented headings": b'# name z_cmb x1\n"SN 1998V" 0.017 -0.435 # red\n1998dx .0539 1250.5\n',
    "markdown": b"|name|z_cmb|x1|\n|--|--|--|\n|SN 1998V|0.017|-0.435|\n|1998dx|0.0539|1250.5|\n",
    "joined files": CLEAN.replace("1998dx", "name,z_cmb,x1\n1998dx").encode(),
}


@pytest.mark.parametrize("content", DIALECTS.values(), ids=DIALECTS)
def test_every_dialect_parses_like_the_clean_table(content):
    table = read_table(content)
    assert table.get_strings("name") == ["SN 1998V", "1998dx"]
    assert table.get_numbers("z_cmb").tolist() == [0.017, 0.0539]
    assert table.get_numbers("x1").tolist() == [-0.435, 1250.5]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('name,x1\na,0.5\nb,"1,250"\n', "line 3: '1,250' in column x1 is ambiguous"),
        ("name;z;x1\na;0,5;1.250\n", "line 2: '1.250' in column x1 is ambiguous"),
        ("name,x1\n\n# note\na,about 3\n", "line 4: 'about 3' in column x1 is not a number"),
        ("x1,name\n#REF!,a\n1,b\n", "line 2: '#REF!'"),
        ("name,x1,c\na,1,2\nb,1\n", "line 3: the row should have 3 values"),
        ("name,x1,X1 \na,1,2,3\n", "line 2"),
        ("name,X1,X_1\na,1,2\n", "two columns are called"),
        ("name,c\na,1\n", "no column 'x1'"),
        ("name,x1\n", "no rows"),
        ("", "no data"),
    ],
)
def test_an_ambiguous_or_malformed_table_is_refused_with_its_cause(content, message):
    with pytest.raises(BadFile, match=message):
        read_table(content.encode()).get_numbers("x1")


def test_missing_cells_are_nan_and_rows_keep_their_lines():
    table = read_table(b"name\tx1\n# note\na\tNA\n\nb\t\nc\t2\n")
    np.testing.assert_equal(table.get_numbers("x1"), [np.nan, np.nan, 2])
    assert list(table.lines) == [3, 5, 6]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", ["Å", "é1", "1±2", "1°", "1–2", "d’Or"])
def test_a_single_non_ascii_character_is_decoded_in_every_encoding(name, encoding):
    content = f"name,z\n{name},0.1\n" + "1,0.2\n" * 300
    assert read_table(content.encode(encoding)).get_strings("name")[0] == name


def test_a_numeric_name_stays_text():
    assert read_table(b"name,z\n0012,0.1\n").get_strings("name") == ["0012"]


@pytest.mark.parametrize(
    ("limit", "size"), [("MAX_LINES", 2), ("MAX_LINE_LENGTH", 15), ("MAX_CELLS", 5)]
)
def test_a_table_over_a_limit_is_refused(monkeypatch, limit, size):
    monkeypatch.setattr(limits, limit, size)
    with pytest.raises(BadFile, match=f"limit of {size}"):
        read_table(CLEAN.encode())


@given(
    st.lists(st.floats(-1e30, 1e30), min_size=1, max_size=30),
    st.sampled_from([(",", "."), (";", ","), ("\t", ","), ("   ", ","), (" ", "."), ("|", ".")]),
    st.sampled_from(["\n", "\r\n"]),
)
@example([0.0], ("   ", ","), "\n")
def test_numbers_round_trip_in_any_dialect(numbers, dialect, line_end):
    delimiter, decimal = dialect
    rows = [f"0.5{delimiter}{number!r}".replace(".", decimal) for number in numbers]
    content = line_end.join([f"z{delimiter}x1", *rows, ""]).encode()
    assert read_table(content).get_numbers("x1").tolist() == numbers


@pytest.mark.parametrize(
    "text",
    [
        *("2455814.75", "55814.25", "55814,25", "2011-09-10T06:00", "2011-09-10 6:00:00 UTC"),
        *("2011-09-10T08:00+02:00", "2011-09-10T06:00:00Z", "2011-09-10.25", "20110910.25"),
        *("2011/9/10 06:00", "10 Sep 2011 06:00", "September 10, 2011 06:00"),
    ],
)
def test_every_spelling_of_a_time_is_the_same_mjd(text):
    assert parse_time(text) == pytest.approx(55814.25, abs=1e-9)


@pytest.mark.parametrize(
    "text", ["12.3", "", "10/09/2011", "118203.9", "06:00", "2011-13-01", "inf"]
)
def test_an_ambiguous_time_is_refused(text):
    with pytest.raises(BadFile, match="the time"):
        parse_time(text)


@pytest.mark.parametrize(
    ("text", "hours", "degrees"),
    [
        ("14:03:06", True, 210.775),
        ("14h03m06.0s", True, 210.775),
        ("210d46m30s", True, 210.775),
        ("210.775", True, 210.775),
        ("-00 30 00", False, -0.5),
    ],
)
def test_angles_are_degrees_or_sexagesimal(text, hours, degrees):
    assert parse_angle(text, hours) == pytest.approx(degrees)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("SN Ia-91bg-like", "Ia-91bg"),
        ("SN Ia", "Ia"),
        ("Type IA", "Ia"),
        ("Ia 1991T-like", "Ia-91T"),
        ("SN Iax[02cx-like]", "Ia-02cx"),
        ("Iax", "Ia-02cx"),
        ("SN Ia-CSM", "Ia-csm"),
        ("Ia Pec", "Ia-pec"),
        ("Ia-norm", "Ia-norm"),
        ("Ia-HV", "Ia-norm"),
        ("SN Ia (photometric)", "Ia"),
        ("SN Ia-SC", "Ia-03fg"),
        ("Ia-02ic-like", "Ia-csm"),
        ("91bg", "Ia-91bg"),
        ("SN Ic-BL", "Ic-BL"),
        ("SN II", "II"),
        ("SN 1a", "Ia"),
        ("SN", None),
        ("Candidate", None),
        ("1", None),
    ],
)
def test_supernova_types_are_normalized(text, expected):
    assert normalize_sn_type(text) == expected


def test_a_surveys_letter_names_its_band_and_a_users_label_keeps_its_case():
    assert normalize_band_name("g", "ZTF") == normalize_band_name("ZTF_g") == "ztfg"
    assert [normalize_band_name(label) for label in ("r", "R", "Lick_R")] == ["r", "R", "Lick_R"]
