"""ADQL's geometry, compared with Astropy's."""

import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from hypothesis import example, given, settings
from hypothesis import strategies as st
from pyvo.dal import DALQueryError

from chandlery.access.console import run_query
from chandlery.tap.adql.translation import translate_query

RA, DEC = st.floats(0, 360), st.floats(-90, 90)


@pytest.fixture(scope="module")
def sky(backend):
    table = run_query(backend, "SELECT name, ra, dec FROM supernova WHERE ra IS NOT NULL")
    return np.array(table["name"]), SkyCoord(table["ra"], table["dec"], unit="deg")


@pytest.fixture(scope="module")
def select_names(query_tap):
    return lambda condition: {
        name for (name,) in query_tap(f"SELECT name FROM supernova WHERE {condition}")
    }


@settings(max_examples=10)
@given(RA, DEC, st.sampled_from([0.1, 3.3, 20.7, 131.3]))
@example(0, 0, 5)
@example(359.9, 10, 5)
@example(200, 90, 5)
@example(10, -88, 5)
def test_a_cone_has_the_supernovae_that_astropy_finds(sky, select_names, ra, dec, radius):
    names, positions = sky
    expected = set(names[positions.separation(SkyCoord(ra, dec, unit="deg")).deg <= radius])
    circle = f"CIRCLE('ICRS', {ra}, {dec}, {radius})"
    assert select_names(f"1 = CONTAINS(POINT('ICRS', ra, dec), {circle})") == expected


@pytest.mark.parametrize(
    "condition",
    [
        "CONTAINS(POINT(ra, dec), CIRCLE(POINT(0, 1), 4)) = 1",
        "CONTAINS(POINT('', 0, 1), CIRCLE('', ra, dec, 4)) = 1",
        "1 = INTERSECTS(CIRCLE(0, 1, 4), POINT(ra, dec))",
        "1 = INTERSECTS(CIRCLE(ra, dec, 1), CIRCLE(0, 1, 3))",
        "1 = CONTAINS(CIRCLE(ra, dec, 1), CIRCLE(0, 1, 5))",
        "DISTANCE(POINT(ra, dec), POINT(0, 1)) < 4",
        "4 >= DISTANCE(0, 1, ra, dec)",
    ],
)
def test_each_spelling_of_a_cone_uses_the_index_and_equals_sql(backend, select_names, condition):
    statement = translate_query(f"SELECT name FROM supernova WHERE {condition}", str).statement
    plan = "\n".join(run_query(backend, f"EXPLAIN {statement}")["QUERY PLAN"])
    assert "ix_supernova_dec" in plan
    assert "Seq Scan" not in plan
    expected = set(run_query(backend, "SELECT name FROM cone(0, 1, 4 * 3600)")["name"])
    assert select_names(condition) == expected != set()


def test_a_missing_position_is_neither_inside_nor_outside(sky, select_names):
    for shape in ("CIRCLE(0, 0, 9)", "BOX(0, 0, 9, 9)", "POLYGON(0, 0, 9, 0, 0, 9)"):
        contains = f"CONTAINS(POINT(ra, dec), {shape})"
        assert select_names(f"{contains} = 0 OR {contains} = 1") == set(sky[0])


def test_only_an_inclusive_bound_selects_the_center_at_radius_zero(select_names):
    assert select_names("DISTANCE(ra, dec, 77, 90) <= 0") == {"north"}
    assert select_names("DISTANCE(ra, dec, 77, 90) < 0") == set()


@pytest.mark.parametrize("center", [(355, 40), (200, -89)])
def test_boxes_and_polygons_have_great_circles_as_sides(sky, select_names, center):
    names, positions = sky
    frame = SkyCoord(*center, unit="deg").skyoffset_frame()
    # In the gnomonic projection, great circles are straight lines.
    up, east, north = positions.transform_to(frame).cartesian.xyz.value
    x, y = east / up, north / up
    in_box = (up > 0) & (abs(x) < np.tan(np.radians(20))) & (abs(y) < np.tan(np.radians(10)))
    box = "BOX('ICRS', {}, {}, 40, 20)".format(*center)
    assert select_names(f"CONTAINS(POINT(ra, dec), {box}) = 1") == set(names[in_box])

    # A square without one quadrant, which is concave.
    corners = np.array([(-3, -3), (3, -3), (3, 0.5), (0.5, 0.5), (0.5, 3), (-3, 3)]) / 10
    lon = np.arctan(corners[:, 0])
    vertices = SkyCoord(lon, np.arctan(corners[:, 1] * np.cos(lon)), unit="rad", frame=frame).icrs
    in_polygon = (up > 0) & (abs(x) < 0.3) & (abs(y) < 0.3) & ~((x > 0.05) & (y > 0.05))
    for ring in (vertices, vertices[::-1]):
        polygon = ", ".join(f"{vertex.ra.deg}, {vertex.dec.deg}" for vertex in ring)
        condition = f"CONTAINS(POINT(ra, dec), POLYGON({polygon})) = 1"
        assert select_names(condition) == set(names[in_polygon])


def test_distances_are_in_degrees_and_points_are_dali_arrays(service):
    result = service.run_sync("""
        SELECT DISTANCE(ra, dec, 5, 60) AS angle, POINT(ra, dec) AS p, COORD2(POINT(ra, dec)) AS d
        FROM supernova WHERE name = 'north'
    """)
    assert (result[0]["angle"], result[0]["d"]) == pytest.approx((30, 90))
    assert (list(result[0]["p"]), result.getdesc("p").xtype) == ([0, 90], "point")


def test_a_hemisphere_and_a_cubes_face_have_their_share_of_the_sky(query_tap):
    (row,) = query_tap("""
        SELECT TOP 1 AREA(CIRCLE(1, 2, 90)), AREA(BOX(1, 2, 90, 90)),
               COORD2(CENTROID(CIRCLE(1, 2, 3)))
        FROM bin
    """)
    assert row == pytest.approx((41252.96125 / 2, 41252.96125 / 6, 2))


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ("CIRCLE('GALACTIC', 1, 2, 3)", "must be 'ICRS'"),
        ("CIRCLE(12, 187, 1)", "from -90 to 90"),
        ("CIRCLE(1, 2)", "takes 3 numbers"),
        ("POLYGON(1, 2, 3, 4, 5, 6, 7)", "3 or more pairs"),
        ("POLYGON(0, 1, 10, 1, 20, 1, 190, 1)", "within 90 degrees"),
        ("ra", "take a POINT"),
    ],
)
def test_a_shape_that_could_be_misread_is_refused(select_names, shape, message):
    with pytest.raises(DALQueryError, match=message):
        select_names(f"CONTAINS(POINT(ra, dec), {shape}) = 1")
