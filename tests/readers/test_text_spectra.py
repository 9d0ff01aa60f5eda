import io
import subprocess
import sys

import astropy.units as u
import numpy as np
import pytest
from astropy.table import QTable

from chandlery_pipelines.errors import BadFile
from chandlery_pipelines.options import Flag, Frame, Medium, Uncertainty
from tests.readers.files import (
    ERROR,
    FLUX,
    WAVE,
    format_columns,
    read_content,
    read_spectrum,
    to_air,
)

CSP = """#Object: SN2004dt
#Redshift: 0.02
#JDate_of_max: 2453239.0
#JDate_of_observation: {}
#Epoch: 10"""

DIALECTS = {
    "bare": format_columns(),
    "commas": format_columns(header="wavelength,flux,flux_err", delimiter=","),
    "decimal commas": format_columns(delimiter=";").replace(".", ","),
    "decimal commas and spaces": format_columns().replace(".", ","),
    "fortran": format_columns().replace("e", "D"),
    "descending": format_columns(WAVE[::-1], FLUX[::-1], ERROR[::-1]),
    "title": format_columns(header="Reduced on the night of the run\n\n# WAVE FLUX ERR"),
    "prose": format_columns(header="# flux vs wavelength\n# Observed flux spectrum"),
    "phase": format_columns(header="# 3 rest-frame days; extracted with weights variance"),
    "fits cards": format_columns(
        header="SIMPLE  =  T / standard\nNAXIS1  =  25\nEXPTIME = 60.\nEND"
    ),
    "other order": format_columns(ERROR, FLUX, WAVE, header="sigma\tFlux\tLambda", delimiter="\t"),
    "nm": format_columns(WAVE / 10, FLUX, ERROR, header="# wavelength (nm) flux error"),
    "µm": format_columns(WAVE / 1e4, FLUX, ERROR, header="wave_µm,flux,err", delimiter=","),
    "row of units": format_columns(
        WAVE / 10, FLUX * 1e17, ERROR * 1e17, header="wave flux err\n[nm] 1e-17erg/s/cm2/A -"
    ),
    "remark": format_columns(header="wave flux(flam) err(1sigma)"),
    "unit keyword": format_columns(WAVE / 10, FLUX, ERROR, header="# Wavelength unit: nm"),
    "variance": format_columns(WAVE, FLUX, ERROR**2, header="# Columns: wave, flux, variance"),
    "variance keyword": format_columns(WAVE, FLUX, ERROR**2, header="# Column 3: variance"),
    "ivar": format_columns(WAVE, FLUX, ERROR**-2, header="wave flux ivar"),
    "sedm": format_columns(WAVE, FLUX, ERROR**2, header="# INSTRUME: SEDM-P60"),
    "utf-8": format_columns(header="λ (Å)  flux  error").encode(),
    "latin-1": format_columns(header="λ (Å)  flux  error").encode("latin-1", "replace"),
    "byte-order mark": format_columns(header="λ (Å)  flux  error").encode("utf-8-sig"),
    "no last line end": format_columns().rstrip(),
}


@pytest.mark.parametrize("content", DIALECTS.values(), ids=DIALECTS)
def test_every_dialect_parses_like_the_clean_spectrum(content):
    spectrum = read_spectrum(content)
    np.testing.assert_allclose(
        [spectrum.wave, spectrum.flux, spectrum.flux_err], [WAVE, FLUX, ERROR], 1e-9
    )


def test_the_description_states_how_each_column_was_read():
    assert (
        read_content(format_columns()).description
        == "wavelength in Å (observer frame), f_λ, standard error; no time"
    )
    assert "variance" in read_content(DIALECTS["sedm"]).description


@pytest.mark.parametrize(
    ("content", "message", "options"),
    [
        (format_columns(WAVE / 10, FLUX, ERROR), "400 to 700.*--wave-unit", {"wave_unit": "nm"}),
        (
            format_columns(WAVE, FLUX, ERROR**2),
            "--uncertainty",
            {"uncertainty": Uncertainty.VARIANCE},
        ),
        (format_columns(WAVE, FLUX, ERROR**-2), "--uncertainty", {"uncertainty": Uncertainty.IVAR}),
        (format_columns(header="# BUNIT: counts"), "not calibrated", {"flux_unit": "flam"}),
        (format_columns(header="# BUNIT: erg/s/cm2"), "--flux-unit", {"flux_unit": "flam"}),
        (
            format_columns(header="# Perhaps in the rest frame"),
            "line 1.*--frame",
            {"frame": Frame.OBSERVER},
        ),
        (format_columns(header="# restwl"), "--frame", {"frame": Frame.OBSERVER}),
        (format_columns(header="# rest_wave flux"), "--frame", {"frame": Frame.OBSERVER}),
        (
            format_columns(header="# Wavelengths may be in vacuum"),
            "--medium",
            {"medium": Medium.AIR},
        ),
        (format_columns(header="# Converted from mJy"), "--flux-unit", {"flux_unit": "flam"}),
        (
            format_columns(header="# From the variance"),
            "--uncertainty",
            {"uncertainty": Uncertainty.ERROR},
        ),
        (format_columns(header="# DOPCOR = '-21 all'"), "--frame", {"frame": Frame.OBSERVER}),
    ],
)
def test_an_ambiguous_spectrum_is_refused_without_the_required_option(content, message, options):
    with pytest.raises(BadFile, match=message) as raised:
        read_content(content)
    assert [raised.value.option] == list(options)
    spectrum = read_spectrum(content, **options)
    np.testing.assert_allclose(
        [spectrum.wave, spectrum.flux, spectrum.flux_err], [WAVE, FLUX, ERROR], 1e-9
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (format_columns()[:-20], "line 25: the row should have 3 values"),
        (format_columns()[:-2], "line 25: the file stops inside its last number"),
        (format_columns()[:-8], "line 25: the file stops inside its last number"),
        (format_columns().encode() + b" 7346.\x1a\x02\xff\x00", "line 26: binary data"),
        ("4000x 1 1\n4001x 1 1\n" + format_columns(), "line 1: '4000x'"),
        (format_columns() + format_columns(), "line 26: the wavelength repeats or reverses"),
        (format_columns(header="wave flux[mJy] err[uJy]"), "use one unit for both"),
        (format_columns(WAVE, FLUX, header="wavelength count_rate"), "not calibrated"),
        (format_columns(WAVE, 0 * FLUX), "every flux is zero"),
        (format_columns(WAVE, WAVE + 5, FLUX), "looks like a wavelength"),
        (format_columns(WAVE + 51_000, FLUX), "may not be in Å"),
    ],
)
def test_a_damaged_spectrum_is_refused(content, message):
    with pytest.raises(BadFile, match=message):
        read_content(content)


@pytest.mark.parametrize(
    ("label", "unit"),
    [
        ("mJy", u.mJy),
        ("µJy", u.uJy),
        ("fnu", u.erg / u.s / u.cm**2 / u.Hz),
        ("erg cm(-2) sec(-1) Hz(-1)", u.erg / u.s / u.cm**2 / u.Hz),
        ("W/m^2/micron", u.W / u.m**2 / u.um),
        ("10**(-16) ergs/cm^2/s/Ang", 1e-16 * u.erg / u.s / u.cm**2 / u.AA),
    ],
)
def test_fluxes_become_f_lambda(label, unit):
    flam = FLUX * u.erg / u.s / u.cm**2 / u.AA
    flux_in_unit = flam.to_value(u.Unit(unit), u.spectral_density(WAVE * u.AA))
    spectrum = read_spectrum(
        format_columns(WAVE, flux_in_unit, flux_in_unit / 10, header=f"# BUNIT: {label}")
    )
    np.testing.assert_allclose([spectrum.flux, spectrum.flux_err], [FLUX, FLUX / 10], 1e-9)


@pytest.mark.parametrize(
    ("header", "medium"),
    [
        ("# VACUUM = T / Wavelengths are in vacuum", None),
        ("# Medium: Vacuum", None),
        ("# wave_vac flux error", None),
        ("# PYPELINE = 'MultiSlit'", None),
        ("# Medium: air", Medium.VACUUM),
    ],
)
def test_vacuum_wavelengths_are_moved_to_air(header, medium):
    reading = read_content(format_columns(header=header), medium=medium)
    np.testing.assert_allclose(reading.spectra[0].wave, to_air(WAVE), atol=1e-3)
    assert "moved from vacuum to air" in reading.description


def test_bad_pixels_and_errors_become_nan():
    flux, error = FLUX.copy(), ERROR.copy()
    flux[:3], error[3:5] = (np.nan, np.inf, -999), (0, -1e-17)
    spectrum = read_spectrum(format_columns(WAVE, flux, error))
    assert np.flatnonzero(np.isnan(spectrum.flux)).tolist() == [0, 1, 2]
    assert np.flatnonzero(np.isnan(spectrum.flux_err)).tolist() == [3, 4]


@pytest.mark.parametrize("extra_columns", [[0 * ERROR], [ERROR * 1e14], [FLUX, ERROR]])
def test_a_third_column_that_need_not_be_errors_is_not_used(extra_columns):
    assert read_spectrum(format_columns(WAVE, FLUX, *extra_columns)).flux_err is None


def test_a_rest_frame_spectrum_is_shifted_back_by_its_redshift():
    rest = format_columns(WAVE, FLUX, header="rest_wavelength flux")
    assert read_spectrum(rest).frame == Frame.REST
    for spectrum in read_spectrum(rest, z=0.03), read_spectrum("# Redshift: 0.03\n" + rest, z=0.05):
        assert spectrum.frame == Frame.OBSERVER
        np.testing.assert_allclose(spectrum.wave, WAVE * 1.03)


def test_a_csp_spectrum_is_in_the_rest_frame():
    reading = read_content(
        format_columns(WAVE, FLUX, header=CSP.format(2453249.2)), "SN04dt_040831_b01_DUP_WF.dat"
    )
    (spectrum,) = reading.spectra
    assert (spectrum.name, spectrum.instrument, reading.claims[0].z_helio) == (
        "2004dt",
        "DUP_WF",
        0.02,
    )
    assert spectrum.mjd == pytest.approx(53248.7)
    np.testing.assert_allclose(spectrum.wave, WAVE * 1.02)


@pytest.mark.parametrize(
    ("header", "mjd"),
    [
        ("# JD: 2455814.5", 55814.0),
        ("# MJD = 55814.0", 55814.0),
        ("Date: 2011-09-10T00:00", 55814.0),
        ("# DATE-OBS= '2011-09-10' / start\n# UT = '06:00:00'", 55814.25),
        ("# MJD: 118203.9\n# DATE-OBS: 2011-09-10T06:00:00", 55814.25),
        ("# MJD: 12.3", None),
        ("# BITPIX = 8\n# DATE = '2011-09-10'", None),
        ("# MJD: 55814.2\n# DATE-OBS: 2012-09-10", None),
        (CSP.format(2454249.2), None),
    ],
)
def test_the_time_is_the_headers_or_none(header, mjd):
    assert read_spectrum(format_columns(header=header)).mjd == mjd


@pytest.mark.parametrize(
    ("file_name", "name", "mjd", "instrument"),
    [
        ("sn1994D-19940310.25-mmt.flm", "1994D", 49421.25, "MMT"),
        ("snf20080514-002-20080525.25-fast.flm", "SNF20080514-002", 54611.25, "FAST"),
        ("tns_2018aqf_2018-04-10.5_P200_DBSP_ZTF.txt", "2018aqf", 58218.5, "DBSP"),
        ("SN2023gps_2023-04-24_06-00-00_NOT_ALFOSC_TNS.txt", "2023gps", 60058.25, "ALFOSC"),
        ("ZTF20abwdwoa_20200917_Keck1_v1.ascii", "ZTF20abwdwoa", 59109.0, "Keck1"),
        ("SN2011fe_blue.txt", "2011fe", None, None),
        ("2024data_20240101.txt", None, None, None),
    ],
)
def test_an_archives_file_name_identifies_a_bare_spectrum(file_name, name, mjd, instrument):
    spectrum = read_spectrum(format_columns(), file_name)
    assert (spectrum.name, spectrum.mjd, spectrum.instrument) == (name, mjd, instrument)


def test_options_override_the_header_and_its_target_is_not_an_alias():
    content = format_columns(header="# OBJECT: target1\n# MJD: 55000\n# INSTRUMENT: FAST")
    reading = read_content(
        content, object="sn2011FE", mjd="2455814.5", instrument="X", flags=[Flag.HOST]
    )
    (spectrum,) = reading.spectra
    assert (spectrum.name, spectrum.mjd, spectrum.instrument, spectrum.flags) == (
        "2011fe",
        55814,
        "X",
        {Flag.HOST},
    )
    assert reading.claims[0].aliases == ()


def test_a_telescopes_pointing_is_not_the_supernovas_position():
    header = "# TELESCOP: 60\n# OBJECT: ZTF19adcecwu [A]\n# RA: 12:27:07\n# DEC: +64:47:41"
    assert read_content(format_columns(header=header)).claims[0].ra is None
    (claim,) = read_content(
        format_columns(header=header + "\n# OBJRA: 12:00:00\n# OBJDEC: +64:30:00")
    ).claims
    assert (claim.name, claim.ra, claim.dec) == ("ZTF19adcecwu", 180, 64.5)


def test_columns_may_repeat_the_name_and_time():
    rows = "name,mjd,wave,flux\n2011fe,55814.5,4000,1\n2011fe,55814.5,5000,2\n"
    assert (read_spectrum(rows).name, read_spectrum(rows).mjd) == ("2011fe", 55814.5)
    with pytest.raises(BadFile, match="column name varies"):
        read_content(rows + "2012cg,55814.5,6000,2\n")


def test_ecsv_gives_its_units_and_metadata():
    table = QTable({"wavelength": WAVE / 10 * u.nm, "flux": FLUX}, meta={"OBJECT": "SN 2011fe"})
    table.write(text := io.StringIO(), format="ascii.ecsv")
    spectrum = read_spectrum(text.getvalue())
    assert spectrum.name == "2011fe"
    np.testing.assert_allclose([spectrum.wave, spectrum.flux], [WAVE, FLUX])


def test_text_spectra_load_no_heavy_library():
    script = f"""
import sys
from chandlery_pipelines.options import ReadOptions
from chandlery_pipelines.readers.discovery.files import discover_uploads
from chandlery_pipelines.readers.registry import read_file
uploads = [("a.txt", {DIALECTS["sedm"].encode()!r})]
assert read_file(*discover_uploads(uploads, ReadOptions())).spectra
print(*sys.modules.keys() & {{"astropy", "specutils", "sncosmo", "scipy", "numba"}})
"""
    assert subprocess.check_output([sys.executable, "-c", script]).strip() == b""
