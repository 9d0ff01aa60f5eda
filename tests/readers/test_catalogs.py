"""Catalogs, published values and calibrations."""

import numpy as np
import pytest

from chandlery_pipelines.errors import BadFile
from chandlery_pipelines.records import Claim, PublishedValue
from tests.readers.files import (
    FITRES,
    WAVE,
    format_columns,
    make_primary_hdu,
    make_table_hdu,
    read_content,
    serialize_fits,
)


def test_a_catalog_row_is_a_claim():
    reading = read_content(
        "SN,Aliases,RA,Dec,Redshift,E(B-V) (SFD98),Type,vpec,Host\n"
        'SN 2011fe,"PTF11kly, AT2011fe",14:00:00,-54:15:00,0.0008,0.1,SN Ia-91bg-like,-120,M101\n'
    )
    expected_fields = {"z_helio": 0.0008, "mw_ebv": 0.1 * 0.86, "sn_type": "Ia-91bg", "v_pec": -120}
    assert reading.claims == (
        Claim("2011fe", ("PTF11kly",), 210, -54.25, z_decimals=4, **expected_fields),
    )
    assert "Redshift as z_helio" in reading.description
    assert reading.notes == ("columns not used: Host",)


@pytest.mark.parametrize("row", ["0,0,-99,0.000,-9", "-999,-999,9.99,-1,0", ",,NA,,"])
def test_placeholders_are_never_values(row):
    assert read_content(f"name,ra,dec,z,mw_ebv,host_log_mass\n1998V,{row}\n").claims == (
        Claim("1998V"),
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("name,z\na,0.01\nb,5100\nc,900\n", "line 3: z is 5100"),
        ("name,ra,dec\na,10,95\n", "line 2.*not a position"),
        ("name,ra\na,10\n", "both columns"),
        ("name,z\na,0.01\n,0.02\n,0.03\n", "line 3.*name is missing"),
        ("phase,mean,FPC1\n1,2,3\n", "phase, mean, FPC1 are not those of"),
    ],
)
def test_an_invalid_catalog_is_refused(content, message):
    with pytest.raises(BadFile, match=message):
        read_content(content)


def test_the_cfa_catalog_placeholders_are_missing_values():
    reading = read_content(
        "#SN zhel tmax(B) +/- ref. Dm15 +/- ref. M_B\n"
        "1993ac 0.0503 49269.2 1.2 Jha07 1.19 0.10 B,M -99.99\n"
        "1993ae 0.0190 99999.9 9.9 N/A 9.99 9.99 N/A -99.99\n"
    )
    assert reading.claims == (
        Claim("1993ac", z_helio=0.0503, z_decimals=4),
        Claim("1993ae", z_helio=0.019, z_decimals=4),
    )
    assert reading.published == (
        PublishedValue("1993ac", "t0", 49269.2, 1.2),
        PublishedValue("1993ac", "dm15", 1.19, 0.1),
    )


def test_fitres_gives_published_parameters_by_survey():
    reading = read_content(FITRES)
    assert reading.claims[1] == Claim("SDSS-1253", z_helio=0.262, z_err=0.0005)
    magnitudes = [entry for entry in reading.published if entry.quantity == "mb"]
    assert magnitudes == [PublishedValue("2011fe", "mb", 9.584, 0.033, origin="KAIT")]


def test_published_indicators_and_classes_keep_their_spectrum_and_phase():
    reading = read_content(
        "name,file_name,phase,pEW_Si6355,branch,redshift\n1994T,a.flm,-9,99,BL,0.03\n"
    )
    assert set(reading.published) == {
        PublishedValue("1994T", "pew_si6355", 99, phase=-9, origin="a.flm"),
        PublishedValue("1994T", "branch", label="BL", phase=-9, origin="a.flm"),
    }
    assert reading.claims == (Claim("1994T"),)


def test_the_fpca_table_has_a_value_for_each_band():
    content = "SNe\tObs\tType2\tRmax\tB_scores1\tB_scoresSD1\nSN1998de\tLOSS\tCL\t16.48\t4.2\t0.2\n"
    assert set(read_content(content).published) == {
        PublishedValue("1998de", "branch", label="CL", origin="LOSS"),
        PublishedValue("1998de", "m_peak", 16.48, origin="LOSS R"),
        PublishedValue("1998de", "score1", 4.2, 0.2, origin="LOSS B"),
    }


def test_a_calibration_files_offset_is_the_primarys_ab_magnitude_minus_its_stated_one():
    wave = np.arange(3000.0, 9000.0, 10.0)
    top_hat = 1.0 * (abs(wave - 5500) < 500)
    ab_10_flux = 3631e-23 * 2.99792458e18 / wave**2 * 1e-4
    names = ["CSP-Y", "CSP-y", "*CSP-y"]
    zero_points = {
        "Filter Name": names,
        "Primary Name": ["BD17"] * 3,
        "Primary Mag": [9.5, 10.0, 0.0],
    }
    with pytest.warns(Warning, match="column names"):
        filters = make_table_hdu(
            "FilterTrans", {"wavelength (A)": wave} | dict.fromkeys(names, top_hat)
        )
    reading = read_content(
        serialize_fits(
            make_table_hdu("ZPoff", zero_points | {"ZPoff(SNpot)": [0.0, 0.02, 0.0]}),
            filters,
            make_table_hdu("PrimarySED", {"wavelength (A)": wave, "BD17": ab_10_flux}),
        )
    )
    assert [band.code for band in reading.bands] == ["Y", "y"]
    offsets = [band.ab_offsets[band.usual_system] for band in reading.bands]
    assert offsets == pytest.approx([0.5, 0.02], abs=1e-4)
    assert reading.standards == ()  # its copy of the star must not calibrate other files


def test_calspec_vega_is_a_standard():
    table = make_table_hdu("SCI", {"WAVELENGTH": WAVE, "FLUX": 1 / WAVE})
    (vega,) = read_content(serialize_fits(make_primary_hdu(targetid="ALPHA_LYR"), table)).standards
    assert (vega.system, vega.flux.tolist()) == ("vega", (1 / WAVE).tolist())


@pytest.mark.parametrize(
    ("file_name", "header", "scale", "options", "name", "system"),
    [
        ("Lick_R.csv", "wavelength_nm transmission", 10, {}, "Lick_R", None),
        ("a.txt", "", 1, {"band": "mine", "mag_system": "Vega"}, "mine", "vega"),
        ("P48_R.dat", "", 1, {}, "ztfr", "ab"),
        ("ps1_g.dat", "", 10, {}, "ps1g", "ab"),
    ],
)
def test_a_throughput_curve_is_a_band(file_name, header, scale, options, name, system):
    throughput = np.hanning(25) - 0.001
    (band,) = read_content(
        format_columns(WAVE / scale, throughput, header=header), file_name, **options
    ).bands
    assert (band.name, band.usual_system) == (name, system)
    np.testing.assert_allclose([band.wave, band.throughput], [WAVE, throughput.clip(0)])


def test_band_option_does_not_make_a_spectrum_a_throughput_curve():
    reading = read_content(format_columns(WAVE, 5000 / WAVE), band="B")
    assert (len(reading.spectra), reading.bands) == (1, ())
