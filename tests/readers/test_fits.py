import numpy as np
import pytest
from astropy.io import fits

from chandlery_pipelines.errors import BadFile
from chandlery_pipelines.options import Flag, Uncertainty
from tests.readers.files import (
    ERROR,
    FLUX,
    WAVE,
    make_image_hdu,
    make_primary_hdu,
    make_table_hdu,
    read_content,
    read_spectrum,
    serialize_fits,
    to_air,
)

PIXELS = np.arange(25)


@pytest.mark.parametrize(
    ("cards", "wave"),
    [
        ({}, WAVE),
        ({"crpix1": -3, "crval1": 3500.0}, WAVE),
        ({"cd1_1": 125.0, "cdelt1": 1.0, "cunit1": "deg"}, WAVE),
        ({"crval1": 400.0, "cdelt1": 12.5, "cunit1": "nm"}, WAVE),
        ({"crval1": 3.6, "cdelt1": 0.01, "dc__flag": 1}, 10 ** (3.6 + 0.01 * PIXELS)),
        # Greisen et al. (2006), eq. 5
        (
            {"ctype1": "AWAV-LOG", "crpix1": 1, "cunit1": "Angstrom"},
            4000 * np.exp(125 * PIXELS / 4000),
        ),
        ({"ctype1": "WAVE"}, to_air(WAVE)),
        ({"ctype1": "WAVE", "vacuum": False}, WAVE),
        ({"ctype1": "WAVELENGTH"}, WAVE),
        ({"vacuum": True}, to_air(WAVE)),
        ({"airorvac": "vac"}, to_air(WAVE)),
    ],
)
def test_an_images_axis_follows_its_header(cards, wave):
    spectrum = read_spectrum(serialize_fits(make_image_hdu(**cards)))
    np.testing.assert_allclose([spectrum.wave, spectrum.flux], [wave, FLUX])


def test_irafs_sigma_band_is_the_error():
    bands = np.array([FLUX, 2 * FLUX, 3 * FLUX, ERROR])[:, None]
    hdu = make_image_hdu(
        bands, bandid4="sigma - background fit", object="SN2017cbv", mjd__obs=57839.75
    )
    spectrum = read_spectrum(serialize_fits(hdu))
    assert (spectrum.name, spectrum.mjd) == ("2017cbv", 57839.75)
    np.testing.assert_allclose([spectrum.flux, spectrum.flux_err], [FLUX, ERROR])


def test_the_orders_of_a_multispec_file_have_their_own_axes():
    solutions = 'wtype=multispec spec1 = "1 1 0 4000. 10. 25 0. 1. 2."'
    solutions += ' spec2 = "2 2 1 3.8 0.001 25 0. 3. 4."'
    hdu = make_primary_hdu(
        np.array([[FLUX, 2 * FLUX]] * 2),
        **dict.fromkeys(("ctype1", "ctype2"), "MULTISPE"),
        ctype3="LINEAR",
        wcsdim=3,
        wat1_001="wtype=multispec label=Wavelength units=angstroms",
        wat2_001=solutions[:68],
        wat2_002=solutions[68:],
    )
    blue, red = read_content(serialize_fits(hdu)).spectra
    np.testing.assert_allclose(
        [blue.wave, red.wave], [4000 + 10 * PIXELS, 10 ** (3.8 + PIXELS / 1000)]
    )
    np.testing.assert_allclose(red.flux, 2 * FLUX)


def test_trace_option_selects_among_the_objects_on_a_slit():
    content = serialize_fits(make_image_hdu(np.array([FLUX, 2 * FLUX])))
    with pytest.raises(BadFile, match="--trace 1 to 2") as raised:
        read_content(content)
    assert raised.value.option == "trace"
    np.testing.assert_allclose(read_spectrum(content, trace=2).flux, 2 * FLUX)


def test_snifs_has_a_variance_and_is_already_dereddened():
    spectrum = read_spectrum(
        serialize_fits(
            make_image_hdu(mwebv=0.01, mwrv=3.1), fits.ImageHDU(ERROR**2, name="VARIANCE")
        )
    )
    assert spectrum.flags == {Flag.DEREDDENED}
    np.testing.assert_allclose(spectrum.flux_err, ERROR)


def test_an_unlabelled_second_image_is_used_only_with_the_uncertainty_option():
    content = serialize_fits(make_image_hdu(), fits.ImageHDU(ERROR**-2))
    assert read_spectrum(content).flux_err is None
    np.testing.assert_allclose(read_spectrum(content, uncertainty=Uncertainty.IVAR).flux_err, ERROR)


@pytest.mark.parametrize(("ucd", "wave"), [("em.wl;obs.atmos", WAVE), ("em.wl", to_air(WAVE))])
def test_an_eso_table_holds_its_arrays_in_one_row_and_names_their_medium(ucd, wave):
    arrays = {"WAVE": [WAVE / 10], "FLUX": [FLUX], "ERR": [ERROR], "QUAL": [1.0 * (PIXELS == 3)]}
    units = {"WAVE": "nm", "FLUX": "erg cm**(-2) s**(-1) angstrom**(-1)"}
    table = make_table_hdu("SPECTRUM", arrays, units)
    table.header["TUCD1"] = ucd
    spectrum = read_spectrum(serialize_fits(table))
    expected = [wave, np.where(PIXELS == 3, np.nan, FLUX), ERROR]
    np.testing.assert_allclose([spectrum.wave, spectrum.flux, spectrum.flux_err], expected)


def test_sdss_is_in_vacuum_dated_by_its_mean_time_and_not_named_by_its_plate():
    header = make_primary_hdu(
        telescop="SDSS 2.5-M", name="1325-52761-01", mjd=52762, tai=52761.25 * 86400
    )
    header.header["BUNIT"] = "1E-17 erg/cm^2/s/Ang"
    ivar = np.where(PIXELS == 0, 0, 1 / 9)
    coadd = make_table_hdu("COADD", {"flux": FLUX * 1e17, "loglam": np.log10(WAVE), "ivar": ivar})
    spectrum = read_spectrum(serialize_fits(header, coadd))
    assert (spectrum.name, spectrum.mjd, np.isnan(spectrum.flux[0])) == (None, 52761.25, True)
    np.testing.assert_allclose([spectrum.flux[1:], spectrum.flux_err[1:]], [FLUX[1:], ERROR[1:]])
    np.testing.assert_allclose(spectrum.wave, to_air(WAVE))


def make_pypeit_file(**columns):
    table = make_table_hdu("SPAT0176-SLIT0175-DET01", {"OPT_WAVE": WAVE * (PIXELS > 0), **columns})
    return serialize_fits(
        make_primary_hdu(pypeline="MultiSlit", pyp_spec="kast", target="SN2011fe"), table
    )


def test_pypeit_is_in_vacuum_and_its_fluxes_are_scaled_and_masked():
    spectrum = read_spectrum(
        make_pypeit_file(OPT_FLAM=FLUX * 1e17, OPT_FLAM_SIG=ERROR * 1e17, OPT_MASK=PIXELS != 1)
    )
    assert (spectrum.name, spectrum.instrument) == ("2011fe", "kast")
    expected = [to_air(WAVE[1:]), [np.nan, *FLUX[2:]], ERROR[1:]]
    np.testing.assert_allclose([spectrum.wave, spectrum.flux, spectrum.flux_err], expected)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (make_pypeit_file(OPT_COUNTS=FLUX * 1e17), "counts, not calibrated"),
        (serialize_fits(make_image_hdu(FLUX * 1e18, bunit="")), "may be counts"),
        (serialize_fits(make_image_hdu(contnorm=True)), "continuum was divided out"),
        (serialize_fits(make_image_hdu(np.ones((300, 25)))), "extract the supernova"),
        (
            serialize_fits(make_image_hdu(np.ones((9, 9)), ctype1="RA---TAN")),
            "no image with a wavelength axis",
        ),
        (serialize_fits(make_image_hdu())[:3000], "cut short"),
        (serialize_fits(make_image_hdu(), fits.ImageHDU(ERROR, name="ERR"))[:6000], "cut short"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_without_a_calibrated_spectrum_is_refused(content, message):
    with pytest.raises(BadFile, match=message):
        read_content(content)
