"""The rules of SNANA, SNooPy, WISeREP and the Open Supernova Catalog that change a value."""

import json

import numpy as np
import pytest
from astropy.io import fits

from chandlery_pipelines.errors import BadFile
from chandlery_pipelines.options import Corrections, Flag, Frame, ReadOptions, Response
from chandlery_pipelines.readers.discovery.files import discover_uploads
from chandlery_pipelines.readers.registry import read_file
from tests.readers.files import (
    FLUX,
    SNANA,
    WAVE,
    format_columns,
    make_primary_hdu,
    make_table_hdu,
    read_content,
    read_light_curve,
    read_spectrum,
    serialize_fits,
    to_air,
    to_magnitude,
)

FLAGGED_SNANA = "SNID: 2020a\nNOBS: 3\nVARLIST: MJD BAND FLUXCAL FLUXCALERR PHOTFLAG\n" + "".join(
    f"OBS: {59000 + index} g 100 1 {flag}\n" for index, flag in enumerate((4096, 4097, 4160))
)


def discover(files, **options):
    contents = [(name, c.encode() if isinstance(c, str) else c) for name, c in files.items()]
    return {source.path: source for source in discover_uploads(contents, ReadOptions(**options))}


def read_event(**fields):
    return read_content(json.dumps({"SN2020a": {"name": "SN2020a", **fields}}))


def read_osc_spectra(**marks):
    entry = {"time": "59000.1", "data": np.c_[WAVE, FLUX].tolist(), "u_wavelengths": "Angstrom"}
    return read_event(spectra=[entry | marks]).spectra


def test_snana_text_states_its_zero_point_and_may_lack_a_colon():
    content = SNANA.replace("VARLIST:", "ZP_FLUXCAL: 30\nVARLIST")
    assert read_light_curve(content).flux[0] == pytest.approx(1644.37)


@pytest.mark.parametrize(("version", "expected"), [("v10_78c", -300), ("v11_02", 300), ("", 300)])
def test_snana_fits_has_a_zero_point_and_an_old_sign_of_vpec(version, expected):
    head = {"SNID": ["2020a"], "VPEC": [300.0], "PTROBS_MIN": [1], "PTROBS_MAX": [2]}
    phot = {"MJD": [59000.0, 59001], "BAND": ["g", "g"], "FLUXCAL": [1e3, 5], "PHOTFLAG": [0, 8]}
    primary = make_primary_hdu(**{"HIERARCH SNANA_VERSION": version, "HIERARCH ZP_FLUXCAL": 31.4})
    sources = discover(
        {
            "A_HEAD.FITS": serialize_fits(primary, make_table_hdu("H", head)),
            "A_PHOT.FITS": serialize_fits(
                fits.PrimaryHDU(), make_table_hdu("P", phot | {"FLUXCALERR": [1.0, 1]})
            ),
            "A.IGNORE": "PHOTFLAG_MSKREJ: 8",
        }
    )
    reading = read_file(sources["A_HEAD.FITS"])
    assert reading.claims[0].v_pec == expected
    assert to_magnitude(reading.photometry[0].flux) == pytest.approx([23.9])


@pytest.mark.parametrize(
    ("survey", "code", "expected"),
    [("SDSS", 113, "II"), ("DES", 33, "Ic"), ("DES", 1, None), ("CSP", 113, None)],
)
def test_a_type_code_means_what_its_survey_defines(survey, code, expected):
    content = f"SURVEY: {survey}\nSNTYPE: {code}\n{FLAGGED_SNANA}"
    assert read_content(content).claims[0].sn_type == expected


@pytest.mark.parametrize(
    ("ignore_text", "expected"),
    [
        ("", [0, 1, 2]),
        ("PHOTFLAG_MSKREJ: 65 # bad seeing", [0]),
        ("PHOTFLAG_BITLIST_REJECT: 0, 9", [0, 2]),
        ("photflag_bitlist_reject:6", [0, 1]),
    ],
)
def test_a_mask_rejects_the_points_that_share_a_bit(ignore_text, expected):
    source = discover({"a.dat": FLAGGED_SNANA, "set.IGNORE": ignore_text})["a.dat"]
    assert (read_file(source).photometry[0].mjd - 59000).tolist() == expected


def test_snana_fluxes_without_galactic_dust_need_that_option():
    content = f"MWEBV_APPLYFLAG: 1\n{SNANA}"
    with pytest.raises(BadFile, match="--corrections dust"):
        read_content(content)
    assert read_light_curve(content, corrections=Corrections.DUST).dataset == "dereddened"


def test_an_unreadable_mask_refuses_its_light_curves():
    assert discover({"a.dat": FLAGGED_SNANA, "set.IGNORE": "PHOTFLAG_MSKREJ: x"})["a.dat"].refused


def test_an_ignore_file_applies_only_to_its_own_set():
    files = {"a.dat": FLAGGED_SNANA, "b.dat": FLAGGED_SNANA, "A.LIST": "a.dat c.txt", "c.txt": "1"}
    sources = discover(files | {"B.LIST": "b.dat", "A.IGNORE": "PHOTFLAG_MSKREJ: 1"})
    masks = [sources[name].options.photflag_mask for name in ("a.dat", "b.dat", "c.txt")]
    assert masks == [1, None, None]


@pytest.mark.parametrize("list_name", ["flats.list", "FLATS.LIST"])
def test_another_programs_list_excludes_no_light_curve(list_name):
    sources = discover({"a.dat": SNANA, list_name: "f1.fits\nf2.fits", "f1.fits": "x"})
    assert sources["a.dat"].content == SNANA.encode()
    assert "f2.fits" not in sources


def test_snoopy_distinguishes_the_two_j_filters_and_skips_a_source():
    content = "SN2020a 0.02 10 10\nfilter Jrc2 CSP II\n59000 17 0.1\nfilter J\n59000 17 0.1\n"
    assert read_light_curve(content).band.tolist() == ["cspjs", "cspjrc1"]


def test_osc_photometry_may_have_two_errors_and_omits_corrected_points():
    point = {"time": "59000", "band": "B", "magnitude": "15"}
    errors = {"e_lower_magnitude": "0.01", "e_upper_magnitude": "0.03"}
    (points,) = read_event(
        photometry=[point | errors, point | errors | {"scorrected": True}]
    ).photometry
    assert 1.0857 * points.flux_err / points.flux == pytest.approx([0.02], rel=1e-3)


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ({}, "bessellb"),
        ({"instrument": "Cam", "system": "Vega"}, "bessellb"),
        ({"instrument": "UVOT", "system": "Vega"}, "uvotb"),
        ({"telescope": "Cam"}, "B"),
    ],
)
def test_an_osc_letter_is_standard_only_without_evidence_against_it(labels, expected):
    point = {"time": "59000", "band": "B", "magnitude": "15", "e_magnitude": "0.1"}
    assert read_event(photometry=[point | labels]).photometry[0].band.tolist() == [expected]


def test_osc_marks_describe_a_spectrum():
    assert read_osc_spectra(model="1", realization="1") == ()
    assert read_osc_spectra(host=True)[0].flags == {Flag.HOST}
    assert read_osc_spectra(includeshost=True)[0].flags == {Flag.HOST}
    np.testing.assert_allclose(read_osc_spectra(vacuumwavelengths=True)[0].wave, to_air(WAVE))
    exclusions = [{"below": "4200"}, {"range": ["4990", "5200"]}, {"above": "6900"}]
    (spectrum,) = read_osc_spectra(exclude=exclusions)
    assert WAVE[np.isnan(spectrum.flux)].tolist() == [4000, 4125, 5000, 5125, 7000]


def discover_wiserep(spectrum_type="Object", coefficient=1, remark="", **options):
    metadata = (
        "IAU name,Spec. ID,JD,Ascii file,Spec. type,Flux Unit Coefficient,Remarks\n"
        f"2020a,1,2459000.7,a.txt,{spectrum_type},{coefficient},{remark}\n"
    )
    return discover({"wiserep_spectra.csv": metadata, "a.txt": format_columns()}, **options)[
        "a.txt"
    ]


@pytest.mark.parametrize("spectrum_type", ["Sky", "Arcs", "Synthetic"])
def test_wiserep_spectra_of_other_things_are_skipped(spectrum_type):
    assert spectrum_type in discover_wiserep(spectrum_type).reason


@pytest.mark.parametrize("coefficient", [1e-3, 2.5e-2])
def test_wisereps_coefficient_scales_the_flux(coefficient):
    (spectrum,) = read_file(discover_wiserep(coefficient=coefficient)).spectra
    np.testing.assert_allclose(spectrum.flux, coefficient * FLUX)


def test_a_wiserep_remark_on_the_frame_needs_an_option():
    assert discover_wiserep(remark="de-redshifted").required_option == "frame"
    assert discover_wiserep(remark="de-redshifted", frame=Frame.REST).options.frame == Frame.REST


def test_a_spectrum_in_magnitudes_needs_its_unit():
    content = format_columns(WAVE, 16.4 + 2.5 * np.log10(WAVE / 5000), np.full(WAVE.size, 0.01))
    with pytest.raises(BadFile, match="--flux-unit abmag"):
        read_spectrum(content)
    spectrum = read_spectrum(content, flux_unit="abmag")
    np.testing.assert_allclose(spectrum.flux, 1e-26 * (5000 / WAVE) * 2.99792458e18 / WAVE**2)
    np.testing.assert_allclose(spectrum.flux_err / spectrum.flux, 0.0092103, rtol=1e-4)


def test_an_energy_response_is_divided_by_wavelength_and_a_repeated_row_dropped():
    content = "# energy counter\nwave response\n4000 0.5\n5000 0.5\n5000 0.5\n8000 0.5\n"
    with pytest.raises(BadFile, match="--response"):
        read_content(content)
    (band,) = read_content(content, response=Response.ENERGY).bands
    assert band.throughput / band.throughput[0] == pytest.approx([1, 0.8, 0.5])
