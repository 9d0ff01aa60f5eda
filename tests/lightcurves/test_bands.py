import numpy as np
import pytest
import sncosmo
from astropy.io import fits
from hypothesis import given
from hypothesis import strategies as st

from chandlery_pipelines.errors import CannotDerive
from chandlery_pipelines.lightcurves.band_names import (
    add_ab_offsets,
    get_usual_system,
    make_band_key,
)
from chandlery_pipelines.lightcurves.bands import (
    AB_FLUX,
    compute_ab_magnitude,
    compute_ab_offset,
    compute_effective_wavelength,
    load_bessell_band,
)
from chandlery_pipelines.lightcurves.dust import Dust, compute_transmission
from chandlery_pipelines.records import Band, StandardStar

WAVE = np.arange(2900.0, 9400.0, 10.0)
FLAT_F_NU = AB_FLUX / WAVE**2


@given(st.sampled_from("UBVRI"), st.floats(-30, 30))
def test_a_flat_f_nu_has_one_ab_magnitude_in_every_band(letter, mag):
    flux = FLAT_F_NU * 10 ** (-0.4 * mag)
    assert compute_ab_magnitude(WAVE, flux, load_bessell_band(letter)) == pytest.approx(
        mag, abs=1e-4
    )


@pytest.mark.parametrize("letter", "UBVRI")
def test_synthetic_magnitudes_match_sncosmo(letter):
    hsiao, band = sncosmo.get_source("hsiao-subsampled"), load_bessell_band(letter)
    actual = compute_ab_magnitude(WAVE, hsiao.flux(0.0, WAVE), band)
    assert actual == pytest.approx(hsiao.bandmag(band.name, "ab", 0.0), abs=1e-3)
    assert compute_effective_wavelength(band) == pytest.approx(
        sncosmo.get_bandpass(band.name).wave_eff
    )


@pytest.mark.parametrize("letter", "UBVRI")
def test_the_built_in_vega_offsets_are_those_of_the_calspec_spectrum(real_data, letter):
    table = fits.getdata(real_data / "calibration/alpha_lyr_stis_007.fits")
    vega = StandardStar("vega", table["WAVELENGTH"].astype(float), table["FLUX"].astype(float))
    band = load_bessell_band(letter)
    assert compute_ab_offset(band, vega) == pytest.approx(band.ab_offsets["vega"], abs=1e-4)


def test_a_few_bad_pixels_are_interpolated():
    flux = np.where(np.abs(WAVE - 4400) < 20, np.nan, FLAT_F_NU)
    assert compute_ab_magnitude(WAVE, flux, load_bessell_band("B")) == pytest.approx(0, abs=1e-4)


@pytest.mark.parametrize("is_missing", [WAVE < 4000, np.abs(WAVE - 4400) < 150, WAVE > 0])
def test_a_spectrum_that_misses_part_of_a_band_has_no_magnitude(is_missing):
    with pytest.raises(CannotDerive, match="covers only"):
        compute_ab_magnitude(WAVE, np.where(is_missing, np.nan, FLAT_F_NU), load_bessell_band("B"))


def test_the_older_dust_setting_undoes_the_rescaling_of_schlafly_and_finkbeiner():
    # Cardelli et al. (1989) normalise their law to A_V at 1.82 per micron.
    transmission = compute_transmission(np.array([1e4 / 1.82]), 0.086, Dust.SFD98_CCM89)
    assert -2.5 * np.log10(transmission[0]) == pytest.approx(0.31)


def test_the_default_dust_follows_fitzpatrick():
    # Fitzpatrick (1999), table 3: A / E(B-V) at two of the spline's anchors.
    transmission = compute_transmission(np.array([5470.0, 4110.0]), 1.0)
    assert -2.5 * np.log10(transmission) == pytest.approx([3.055, 4.315], abs=0.01)


@pytest.mark.parametrize(
    ("label", "key", "system"),
    [
        ("B", "bessellb", "vega"),
        ("Bessell-U", "bessellux", "vega"),
        ("R", "bessellr", "vega"),
        ("r", "sdssr", "ab"),
        ("g'", "sdssg", "ab"),
        ("ZTF_g", "ztfg", "ab"),
        ("ps1::i", "ps1i", "ab"),
        ("atlas-o", "atlaso", "ab"),
        ("cspv3014", "cspv3014", "csp"),
        ("uvot::b", "uvotb", None),
        ("Lick_R", "Lick_R", None),
    ],
)
def test_common_spellings_map_to_one_band_key_and_system(label, key, system):
    assert (make_band_key(label), get_usual_system(label)) == (key, system)


@pytest.mark.parametrize(("name", "expected"), [("cspb", -0.13), ("cspg", -0.02), ("cspi", 0)])
def test_the_csp_system_has_default_offsets_like_those_of_krisciunas_2017(name, expected):
    band = Band(name, load_bessell_band("B").wave, load_bessell_band("B").throughput, "csp", {})
    offsets = add_ab_offsets(band, ["csp"], {}.get).ab_offsets
    assert offsets["csp"] == pytest.approx(expected, abs=0.02)


def test_the_csp_system_gives_its_star_a_magnitude_in_each_band():
    band = Band("cspg", load_bessell_band("B").wave, load_bessell_band("B").throughput, "csp", {})
    stars = {"bd17": StandardStar("bd17", WAVE, FLAT_F_NU * 1e-4)}
    offsets = add_ab_offsets(band, ["csp", "bd17", "vega"], stars.get).ab_offsets
    assert offsets == pytest.approx({"ab": 0, "bd17": 10, "csp": 10 - 9.644}, abs=1e-4)
