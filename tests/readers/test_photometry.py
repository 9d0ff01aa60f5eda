import io
import json

import astropy.units as u
import numpy as np
import pytest
from astropy.table import QTable
from astropy.time import Time

from chandlery_pipelines.errors import BadFile
from chandlery_pipelines.options import EbvScale, Flag, ReadOptions
from chandlery_pipelines.readers.discovery.files import discover_uploads
from chandlery_pipelines.readers.registry import read_file
from chandlery_pipelines.records import Claim
from tests.readers.files import (
    ATLAS,
    SNANA,
    SNOOPY,
    ZTF,
    make_snana_pair,
    make_tar,
    read_content,
    read_light_curve,
    to_magnitude,
)

HEADINGS = "name,mjd,band,mag,mag_err"


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (f"{HEADINGS}\nSN 2011fe,55814.25,B,20,0.1085736", {}),
        ("Object;JD;Filter;Magnitude;Error\n2011fe;2455814,75;B;20;0,1085736", {}),
        ("name,date,time,band,mag,dmag\n2011fe,2011-09-10,06:00,B,20,0.1085736", {}),
        ("# OBJECT: 2011fe\n# FILTER: B\n# time mag err\n55814.25 20 0.1085736", {}),
        ("name,mjd,band,flux,fluxerr,zp\n2011fe,55814.25,B,100,10,25", {}),
        ("name,mjd,band,flux (µJy),flux_err,zp\n2011fe,55814.25,B,36.307805,3.6307805,30", {}),
        ("name,mjd,band,flux (µJy),flux_err (mJy)\n2011fe,55814.25,B,36.307805,0.0036307805", {}),
        (f"# Vega magnitudes\n{HEADINGS} (mmag)\n2011fe,55814.25,B,20,108.5736", {}),
        (
            "mjd,flux,flux_err\n814.25,1,0.1",
            {"object": "2011fe", "band": "B", "zero_point": 20, "time_offset": 55000},
        ),
    ],
)
def test_magnitudes_and_fluxes_are_converted_to_one_zero_point(content, options):
    points = read_light_curve(content, **options)
    assert (points.name, points.band.tolist(), points.mjd.tolist()) == ("2011fe", ["B"], [55814.25])
    assert (*points.flux, *points.flux_err) == pytest.approx((1000, 100), rel=1e-6)


def test_different_points_at_one_time_are_all_kept():
    rows = ["2011fe,55814,B,15,0.1", "2011fe,55814,V,15,0.1", "2011fe,55814,V,15.1,0.1"]
    assert read_light_curve("\n".join([HEADINGS, *rows])).band.tolist() == ["B", "V", "V"]


def test_a_magnitude_system_comes_from_the_row_or_defaults_to_the_band():
    points = read_light_curve(
        f"{HEADINGS},magsys\n2011fe,55814,I,14.00,0.1,Vega\n2011fe,55815,I,14.00,0.1,\n"
    )
    assert points.mag_system.tolist() == ["vega", ""]
    assert to_magnitude(points.flux) == pytest.approx(14)


def test_each_supernova_and_instrument_has_its_own_light_curve():
    pairs = [("2011fe", "KAIT"), ("SN2011FE", "kait"), ("2011fe", "CSP"), ("2012cg", "KAIT")]
    rows = [f"{name},5581{day},B,15,0.1,{label}" for day, (name, label) in enumerate(pairs)]
    curves = read_content("\n".join([f"{HEADINGS},instrument", *rows])).photometry
    assert [(curve.name, curve.instrument, curve.mjd.size) for curve in curves] == [
        ("2011fe", "KAIT", 2),
        ("2011fe", "CSP", 1),
        ("2012cg", "KAIT", 1),
    ]


@pytest.mark.parametrize(
    "content",
    [
        f"{HEADINGS}\na,55814,B,>20,\n",
        f"{HEADINGS},upper_limit\na,55814,B,20,0.2,yes\n",
        f"{HEADINGS},limiting_mag\na,55814,B,99,99,20\n",
        "name,mjd,filter,flux,fluxerr,zp\na,55814,B,,20,25\n",
    ],
)
def test_an_upper_limit_is_kept_but_is_not_a_detection(content):
    points = read_light_curve(content)
    assert (*points.is_limit, *np.isnan(points.flux_err)) == (True, True)
    assert to_magnitude(points.flux) == pytest.approx(20)


def test_negative_flux_is_kept_and_rows_without_an_error_are_counted():
    reading = read_content(
        "mjd,band,flux,flux_err,zp\n55814,ztfg,-5,2,27.5\n55815,ztfg,5,0,27.5\n", object="a"
    )
    (points,) = reading.photometry
    assert (points.instrument, points.flux.tolist()) == ("ZTF", [-5])
    assert reading.notes == ("rows left out for lack of a measurement or an error: 1",)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("mjd,band,mag,mag_err\n55814,B,15,0.1", "--object"),
        ("name,mjd,mag,mag_err\na,55814,15,0.1", "--band"),
        ("name,mjd,band,flux,flux_err\na,55814,B,15,1", "--zero-point"),
        ("name,mjd,band,mag\na,55814,B,15", "no column of errors.*--column"),
        ("name,band,mag,mag_err\na,B,15,0.1", "no column of times.*--column"),
        (f"{HEADINGS}\na,12.3,B,15,0.1", "line 2: the time 12.3.*--time-offset"),
        (
            f"# AB magnitudes\n{HEADINGS}\na,55814,I,15,0.1",
            "band I is usually in vega.*--mag-system",
        ),
        (f"{HEADINGS}\na,,B,15,0.1", "line 2: the time is missing"),
        (f"{HEADINGS}\na,55814,B,-19.3,0.1", "line 2: -19.3 is not an apparent magnitude"),
        (
            HEADINGS.replace("mjd", "jd") + "\na,55814.5,B,15,0.1",
            "JD column is shortened.*--time-offset",
        ),
        (HEADINGS.replace("mjd", "date") + "\na,40796,B,15,0.1", "spreadsheet"),
        (HEADINGS.replace("mjd", "date") + "\na,10/09/2011,B,15,0.1", "line 2.*year first"),
    ],
)
def test_ambiguous_photometry_is_refused(content, message):
    with pytest.raises(BadFile, match=message) as raised:
        read_content(content)
    flag = message.partition("--")[2]
    assert raised.value.option == (flag.replace("-", "_") or None)


@pytest.mark.parametrize("options", [{"object": "a"}, {"z": 0.1}, {"band": "B"}])
def test_a_single_valued_option_is_refused_for_several_supernovae_or_bands(options):
    with pytest.raises(BadFile, match="contains several"):
        read_content(f"{HEADINGS}\na,55814,B,15,0.1\nb,55814,V,15,0.1\n", **options)


def test_ecsv_photometry_takes_times_and_units_from_its_header():
    table = QTable({"time": Time(["2011-09-10T06:00"]), "band": ["g"], "flux": [1] * u.mJy})
    table["flux_err"] = [0.1] * u.mJy
    table.write(text := io.StringIO(), format="ascii.ecsv")
    points = read_light_curve(text.getvalue(), object="2011fe")
    assert (*points.mjd, *points.mag_system) == (55814.25, "ab")
    assert to_magnitude(points.flux) == pytest.approx(16.4)


def test_ztf_forced_photometry_omits_empty_and_cloudy_epochs():
    reading = read_content(ZTF, object="2020abc")
    (points,) = reading.photometry
    assert (points.band.tolist(), points.mjd.tolist()) == (["ztfr", "ztfg"], [58243, 58245])
    np.testing.assert_allclose([points.flux, points.flux_err], [[1005, -12], [100, 10]])
    assert (reading.claims[0].ra, reading.claims[0].dec) == (210.5, -9.75)
    assert sum(note.startswith("rows left out") for note in reading.notes) == 2


def test_a_ztf_alert_of_a_negative_difference_is_a_negative_flux():
    points = read_light_curve(
        f"{HEADINGS},isdiffpos\na,58243,ztfg,20,0.1,t\na,58244,ztfg,20,0.1,f\n"
    )
    assert points.flux == pytest.approx([1000, -1000])


def test_atlas_negative_magnitudes_are_negative_fluxes():
    points = read_light_curve(ATLAS, object="2024abc")
    assert (points.instrument, points.band.tolist()) == ("ATLAS", ["atlaso", "atlasc"])
    assert np.sign(points.flux).tolist() == [1, -1]
    assert to_magnitude(abs(points.flux)) == pytest.approx([17.349, 17.672], abs=0.002)


def test_snoopy_needs_its_offset_and_is_in_the_natural_system():
    with pytest.raises(BadFile, match=r"line 3.*--time-offset"):
        read_content(SNOOPY)
    points = read_light_curve(SNOOPY, time_offset=53000)
    assert points.band.tolist() == ["cspb", "cspb", "cspv3014", "bessellr"]
    assert points.mag_system.tolist() == ["csp", "csp", "csp", ""]
    assert (points.name, points.mjd[1], points.flux[1]) == ("2006ax", 53816.5, 10_000)


def test_snana_text_gives_coded_bands_and_a_claim():
    reading = read_content(SNANA)
    (points,) = reading.photometry
    assert (points.instrument, points.dataset, points.coded_bands) == ("CFA3S", "", True)
    assert (points.band.tolist(), points.flux.tolist()) == (list("aAb"), [16443.7, -20.5, 9471.1])
    position = {"ra": 104.90042, "dec": 59.51711, "mw_ebv": 0.07 * 0.86}
    motion = {"z_helio": 0.0109, "z_cmb": 0.0111, "z_err": 0.0001, "v_pec": -78.3, "v_pec_err": 250}
    assert reading.claims == (Claim("2001C", **position, **motion),)


@pytest.mark.parametrize(
    ("line", "options", "ebv"),
    [
        ("0.1 MW E(B-V) (SF98)", {}, 0.086),
        ("0.1 MW E(B-V) (SF11)", {"ebv_scale": EbvScale.SFD98}, 0.1),
        ("0.1 +- 0.01 # SFD98 * 0.86", {}, 0.1),
        ("0.1 MW E(B-V)", {}, 0.1),
        ("0.1 MW E(B-V)", {"ebv_scale": EbvScale.SFD98}, 0.086),
        ("0.000 (SFD98)", {}, None),
    ],
)
def test_reddening_is_rescaled_according_to_its_label(line, options, ebv):
    (claim,) = read_content(SNANA.replace("0.070 (SFD98)", line), **options).claims
    assert claim.mw_ebv == pytest.approx(ebv)


@pytest.mark.parametrize(
    ("snid", "iauc", "name", "aliases", "dataset"),
    [
        ("2005df_ANU", "2005df", "2005df", ("2005df_ANU",), "2005df_ANU"),
        ("PTF10bjs", "UNKNOWN", "PTF10bjs", (), ""),
        ("2008050", "UNKNOWN", "CFA3S-2008050", (), ""),
    ],
)
def test_iauc_names_the_supernova_and_snid_its_data_set(snid, iauc, name, aliases, dataset):
    reading = read_content(SNANA.replace("SNID: 2001C\nIAUC: 2001C", f"SNID: {snid}\nIAUC: {iauc}"))
    assert (reading.claims[0].name, reading.claims[0].aliases) == (name, aliases)
    assert (reading.photometry[0].name, reading.photometry[0].dataset) == (name, dataset)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (SNANA.partition("OBS: 51957")[0], "line 16: the file stops after 2 of its 3"),
        (SNANA.replace("NULL -20.5", "-20.5"), "line 16: the row should have 5"),
        ("MWEBV_APPLYFLAG: 1\n" + SNANA, "corrected for dust"),
        (SNANA + SNANA, "line 20: a second light curve"),
    ],
)
def test_a_damaged_or_dereddened_snana_file_is_refused(content, message):
    with pytest.raises(BadFile, match=message):
        read_content(content)


def test_republished_points_are_a_separate_data_set():
    compilation = read_light_curve(SNANA.replace("COMBINED(CFA3S)", "DES_LOWZ\nSUBSURVEY: CFA3S"))
    assert (compilation.instrument, compilation.dataset) == ("CFA3S", "DES_LOWZ")
    assert read_light_curve(SNOOPY, time_offset=53000).dataset == "SNooPy"


def test_an_snana_fits_pair_is_read_as_one_and_half_of_it_is_refused():
    (source,) = discover_uploads([("set.tar.gz", make_tar(make_snana_pair()))], ReadOptions())
    reading = read_file(source)
    assert reading.claims == (
        Claim("03D1aw", z_cmb=0.58, z_decimals=2),
        Claim("2005fd", ("SDSS-1253",), z_helio=0.262, z_cmb=0.261, z_decimals=3),
    )
    assert [curve.band.tolist() for curve in reading.photometry] == [["i", "r"], ["g"]]
    assert [curve.flux.tolist() for curve in reading.photometry] == [[13.5, 7.75], [40]]
    for half in make_snana_pair().values():
        with pytest.raises(BadFile, match="half of an SNANA pair"):
            read_content(half)


def test_the_open_supernova_catalog_gives_only_what_was_observed():
    point = {"time": "55814", "band": "B", "magnitude": "15", "e_magnitude": "0.1", "source": "1"}
    data = [["4000", "2"], ["5000", "1"]]
    event = {
        "name": "SN2011fe",
        "sources": [{"alias": "1", "bibcode": "2013A&A...554A..27P"}],
        "alias": [{"value": "SN2011fe"}, {"value": "PTF11kly"}],
        "redshift": [{"value": "0.2", "kind": "photometric"}, {"value": "0.001", "kind": "host"}],
        "claimedtype": [{"value": "Ia"}],
        "photometry": [point, point | {"kcorrected": True}, point | {"upperlimit": True}],
        "spectra": [
            {"time": "55814", "data": data, "deredshifted": True, "dereddened": True},
            {"data": data, "filename": "undated.txt"},
        ],
    }
    reading = read_content(json.dumps({"SN2011fe": event}))
    assert reading.claims == (
        Claim("2011fe", ("PTF11kly",), z_helio=0.001, sn_type="Ia", z_decimals=3),
    )
    ((points,), (spectrum,)) = reading.photometry, reading.spectra
    assert (points.dataset, points.is_limit.tolist()) == ("2013A&A...554A..27P", [False, True])
    assert (spectrum.wave[0], spectrum.flags) == (pytest.approx(4004), {Flag.DEREDDENED})
    assert "undated.txt: it has no time" in reading.notes[-1]
