import numpy as np
import pytest

from chandlery_pipelines.options import ForcedStep
from tests.readers.files import read_content, read_light_curve

DAYS = np.arange(-120.0, 60, 2)
TRUE_FLUX = 20_000 * np.exp(-((DAYS / 10) ** 2))
ATLAS_DEFAULTS = {"uJy": 400, "duJy": 20, "F": "o", "err": 0, "x": 5000, "y": 5000, "maj": 2.5}
ATLAS_DEFAULTS |= {"min": 2.3, "apfit": -0.4, "mag5sig": 19, "Sky": 20}
ZTF_DEFAULTS = {"field": 500, "ccdid": 1, "qid": 1, "filter": "ZTF_g", "infobitssci": 0}
ZTF_DEFAULTS |= {"sciinpseeing": 2, "scisigpix": 10, "zpdiff": 27.5, "forcediffimflux": 400}
ZTF_DEFAULTS |= {"forcediffimfluxunc": 50}


def format_rows(defaults, rows):
    rows = [defaults | row for row in rows]
    return "".join(" ".join(map(str, cells)) + "\n" for cells in (rows[0], *map(dict.values, rows)))


def format_ztf(offsets, key="field", days=DAYS):
    """Alternate between two reference images, whose baselines are ``offsets``."""
    flux = np.interp(days, DAYS, TRUE_FLUX) + np.random.default_rng(0).normal(0, 50, days.size)
    rows = [
        {"jd": 2459000.7 + day, key: 1 + i % 2, "forcediffimflux": flux[i] + offsets[i % 2]}
        for i, day in enumerate(days)
    ]
    return format_rows(ZTF_DEFAULTS, rows), flux


@pytest.mark.parametrize(
    ("defaults", "time", "bad_values"),
    [
        (
            ATLAS_DEFAULTS,
            {"MJD": 60000.5},
            {"err": 2, "duJy": 2e4, "x": 50, "y": 10500, "maj": 6, "min": 1, "apfit": 0}
            | {"mag5sig": 9, "Sky": 16},
        ),
        (
            ZTF_DEFAULTS,
            {"jd": 2460000.5},
            {"infobitssci": 2**25, "scisigpix": 26, "sciinpseeing": 4.1},
        ),
    ],
)
def test_each_recommended_cut_omits_its_rows(defaults, time, bad_values):
    content = format_rows(time | defaults, [{}, *({k: v} for k, v in bad_values.items())])
    reading = read_content(content, object="2023a")
    assert reading.photometry[0].mjd.size == 1
    assert all(any(f"cut on {key}: 1" in note for note in reading.notes) for key in bad_values)
    uncut = read_light_curve(content, object="2023a", skip=[ForcedStep.CUTS])
    assert uncut.mjd.size == 1 + len(bad_values)


def test_atlas_h_alpha_is_not_the_infrared_h_band():
    content = format_rows({"MJD": 60000.5} | ATLAS_DEFAULTS, [{"F": "C"}, {"F": "H"}, {"F": "g"}])
    assert read_light_curve(content, object="2023a").band.tolist() == ["atlasc", "atlasg"]


@pytest.mark.parametrize("key", ["field", "ccdid", "qid"])
def test_each_reference_image_has_its_own_baseline(key):
    content, expected = format_ztf((-800, 300), key)
    np.testing.assert_allclose(read_light_curve(content, object="2020a").flux, expected, atol=30)
    delivered = read_light_curve(content, object="2020a", skip=[ForcedStep.BASELINE])
    assert (delivered.flux - expected)[:2] == pytest.approx([-800, 300])


def test_a_baseline_consistent_with_zero_changes_nothing():
    content, expected = format_ztf((0, 0))
    np.testing.assert_allclose(read_light_curve(content, object="2020a").flux, expected)


def test_the_supernovas_own_light_is_never_taken_as_a_baseline():
    content, expected = format_ztf((0, 0), days=DAYS[DAYS > -15])
    reading = read_content(content, object="2020a")
    np.testing.assert_allclose(reading.photometry[0].flux, expected)
    assert any("baseline taken as zero" in note for note in reading.notes)


def test_atlas_templates_have_separate_baselines():
    rows = [
        {"MJD": 58960.5 + day, "uJy": round(flux) + (70 if day < -78 else -90)}
        for day, flux in zip(DAYS, TRUE_FLUX, strict=True)
    ]
    points = read_light_curve(format_rows({"MJD": 0} | ATLAS_DEFAULTS, rows), object="2020a")
    np.testing.assert_allclose(points.flux * 10 ** (0.4 * (23.9 - 27.5)), TRUE_FLUX, atol=1)
