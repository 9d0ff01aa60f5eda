import pytest
from astropy.coordinates import SkyCoord
from hypothesis import given
from hypothesis import strategies as st

from chandlery_pipelines.catalog.positions import parse_position
from chandlery_pipelines.errors import ChandleryError


@pytest.mark.parametrize(
    "text",
    [
        "210.774 54.2736",
        "210.774, +54.2736",
        "210.774,54.2736",
        "210.774+54.2736",
        "210,774 54,2736",
        "210.774° 54.2736°",
        "RA=210.774 Dec=54.2736",
        "R.A. = 14h03m05.76s, Decl. = +54°16'25\" (J2000)",
        "RA: 14:03:05.76 Dec: +54:16:25",
        "14:03:05.76 54:16:25",
        "14 03 05.76 +54 16 25",
        "14:03:05,76\t+54:16:25",
        "14h 03m 05.76s +54° 16′ 25″",
        "14.0516h 54.2736d",
        "14:03.096 +54:16:25",
        "210d46m26.4s 54d16m25s",
        "J140305.76+541625.0",
    ],
)
def test_each_spelling_gives_the_position_of_2011fe(text):
    assert parse_position(text) == pytest.approx((210.774, 54.2736), abs=1e-4)


@given(
    st.floats(0, 359.9), st.floats(-1, 1) | st.floats(-90, 90), st.sampled_from([":", " ", "hms"])
)
def test_astropys_sexagesimal_text_is_read_back(ra, dec, separator):
    options = {} if separator == "hms" else {"sep": separator}
    text = SkyCoord(ra, dec, unit="deg").to_string("hmsdms", precision=3, **options)
    assert parse_position(text.replace("-", "−")) == pytest.approx((ra, dec), abs=1e-5)


@pytest.mark.parametrize(
    "text", ["2011fe", "2006D", "1999 h", "Ia", "PTF11kly", "2006", "1 2 3", ""]
)
def test_a_name_or_type_is_no_position(text):
    assert parse_position(text) is None


@pytest.mark.parametrize("text", ["400.1 10", "25:00:00 +10:00:00", "14:61:00 +10:00:00", "10 -91"])
def test_a_coordinate_out_of_range_is_an_error(text):
    with pytest.raises(ChandleryError, match=r"RA must be|below 60"):
        parse_position(text)
