"""Every column, keyword and remark is used, reported as unused, or refused with an option."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from chandlery_pipelines.errors import BadFile
from chandlery_pipelines.options import Flag
from chandlery_pipelines.readers.accounting.remarks import Topic, find_mention
from chandlery_pipelines.records import DEREDDENED_DATASET
from tests.readers.files import (
    FLUX,
    WAVE,
    format_columns,
    make_image_hdu,
    make_primary_hdu,
    make_table_hdu,
    read_content,
    read_light_curve,
    read_spectrum,
    serialize_fits,
    to_air,
    to_magnitude,
)

HEADINGS = "name,mjd,band,mag,mag_err"


def format_photometry(heading, *cells, preamble=""):
    """Format points of 15 mag on consecutive days, with one further column."""
    rows = (f"2034cd,{62900 + day},B,15,0.1,{cell}\n" for day, cell in enumerate(cells))
    return f"{preamble}{HEADINGS},{heading}\n" + "".join(rows)


def get_required_option(content, name="file.txt", **options):
    with pytest.raises(BadFile) as raised:
        read_content(content, name, **options)
    assert f"--{raised.value.option.replace('_', '-')}" in str(raised.value)
    return raised.value.option


@pytest.mark.parametrize(
    ("text", "topic", "is_mentioned"),
    [
        ("Wavelengths were corrected for the host's redshift", Topic.FRAME, True),
        ("The redshift of 0.03 has been removed", Topic.FRAME, True),
        ("Shifted to the frame of the galaxy", Topic.FRAME, True),
        ("No telluric correction; de-redshifted", Topic.FRAME, True),
        ("Not corrected for redshift", Topic.FRAME, False),
        ("Phase is in rest-frame days", Topic.FRAME, False),
        ("Corrected for telluric absorption and Milky Way reddening", Topic.DUST, True),
        ("Not K-corrected, but corrected for Galactic extinction", Topic.DUST, True),
        ("Corrected for Galactic extinction with no host correction", Topic.DUST, True),
        ("Dereddened with E(B-V) = 0.05", Topic.DUST, True),
        ("MW extinction removed", Topic.DUST, True),
        ("Corrected for redshift but not for Galactic extinction", Topic.DUST, False),
        ("Magnitudes have not been corrected for extinction", Topic.DUST, False),
        ("Uncorrected for reddening", Topic.DUST, False),
        ("Corrected for atmospheric extinction", Topic.DUST, False),
        ("Dereddened: no", Topic.DUST, False),
        ("No K-corrections were applied", Topic.K_CORRECTION, False),
        ("The host galaxy has not been subtracted", Topic.HOST_LIGHT, True),
        ("Host-subtracted PSF photometry", Topic.HOST_LIGHT, False),
        ("Strong host contamination", Topic.HOST_CONTAMINATION, True),
        ("No host contamination", Topic.HOST_CONTAMINATION, False),
        ("E(B-V) from Schlegel et al. (1998)", Topic.EBV_SCALE, True),
        ("SFD map, recalibrated by Schlafly & Finkbeiner", Topic.EBV_SCALE, False),
    ],
)
def test_a_remark_counts_unless_it_is_negated(text, topic, is_mentioned):
    assert (find_mention(text, topic) is not None) == is_mentioned


@pytest.mark.parametrize(
    ("remark", "options", "flags"),
    [
        ("Milky Way extinction was removed", {"corrections": "dust"}, {Flag.DEREDDENED}),
        ("Milky Way extinction was removed", {"corrections": "none"}, set()),
        ("Contaminated by the host", {"host_light": "present"}, {Flag.HOST}),
        ("Corrected for the redshift", {"frame": "observer"}, set()),
    ],
)
@pytest.mark.parametrize("location", ["header", "footer", "FITS history"])
def test_a_remark_on_a_spectrum_needs_its_option(remark, options, flags, location):
    content = {
        "header": format_columns(header=f"# {remark}"),
        "footer": format_columns() + f"# {remark}\n",
        "FITS history": serialize_fits(make_image_hdu(history=remark)),
    }[location]
    assert [get_required_option(content)] == list(options)
    assert read_spectrum(content, **options).flags == flags


@pytest.mark.parametrize(
    ("file_name", "header", "option"),
    [
        ("SN2034cd_rest.txt", "", "frame"),
        ("SN2034cd-dered.txt", "", "corrections"),
        ("SN2034cd.txt", "# OBJECT: 2034dc", "object"),
        ("ZTF31aaaaaab_20310203_P60_v1.ascii", "# OBJECT: ZTF31aaaaaba", "object"),
    ],
)
def test_a_file_name_that_contradicts_the_reading_is_refused(file_name, header, option):
    assert get_required_option(format_columns(header=header), file_name) == option


def test_unused_columns_and_keywords_are_reported():
    reading = read_content(format_photometry("airmass", 1.2, preamble="# OBSERVER: Nobody\n"))
    assert reading.notes == ("columns not used: airmass", "keywords not used: OBSERVER")
    assert reading.columns == tuple(f"{key}={key}" for key in HEADINGS.split(","))


def test_a_pixel_mask_is_refused_until_its_polarity_is_given():
    is_flagged = np.arange(WAVE.size) == 3
    content = format_columns(WAVE, FLUX, is_flagged, header="wave flux mask")
    assert get_required_option(content) == "column"
    spectrum = read_spectrum(content, column=["quality=mask"])
    assert np.isnan(spectrum.flux).tolist() == is_flagged.tolist()


def test_an_hst_spectrum_is_named_moved_to_air_and_masked():
    columns = {"WAVELENGTH": [WAVE], "FLUX": [FLUX], "DQ": [[0.0, 512, 32] + [0] * 22]}
    primary = make_primary_hdu(telescop="HST", targname="SN2034CD", sdqflags=31711)
    spectrum = read_spectrum(serialize_fits(primary, make_table_hdu("SCI", columns)))
    assert (spectrum.name, np.flatnonzero(np.isnan(spectrum.flux)).tolist()) == ("2034cd", [1])
    np.testing.assert_allclose(spectrum.wave, to_air(WAVE))


@pytest.mark.parametrize(
    ("heading", "limit_cell", "detection_cell"),
    [
        ("ULIM", "1.0", "0.0"),
        ("non-det", "True", "False"),
        ("l_mag", ">", ""),
        ("detected", "n", "y"),
    ],
)
def test_a_flagged_row_is_a_limit(heading, limit_cell, detection_cell):
    curve = read_light_curve(format_photometry(heading, limit_cell, detection_cell))
    assert curve.is_limit.tolist() == [True, False]


@pytest.mark.parametrize(
    ("heading", "cells", "options", "is_limit"),
    [
        ("UpLimFlag", ("1", "0"), {"column": ["is_limit=UpLimFlag"]}, [True, False]),
        ("kind", ("upper limit", "det"), {"column": ["is_limit=kind"]}, [True, False]),
        ("note", ("3 sigma limit", ""), {"column": ["unused=note"]}, [False, False]),
        ("extinction_corrected", ("1", "1"), {"corrections": "dust"}, [False, False]),
        ("flag", ("4", "0"), {"column": ["quality=flag"]}, [False]),
        ("flag", ("4", "0"), {"column": ["unused=flag"]}, [False, False]),
        ("use", ("0", "1"), {"column": ["is_good=use"]}, [False]),
        ("kcorrected", ("yes", "yes"), {"corrections": "none"}, [False, False]),
        ("host_subtracted", ("no", "yes"), {"host_light": "negligible"}, [False, False]),
        ("comment", ("", "tied to AB stars"), {"mag_system": "ab"}, [False, False]),
    ],
)
def test_a_column_that_may_change_a_point_needs_its_option(heading, cells, options, is_limit):
    content = format_photometry(heading, *cells)
    assert [get_required_option(content)] == list(options)
    assert read_light_curve(content, **options).is_limit.tolist() == is_limit


def test_a_quality_mask_rejects_only_its_bits():
    content = format_photometry("flag", 1, 4, 6)
    curve = read_light_curve(content, column=["quality=flag"], photflag_mask=3)
    assert curve.mjd.tolist() == [62901]


@pytest.mark.parametrize(("heading", "cell"), [("Units", "ABMag"), ("calibrated_to", "AB")])
def test_a_column_of_any_heading_may_give_the_system(heading, cell):
    assert read_light_curve(format_photometry(heading, cell)).mag_system.tolist() == ["ab"]


def test_dereddened_photometry_is_a_data_set_and_k_corrected_photometry_is_refused():
    content = format_photometry("airmass", 1, preamble="# Corrected for Galactic extinction\n")
    assert get_required_option(content) == "corrections"
    assert read_light_curve(content, corrections="dust").dataset == DEREDDENED_DATASET
    assert get_required_option("# K-corrected\n" + content, corrections="dust") == "corrections"


@pytest.mark.parametrize(
    ("heading", "options"),
    [("e_mag (0.01 mag)", {}), ("e_mag [10^-2 mag]", {}), ("e_mag", {"error_unit": "0.01 mag"})],
)
def test_errors_are_converted_from_their_unit(heading, options):
    content = f"name,mjd,band,mag,{heading}\na,62900,B,15,3\na,62901,B,15,12\n"
    if options:
        assert get_required_option(content) == "error_unit"
    curve = read_light_curve(content, **options)
    assert curve.flux_err / curve.flux == pytest.approx(0.4 * np.log(10) * np.array([0.03, 0.12]))


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("mjd band mag err\n62900 B 15.00 (0.03)\n", {}),
        ("mjd band mag\n62900 B 15.00 +/- 0.03\n", {}),
        ("mjd;band;mag\n62900,5;B;15,00(3)\n", {}),
        ("# Errors in units of 0.01 mag\nmjd B\n62900 15.000(3)\n", {"error_unit": "0.01 mag"}),
    ],
)
def test_an_error_may_follow_its_value(content, options):
    if options:
        assert get_required_option(content, object="a") == "error_unit"
    curve = read_light_curve(content, object="a", **options)
    assert curve.flux_err / curve.flux == pytest.approx([0.4 * np.log(10) * 0.03])


def test_a_remark_may_give_each_group_of_bands_its_usual_system():
    assert read_content(format_photometry("airmass", 1, preamble="# BV in Vega, gri in AB\n"))
    content = format_photometry("airmass", 1, preamble="# UBV are AB; JHK are Vega\n")
    assert get_required_option(content) == "mag_system"


def test_letters_in_a_natural_system_have_an_unidentified_instrument():
    content = format_photometry("airmass", 1, preamble="# In the natural system\n")
    assert read_light_curve(content).instrument == "unidentified"


def test_magnitudes_fill_in_for_missing_fluxes_and_must_agree_with_the_others():
    content = f"{HEADINGS},flux,flux_err,zp\na,62900,r,15,0.1,1e4,1e3,25\na,62901,r,16,0.1,,,\n"
    assert to_magnitude(read_light_curve(content).flux) == pytest.approx([15, 16])
    assert get_required_option(content.replace(",25", ",26")) == "column"


def test_a_zero_point_may_be_negative():
    curve = read_light_curve("name,mjd,band,flux,flux_err,zp\na,62900,sdssr,1e-16,1e-18,-21\n")
    assert to_magnitude(curve.flux) == pytest.approx([19])


def test_a_repeated_measurement_counts_once():
    rows = "a,62900,B,15,0.1,vega\n" * 2 + "a,62900,B,14.9,0.1,ab\n"
    reading = read_content(f"{HEADINGS},magsys\n{rows}")
    assert reading.photometry[0].mag_system.tolist() == ["vega"]
    assert reading.notes == ("rows left out as repeats of a measurement: 2",)


@pytest.mark.parametrize(
    "row", ["a,62901,B,cloudy,0.1", "a,,B,15,0.1", "a,62901,,15,0.1", "a,62901,B", "a,1,B,1,1,1"]
)
def test_one_bad_row_is_left_out_and_more_need_an_option(row):
    good_row = "a,62900,B,15,0.1"
    reading = read_content("\n".join([HEADINGS, row, good_row, ""]))
    assert reading.photometry[0].mjd.tolist() == [62900]
    assert reading.notes[0].startswith("rows left out as unreadable: 1 (line 2: ")
    content = "\n".join([HEADINGS, row, row, good_row, ""])
    assert get_required_option(content) == "max_bad_rows"
    assert read_light_curve(content, max_bad_rows=2).mjd.tolist() == [62900]


def test_a_row_without_numbers_is_not_left_out_because_it_may_describe_the_others():
    content = "wave,flux\nmicrometre,W/m2/um\n" + format_columns(WAVE, FLUX, delimiter=",")
    assert get_required_option(content) == "max_bad_rows"


@given(st.permutations(range(5)), st.sampled_from(",;\t "), st.booleans())
def test_column_assigns_roles_in_any_order(order, delimiter, is_by_number):
    roles, cells = HEADINGS.split(","), ["2034cd", "62900.5", "B", "15.5", "0.1"]
    headings = [f"h{index}" for index in order]
    content = f"{delimiter.join(headings)}\n{delimiter.join(cells[index] for index in order)}\n"
    assignments = [
        f"{role}={order.index(index) + 1 if is_by_number else f'H{index}'}"
        for index, role in enumerate(roles)
    ]
    curve = read_light_curve(content, column=assignments)
    assert (curve.name, *curve.mjd, *curve.band) == ("2034cd", 62900.5, "B")
    assert to_magnitude(curve.flux) == pytest.approx([15.5])


def test_column_overrides_an_alias_and_reports_a_heading_that_is_absent():
    reading = read_content(format_photometry("best", 16), column=["mag=best", "is_limit=typo"])
    assert to_magnitude(reading.photometry[0].flux) == pytest.approx([16])
    assert reading.notes == (
        "columns not used: mag",
        "--column is_limit=typo is not applied: there is no such column",
    )
    assert get_required_option(format_photometry("best", 16), column=["size=best"]) == "column"


def test_the_later_of_two_assignments_wins():
    content = format_photometry("best", 16)
    curve = read_light_curve(content, column=["unused=mag", "mag=best", "mag=mag"])
    assert to_magnitude(curve.flux) == pytest.approx([15])


def test_band_headings_that_lost_their_case_are_refused():
    content = "name,mjd,b,e_b,r,e_r\na,62900,15,0.1,16,0.1\n"
    assert get_required_option(content) == "column"
    assert read_light_curve(content, column=["mag:R=r"]).band.tolist() == ["B", "R"]


@pytest.mark.parametrize(
    ("name", "instrument", "letters", "options", "expected"),
    [
        ("2034cd", "P48+ZTF", "gR", {}, ("P48+ZTF", "ztfg", "ztfr")),
        ("2034cd", "CSP", "BV", {}, ("CSP", "cspb", "V")),
        ("2034cd", "North", "Br", {}, ("North", "B", "r")),
        ("2034cd", "North", "Br", {"band_set": "standard"}, ("North", "bessellb", "sdssr")),
        ("2034cd", "", "gR", {}, ("unidentified", "g", "R")),
        ("ZTF31aaaaaab", "", "gr", {}, ("unidentified", "g", "r")),
        ("ZTF31aaaaaab", "", "gr", {"instrument": "ZTF"}, ("ZTF", "ztfg", "ztfr")),
        ("ZTF31aaaaaab", "", "Bg", {}, ("unspecified", "B", "g")),
    ],
)
def test_a_letter_is_its_instruments_band(name, instrument, letters, options, expected):
    rows = "".join(f"{name},62900,{letter},15,0.1,,{instrument}\n" for letter in letters)
    curve = read_light_curve(f"{HEADINGS},instrument,telescope\n{rows}", **options)
    assert (curve.instrument, *curve.band) == expected


@pytest.mark.parametrize(
    ("headings", "row", "options", "expected"),
    [
        ("z_helio,E(B-V)", "0.03,0.1", {}, {"mw_ebv": None}),
        ("z_helio,E(B-V)", "0.03,0.1", {"ebv_scale": "sfd98"}, {"mw_ebv": 0.086}),
        ("x1,E(B-V)", "1,0.1", {"ebv_scale": "sfd98"}, {"mw_ebv": None}),
        ("x1,E(B-V)", "1,0.1", {"column": ["mw_ebv=E(B-V)"]}, {"mw_ebv": 0.1}),
        ("z_helio,BV,e_BV", "0.03,0.1,0.1", {"ebv_scale": "sf11"}, {"mw_ebv": None}),
        ("z (phot),mw_ebv", "0.03,0.1", {}, {"z_helio": None}),
        ("z,mu,mw_ebv", "0.03,35.6,0.1", {}, {"z_helio": None, "z_cmb": None}),
        ("z,mu", "0.03,35.6", {"z_frame": "cmb"}, {"z_helio": None, "z_cmb": 0.03}),
        ("z,type", "0.03,Sbc", {}, {"sn_type": None}),
        ("z,mw_ebv", "0.03,0.000", {}, {"mw_ebv": None}),
        ("z,mw_ebv", "0.03,0.000", {"column": ["mw_ebv=mw_ebv"]}, {"mw_ebv": 0}),
        ("v_pec,v_pec_err", "0,150", {}, {"v_pec": 0, "v_pec_err": 150}),
        ("v_pec,v_pec_err", "-9,-9", {}, {"v_pec": None}),
        # 3C 273, whose J2000 position is 12:29:06.70 +02:03:08.6.
        ("RA (B1950),Dec (B1950)", "12:26:33.25,2:19:43.3", {}, {"ra": 187.2779, "dec": 2.0524}),
    ],
)
def test_a_catalog_column_is_taken_only_if_it_is_certain(headings, row, options, expected):
    (claim,) = read_content(f"name,{headings}\n2034cd,{row}\n", **options).claims
    assert {key: getattr(claim, key) for key in expected} == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("remark", "option"),
    [("CMB-frame redshifts", "z_frame"), ("Equinox 1950", "equinox"), ("SFD dust", "ebv_scale")],
)
def test_a_remark_on_a_catalog_needs_its_option(remark, option):
    assert get_required_option(f"# {remark}\nname,z,ra,dec,mw_ebv\na,0.03,1,2,0.1\n") == option


def test_a_covariance_is_not_a_color():
    published = read_content("name,Tmax,C(Rv)(EBVhost),C(Rv)\na,62900,-0.004,0.1\n").published
    assert [value.quantity for value in published] == ["t0"]


def test_a_footnote_mark_is_no_part_of_a_name_or_number():
    (claim,) = read_content("name,redshiftᵃ\n2034cd²,0.03¹\n").claims
    assert (claim.name, claim.z_helio) == ("2034cd", 0.03)
