"""Files from real archives, each compared with what NumPy or Astropy reads from it."""

import json
from collections import Counter

import numpy as np
import pytest
from astropy.io import fits
from numpy.testing import assert_allclose, assert_equal

from chandlery_pipelines.errors import BadFile
from chandlery_pipelines.options import Flag, ForcedStep, ReadOptions, Uncertainty
from chandlery_pipelines.readers.discovery.files import discover_files
from chandlery_pipelines.readers.registry import read_file
from chandlery_pipelines.readers.source import SourceFile
from tests.readers.files import to_air, to_magnitude

pytestmark = pytest.mark.filterwarnings("ignore::astropy.io.fits.verify.VerifyWarning")


def iter_sources(path, **options):
    return (
        item
        for item in discover_files([path], ReadOptions(**options))
        if isinstance(item, SourceFile)
    )


def read_path(path, **options):
    return read_file(*iter_sources(path, **options))


@pytest.fixture
def formats(real_data):
    return real_data / "formats"


def test_the_cfa_archive_loads_except_for_its_three_damaged_files(real_data):
    dates = dict(np.loadtxt(real_data / "cfa/cfasnIa_mjdspec.dat", dtype=str, skiprows=1))
    refused, names, catalog = {}, Counter(), set()
    for index, source in enumerate(iter_sources(real_data / "cfa")):
        try:
            reading = read_file(source)
        except BadFile as error:
            refused[source.name] = str(error).partition(":")[0]
            continue
        catalog |= {claim.name for claim in reading.claims if claim.z_helio}
        for spectrum in reading.spectra:
            names[spectrum.name] += 1
            assert spectrum.mjd == float(dates[source.name])
            if index % 50 == 0:
                assert_equal([spectrum.wave, spectrum.flux], np.loadtxt(source.path).T[:2])
    assert (names.total(), len(catalog)) == (2600, 462)
    assert names.keys() == catalog
    assert refused == {
        "sn2007ca-20070622.18-fast.flm": "line 2634",
        "sn2007co-20070618.35-fast.flm": "line 2634",
        "sn2008A-20080112.10-fast.flm": "line 1",
    }


def test_csp_spectra_return_to_the_observers_frame(real_data):
    undated = []
    for index, source in enumerate(iter_sources(real_data / "csp"), 1):
        header = dict(line.split() for line in source.content.decode().splitlines()[:6])
        (spectrum,) = read_file(source).spectra
        wave, flux = np.loadtxt(source.path).T[:2]
        assert_allclose(spectrum.wave, wave * (1 + float(header["#Redshift:"])))
        assert_equal(spectrum.flux, flux)
        assert (f"SN{spectrum.name}", spectrum.flux_err) == (header["#Object:"], None), index
        if spectrum.mjd != float(header["#JDate_of_observation:"]) - 2400000.5:
            undated.append((source.name, spectrum.mjd))
    # This file's JD differs by a thousand days from its file name and its epoch.
    assert (index, undated) == (630, [("SN06fw_060917_b01_DUP_WF.dat", None)])


@pytest.mark.parametrize(
    ("name", "count"),
    [("cfa3", 185), ("cfa124", 159), ("csp", 136), ("loss1", 163), ("loss2", 81), ("lowz", 75)],
)
def test_each_pantheon_set_matches_its_calibration_file(real_data, name, count):
    path = real_data / f"calibration/{name}.fits"
    bands = {band.code: band for band in read_path(path).bands}
    # SNANA's own synthetic photometry, which has the opposite sign.
    for row in fits.getdata(path, "ZPoff"):
        if not row[0].startswith("*"):
            assert bands[row[0][-1]].ab_offsets["bd17"] == pytest.approx(-row[3], abs=0.003)
    sources = list(iter_sources(real_data / "lightcurves" / name))
    assert len(sources) == count
    for source in sources:
        (curve,) = read_file(source).photometry
        lines = [line.split() for line in source.content.decode().splitlines()]
        column = next(words for words in lines if words[:1] == ["VARLIST:"]).index("FLUXCAL")
        assert curve.flux.tolist() == [
            float(words[column]) for words in lines if words[:1] == ["OBS:"]
        ]


@pytest.mark.parametrize(
    ("pattern", "name", "mjd", "power"),
    [
        ("ascii_spectra/*LT*", "ZTF20abucjsa", 59101.9656, None),
        ("ascii_spectra/*Keck*", "ZTF20abwdwoa", 59109.0, None),
        ("sedm/ZTF19*", "ZTF19adcecwu", 58863.3812, 0.5),
        ("sedm/ZTF20*", "ZTF20abwdwoa", 59094.3124, 0.5),
        ("wiserep_tns/2016coi*", "2016coi", 57575.1445, None),
        ("wiserep_tns/SN2023gps*", "2023gps", 60058.0, None),
        ("wiserep_tns/tns_2018aqf*", "2018aqf", 58218.0, None),
        ("wiserep_tns/tns_2025baq*", "2025baq", 60719.2254, 1),
        ("../explosion-models/DDC10*", None, None, None),
    ],
)
def test_text_spectra(formats, pattern, name, mjd, power):
    (path,) = formats.glob(pattern)
    (spectrum,) = read_path(path).spectra
    table = np.loadtxt(path.read_text().replace(",", " ").splitlines(), comments=["#", "wave"]).T
    assert (spectrum.name, spectrum.mjd) == (name, pytest.approx(mjd, abs=1e-4))
    is_pypeit = "PYPELINE" in path.read_text()
    assert_allclose(spectrum.wave, to_air(table[0]) if is_pypeit else table[0], 1e-9)
    assert_equal(spectrum.flux, table[1])
    assert_equal(spectrum.flux_err, power and np.where(table[2] > 0, table[2], np.nan) ** power)


def test_wisereps_metadata(formats):
    readings = {
        source.name[:7]: read_file(source) for source in iter_sources(formats / "wiserep_tns")
    }
    assert readings["2016coi"].spectra[0].mjd == 2457575.6445023 - 2400000.5
    (claim,) = readings["wiserep"].claims
    assert (claim.name, claim.z_helio, claim.sn_type) == ("2016coi", 0.0036, "Ic-BL")
    assert readings["tns_202"].claims[0].aliases == ("GOTO25afz",)


def compute_wavelengths(hdu):
    header = hdu.header
    step = header.get("CD1_1") or header["CDELT1"]
    return header["CRVAL1"] + step * (np.arange(header["NAXIS1"]) + 1 - header["CRPIX1"])


def convert_sdss_arrays(wave, flux, ivar):
    weight = np.where(ivar > 0, ivar, np.nan).astype(float)
    return (
        to_air(10 ** wave.astype(float)),
        np.where(ivar > 0, flux, np.nan) * 1e-17,
        1e-17 / np.sqrt(weight),
    )


def convert_pypeit_arrays(table):
    flux = np.where(table["OPT_MASK"], table["OPT_FLAM"], np.nan)
    error = np.where(table["OPT_FLAM_SIG"] > 0, table["OPT_FLAM_SIG"], np.nan)
    return to_air(table["OPT_WAVE"]), flux * 1e-17, error * 1e-17


def convert_snifs_arrays(hdus):
    return compute_wavelengths(hdus[0]), hdus[0].data, np.sqrt(hdus[1].data.astype(float))


@pytest.mark.parametrize(
    ("pattern", "name", "mjd", "get_expected_arrays"),
    [
        (
            "fits/L5g*",
            "U20171",
            53701.46,
            lambda hdus: (compute_wavelengths(hdus[0]), hdus[0].data),
        ),
        (
            "fits/SDSSJ*",
            None,
            55831.12,
            lambda hdus: convert_sdss_arrays(hdus[2].data, hdus[0].data, hdus[1].data),
        ),
        ("fits/pessto*", "2017ixi", 58103.11, lambda hdus: tuple(hdus[1].data[0])[:3]),
        (
            "fits/spec-*",
            None,
            52762.04,
            lambda hdus: convert_sdss_arrays(*map(hdus[1].data.field, (1, 0, 2))),
        ),
        (
            "fits/spec1d_b27*",
            "J1217p3905",
            57162.21,
            lambda hdus: convert_pypeit_arrays(hdus[1].data),
        ),
        (
            "fits/tom*",
            "2017cbv",
            57839.71,
            lambda hdus: (compute_wavelengths(hdus[0]), *hdus[0].data[[0, 3], 0]),
        ),
        ("snifs/11feM003*", "2011fe", 55814.23, convert_snifs_arrays),
        ("snifs/11feM053*", "2011fe", 55809.24, convert_snifs_arrays),
        ("snifs/11feP007*", "2011fe", 55815.23, convert_snifs_arrays),
    ],
)
def test_fits_spectra(formats, pattern, name, mjd, get_expected_arrays):
    (path,) = formats.glob(pattern)
    (spectrum,) = read_path(
        path, uncertainty=Uncertainty.IVAR if "SDSSJ" in pattern else None
    ).spectra
    assert (spectrum.name, spectrum.mjd) == (name, pytest.approx(mjd, abs=0.006))
    assert (Flag.DEREDDENED in spectrum.flags) == ("snifs" in pattern)
    with fits.open(path) as hdus:
        expected = get_expected_arrays(hdus)
        assert_allclose(
            [spectrum.wave, spectrum.flux, spectrum.flux_err][: len(expected)], expected, 1e-6
        )


def test_spectra_in_counts_are_refused_and_multispec_has_two_orders(formats):
    for pattern in "fits/spec1d_r153*", "fits/multispec*":
        (path,) = formats.glob(pattern)
        with pytest.raises(BadFile, match="counts"):
            read_path(path)
    blue, red = read_path(path, flux_unit="flam").spectra
    assert_allclose(blue.wave, 14740.266391838 + 3.5958949648134 * np.arange(1024))
    assert_allclose(red.wave, 19492.348956459 + 4.8615912982264 * np.arange(1024))
    assert_equal([blue.flux, red.flux], fits.getdata(path)[0])


def test_skyportal_photometry(formats):
    for path in formats.glob("skyportal/*"):
        rows = np.genfromtxt(path, delimiter=",", names=True, dtype=None)
        (curve,) = read_path(path, object="a").photometry
        assert_equal([curve.mjd, curve.is_limit], [rows["mjd"], np.isnan(rows["flux"])])
        flux = np.where(curve.is_limit, 5 * rows["fluxerr"], rows["flux"])
        assert_allclose(curve.flux, flux * 10 ** (0.4 * (27.5 - rows["zp"])))


def test_atlas_fluxes_reproduce_the_files_magnitudes(formats):
    for path in formats.glob("atlas/*"):
        lines = path.read_text().replace(",", " ").splitlines()[1:]
        mjd, mag, microjanskys = np.loadtxt(lines, usecols=(0, 1, 3)).T
        (curve,) = read_path(path, object="a", skip=[ForcedStep.CUTS]).photometry
        assert_equal([curve.mjd, np.sign(curve.flux)], [mjd, np.sign(microjanskys)])
        bright = abs(microjanskys) > 30  # the fluxes are rounded to integers
        assert_allclose(to_magnitude(abs(curve.flux[bright])), abs(mag[bright]), atol=0.02)


def test_ztf_fluxes_are_moved_from_each_images_zero_point(formats):
    all_null, path = sorted(formats.glob("ztf_forced/*"))
    assert read_path(all_null, object="a").notes[0].endswith(": 26")
    rows = [line.split() for line in path.read_text().splitlines() if line[1:2].isdigit()]
    good_rows = [row for row in rows if row[24] != "null" and int(row[6]) < 2**25]
    good_rows = [row for row in good_rows if float(row[7]) <= 4 and float(row[9]) <= 25]
    zero_point, jd, *fluxes = np.array(good_rows)[:, [20, 22, 24, 25]].astype(float).T
    (curve,) = read_path(path, object="a").photometry
    assert_equal(curve.mjd, jd - 2400000.5)
    assert_allclose([curve.flux, curve.flux_err], fluxes * 10 ** (0.4 * (27.5 - zero_point)))


def test_the_berkeley_archive_needs_no_options_and_loses_its_false_errors(real_data):
    spectra = [read_file(source).spectra[0] for source in iter_sources(real_data / "bsnip")]
    assert len(spectra) == 1547
    assert all(spectrum.name and spectrum.mjd for spectrum in spectra)
    # Of the 173 third columns, about 140 are over ten times the scatter of the flux.
    with_errors = [spectrum for spectrum in spectra if spectrum.flux_err is not None]
    assert 30 <= len(with_errors) <= 40
    assert all(np.nanmedian(spectrum.flux / spectrum.flux_err) > 1 for spectrum in with_errors)


@pytest.mark.parametrize(
    ("file_name", "name"), [("SN2006ax.txt", "2006ax"), ("SN2005el_snpy.txt", "2005el")]
)
def test_snoopy_agrees_with_the_same_photometry_in_snanas_format(real_data, file_name, name):
    (snoopy,) = read_path(real_data / "formats/snoopy" / file_name, time_offset=53000).photometry
    (snana,) = read_path(real_data / f"lightcurves/csp/CSPDR3_{name}.DAT").photometry
    snoopy_mask, snana_mask = snoopy.band == "cspb", snana.band == "B"
    nearest = abs(snoopy.mjd[snoopy_mask, None] - snana.mjd[snana_mask]).argmin(axis=1)
    assert np.median(abs(snoopy.mjd[snoopy_mask] - snana.mjd[snana_mask][nearest])) < 0.02
    assert np.median(snoopy.flux[snoopy_mask] / snana.flux[snana_mask][nearest]) == pytest.approx(
        1, abs=0.02
    )


def test_snana_fits_pairs_agree_with_sncosmo(formats):
    import sncosmo

    for head in (*formats.glob("snana_fits/*HEAD*"), *formats.glob("snana_fits/*head*")):
        phot = head.with_name(head.name.replace("HEAD", "PHOT").replace("head", "phot"))
        curves = read_path(head).photometry
        assert len(curves) == len(fits.getdata(head, 1))
        for curve, table in zip(curves, sncosmo.read_snana_fits(head, phot, n=2), strict=False):
            assert_equal([curve.mjd, curve.flux], [table["MJD"], table["FLUXCAL"]])


@pytest.mark.parametrize(
    ("name", "z", "spectra"), [("SN1989B", 0.002425, 7), ("SN2006le", 0.017432, 0)]
)
def test_open_supernova_catalog(formats, name, z, spectra):
    path = formats / f"osc/{name}.json"
    event, reading = json.loads(path.read_text())[name], read_path(path)
    assert (reading.claims[0].z_helio, len(reading.spectra)) == (z, spectra)
    expected = [float(row["magnitude"]) for row in event["photometry"] if "e_magnitude" in row]
    assert_allclose(
        sorted(to_magnitude(np.hstack([curve.flux for curve in reading.photometry]))),
        sorted(expected),
    )
    for spectrum, entry in zip(reading.spectra, event.get("spectra", []), strict=True):
        assert_equal([spectrum.wave, spectrum.flux], np.array(entry["data"], float).T[:2])


@pytest.mark.parametrize(
    ("path", "quantity", "count", "first_value"),
    [
        ("reference/pantheon_salt2.csv", "mb", 467, 9.58436),
        ("reference/blondin2012_lines.csv", "v_abs_si6355", 114, -13459),
        ("reference/blondin2011_table1.csv", "Rc_6420_5290", 26, 0.744),
        ("he2018/sneTable.txt", "score1", 4 * 111, 4.233),
    ],
)
def test_published_tables(real_data, path, quantity, count, first_value):
    values = [
        value.measured
        for value in read_path(real_data / path).published
        if value.quantity == quantity
    ]
    assert (len(values), values[0]) == (count, first_value)


def test_sncosmos_curves_and_models_are_recognised_by_file_name(real_data):
    directory = real_data / "calibration/bandpasses"
    curves = [source for source in iter_sources(directory) if not source.name.endswith(".hdf5")]
    bands = {band.name: band for source in curves for band in read_file(source).bands}
    assert len(bands) == len(curves) == 30
    for name in "ztfr", "sdssr", "ps1r", "cspr":
        assert 6100 < np.average(bands[name].wave, weights=bands[name].throughput) < 6500
    assert [read_file(source).model.name for source in iter_sources(real_data / "salt")] == [
        "salt2-4",
        "salt3-f22",
    ]
