-- requires: supernovae/views.sql

-- The planner inlines this, so an index on either declination serves it. A band of declination has
-- no special case at the poles or at RA 0. Its margin covers rounding.
CREATE FUNCTION survey.is_in_circle(
    ra float8, "dec" float8, center_ra float8, center_dec float8, radius float8,
    inclusive boolean DEFAULT true
) RETURNS boolean LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN "dec" BETWEEN center_dec - radius - 1e-9 AND center_dec + radius + 1e-9
   AND center_dec BETWEEN "dec" - radius - 1e-9 AND "dec" + radius + 1e-9
   AND CASE WHEN inclusive THEN survey.separation(ra, "dec", center_ra, center_dec) / 3600 <= radius
            ELSE survey.separation(ra, "dec", center_ra, center_dec) / 3600 < radius END;
COMMENT ON FUNCTION survey.is_in_circle IS 'Whether a position is in a circle, all in degrees.';

CREATE FUNCTION survey.local_direction(
    ra float8, "dec" float8, origin_ra float8, origin_dec float8,
    OUT east float8, OUT north float8, OUT up float8
) RETURNS SETOF record LANGUAGE sql IMMUTABLE PARALLEL SAFE ROWS 1 AS $$
    SELECT cosd("dec") * sind(ra - origin_ra),
           sind("dec") * cosd(origin_dec) - cosd("dec") * sind(origin_dec) * cosd(ra - origin_ra),
           sind("dec") * sind(origin_dec) + cosd("dec") * cosd(origin_dec) * cosd(ra - origin_ra)
$$;
COMMENT ON FUNCTION survey.local_direction IS
    'The unit vector of a position, in the frame whose zenith is the origin. Angles are in degrees.';

CREATE FUNCTION survey.is_in_box(
    ra float8, "dec" float8, center_ra float8, center_dec float8, width float8, height float8
) RETURNS boolean LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE AS $$
    SELECT abs(atan2d(east, up)) <= width / 2 AND abs(atan2d(north, up)) <= height / 2
    FROM survey.local_direction(ra, "dec", center_ra, center_dec)
$$;
COMMENT ON FUNCTION survey.is_in_box IS
    'Whether a position is in an ADQL box, whose sides are great circles, all in degrees.';

-- The vertices' bearings make a full turn around a position inside, and around its antipode. The
-- mean vertex tells those two apart, if the polygon is within 90 degrees of it.
CREATE FUNCTION survey.is_in_polygon(ra float8, "dec" float8, vertices float8[])
RETURNS boolean LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
DECLARE
    is_inside boolean;
    fits_hemisphere boolean;
BEGIN
    SELECT abs(sum(turn - 360 * round(turn / 360))) > 180 AND sum(up) > 0, bool_and(alignment > 0)
    INTO is_inside, fits_hemisphere
    FROM (
        SELECT up, east * sum(east) OVER () + north * sum(north) OVER () + up * sum(up) OVER (),
               bearing - coalesce(lead(bearing) OVER ring, first_value(bearing) OVER ring)
        FROM generate_series(1, cardinality(vertices), 2) AS i,
             survey.local_direction(vertices[i], vertices[i + 1], ra, "dec"),
             atan2d(east, north) AS bearing
        WINDOW ring AS (ORDER BY i)
    ) AS vertex (up, alignment, turn);
    IF NOT fits_hemisphere THEN
        RAISE invalid_parameter_value
        USING MESSAGE = 'the vertices of a polygon must be within 90 degrees of their mean';
    END IF;
    RETURN is_inside;
END $$;
COMMENT ON FUNCTION survey.is_in_polygon IS
    'Whether a position is on the smaller side of a polygon {ra1, dec1, ra2, ...}, in degrees.';

-- An overload, so that the remainder of two integers stays an integer.
CREATE FUNCTION survey.mod(dividend float8, divisor float8) RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CAST(CAST(dividend AS text) AS numeric) % CAST(CAST(divisor AS text) AS numeric);
COMMENT ON FUNCTION survey.mod IS 'The remainder of a division, with the sign of the dividend.';
