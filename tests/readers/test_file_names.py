import pytest
from hypothesis import given
from hypothesis import strategies as st

from chandlery_pipelines.readers.common.file_names import parse_reduction
from tests.readers.files import format_columns, read_content, read_spectrum


@pytest.mark.parametrize(
    ("file_name", "name", "mjd", "instrument"),
    [
        ("sn2011fe-20110910.25-ui-corrected.flm", "2011fe", 55814.25, "UI"),
        ("sn1998v-19980326.flm", "1998V", 50898, None),
        ("sn1999dq-near-19990917-ui.flm", "1999dq", 51438, "UI"),
        ("sn2008s1-20080519-ui.flm", "2008s1", 54605, "UI"),
        ("2011fe_20110910_3500_9000_00.dat", "2011fe", 55814, None),
        ("2021aefx_20211111T060000_Goodman.csv", "2021aefx", 59529.25, "Goodman"),
        ("ZTF20abwdwoa_20200917T180000_SEDM.csv", "ZTF20abwdwoa", 59109.75, "SEDM"),
        ("spec_SN_2011fe_2011_09_10_v2.txt", "2011fe", 55814, None),
        ("20110910_PTF11kly.txt", "PTF11kly", 55814, None),
        ("ASASSN-14lp_mjd57010.5.txt", "ASASSN-14lp", 57010.5, None),
        ("SN2011fe_PTF11kly_20110910.txt", "2011fe", 55814, None),
        ("SN2011fe_20110910_20150101.txt", "2011fe", None, None),
        ("SN2011fe_20110910_host.txt", "2011fe", None, None),
        ("SN2011fe_20110910_host-subtracted.txt", "2011fe", 55814, None),
        ("SN2011fe_jd55814.txt", "2011fe", None, None),
        ("SN2011fe_minus_SN2012cg_20120601.txt", None, None, None),
        ("2020jan_20200115.txt", None, None, None),
        ("download_20110910.txt", None, None, None),
    ],
)
def test_a_file_name_gives_only_what_is_unambiguous(file_name, name, mjd, instrument):
    spectrum = read_spectrum(format_columns(), file_name)
    assert (spectrum.name, spectrum.mjd, spectrum.instrument) == (name, mjd, instrument)


def test_the_report_says_what_came_from_the_file_name():
    description = read_content(format_columns(), "sn2011fe-20110910.flm").description
    assert "name from the file name; time from the file name" in description


@pytest.mark.parametrize(("header_date", "expected"), [("09-10", 55814.25), ("09-11", 55815)])
def test_a_file_name_refines_the_headers_date_but_does_not_change_it(header_date, expected):
    content = format_columns(header=f"# DATE-OBS: 2011-{header_date}")
    assert read_spectrum(content, "sn2011fe-20110910.25.flm").mjd == expected


@given(st.permutations(["_old", "", "-corrected", "_v2", "-V2-corrected", ".v2.1", "_v10"]))
def test_reductions_share_a_stem_and_sort_by_revision(markers):
    reductions = {
        marker: parse_reduction(f"sn2011fe-20110910.25{marker}.flm") for marker in markers
    }
    assert {reduction.stem for reduction in reductions.values()} == {"sn2011fe-20110910.25"}
    expected = ["_old", "", "-corrected", "_v2", "-V2-corrected", ".v2.1", "_v10"]
    assert sorted(markers, key=lambda marker: reductions[marker].revision) == expected
