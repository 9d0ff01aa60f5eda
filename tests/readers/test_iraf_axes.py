"""Expected wavelengths follow the formulas of IRAF's help page specwcs."""

import numpy as np
import pytest
from scipy.interpolate import BSpline

from chandlery_pipelines.errors import BadFile
from tests.readers.files import FLUX, make_primary_hdu, read_spectrum, serialize_fits

PIXELS = np.arange(1.0, FLUX.size + 1)
NORMALIZED = (PIXELS - 13) / 12
NONLINEAR = "1 1 2 4000 100 25 0 4.5 9.5"
CHEBYSHEV = 5500 + 1400 * NORMALIZED + 20 * (2 * NORMALIZED**2 - 1)
LEGENDRE = 5510 + 1400 * NORMALIZED + 20 * (3 * NORMALIZED**2 - 1) / 2
SPLINE_COEFFICIENTS = [500, 700, 880, 1100, 1290]


def read_axis(attribute, line=1, **cards):
    text = f'wtype=multispec spec{line} = "{attribute}"'
    starts = range(0, len(text), 68)
    cards |= {f"WAT2_{start // 68 + 1:03}": text[start : start + 68] for start in starts}
    hdu = make_primary_hdu(FLUX, CTYPE1="MULTISPE", **cards)
    return read_spectrum(serialize_fits(hdu), "a.fits").wave


@pytest.mark.parametrize(
    ("attribute", "expected"),
    [
        ("1 1 0 4000 100 25 0 4.5 9.5", 3900 + 100 * PIXELS),
        ("1 1 1 3.6 1D-2 25 0 4.5 9.5", 10 ** (3.59 + 0.01 * PIXELS)),
        ("1 1 0 4000 100 25 1e-4 4.5 9.5", (3900 + 100 * PIXELS) / 1.0001),
        (f"{NONLINEAR} 1.01 7 1 3 1 25 5500 1400 20", 1.01 * (7 + CHEBYSHEV)),
        (
            f"{NONLINEAR} 0.3 0 1 3 1 25 5500 1400 20 0.7 0 2 3 1 25 5510 1400 20",
            0.3 * CHEBYSHEV + 0.7 * LEGENDRE,
        ),
        (
            f"{NONLINEAR} 1 0 3 2 1 25 {' '.join(map(str, SPLINE_COEFFICIENTS))}",
            6 * BSpline(np.arange(-3, 6), SPLINE_COEFFICIENTS, 3)(NORMALIZED + 1),
        ),
        (
            f"{NONLINEAR} 1 0 4 2 1 25 4000 5000 7000",
            np.interp(PIXELS, (1, 13, 25), (4000, 5000, 7000)),
        ),
        (f"{NONLINEAR} 1 0 5 25 {' '.join(map(str, CHEBYSHEV))}", CHEBYSHEV),
        (f"{NONLINEAR} 1 0 6 2 0 1 4000 25 6400", 3900 + 100 * PIXELS),
    ],
)
def test_each_dispersion_function_gives_its_wavelengths(attribute, expected):
    np.testing.assert_allclose(read_axis(attribute), expected)


def test_a_trimmed_and_binned_image_counts_physical_pixels():
    wave = read_axis("1 1 0 4000 50 80 0 4.5 9.5", line=3, LTV1=-2.25, LTM1_1=0.5, LTV2=-2)
    np.testing.assert_allclose(wave, 4000 + 50 * (2 * PIXELS + 4.5 - 1))


def test_a_space_at_the_end_of_a_card_still_separates_numbers():
    attribute = "1 1 0 " + "4000.".ljust(36, "0") + " 100 25 0 4.5 9.5"
    np.testing.assert_allclose(read_axis(attribute), 3900 + 100 * PIXELS)


def test_a_redshift_in_the_attribute_is_not_removed_twice():
    np.testing.assert_allclose(read_axis("1 1 0 4000 100 25 0.03 4.5 9.5"), 3900 + 100 * PIXELS)


def test_a_truncated_function_is_refused():
    with pytest.raises(BadFile, match="truncated"):
        read_axis(f"{NONLINEAR} 1 0 1 4 1 25 5500 1400")


def test_irafs_default_reference_pixel_is_zero():
    hdu = make_primary_hdu(FLUX, CRVAL1=4000, CD1_1=100, WAT0_001="system=equispec")
    assert read_spectrum(serialize_fits(hdu), "a.fits").wave[0] == 4100
