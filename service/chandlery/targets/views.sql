-- requires: db/views.sql lightcurves/views.sql samples/views.sql spectra/views.sql supernovae/views.sql

-- The Sun's position is the Astronomical Almanac's low-precision one, precessed to J2000.
CREATE FUNCTION survey.compute_sun_separation(ra float8, "dec" float8, mjd float8) RETURNS float8
LANGUAGE sql IMMUTABLE AS $$
    SELECT acosd(least(1, greatest(-1,
               cosd("dec") * cosd(ra) * cosd(longitude)
               + (cosd("dec") * sind(ra) * cosd(23.439) + sind("dec") * sind(23.439)) * sind(longitude))))
    FROM (SELECT 357.528 + 0.9856003 * (mjd - 51544.5)) AS orbit (anomaly),
         LATERAL (
             SELECT 280.460 + 0.9856091 * (mjd - 51544.5)
                    + 1.915 * sind(anomaly) + 0.020 * sind(2 * anomaly)
         ) AS sun (longitude)
    WHERE ra IS NOT NULL AND "dec" IS NOT NULL
$$;
COMMENT ON FUNCTION survey.compute_sun_separation IS
    'Degrees between the Sun at mjd and an ICRS position, to 0.03°.';

CREATE TYPE survey.wanted AS (
    supernova_id bigint, name text, ra float8, "dec" float8, z_helio float8,
    phase float8, phase_err float8, provisional boolean, expected_v float8,
    opens_in float8, days_left float8, reason text,
    t0 float8, t0_err float8, quality text, sun_separation float8, observable boolean,
    needed boolean, cut text
);

CREATE FUNCTION survey.targets(
    cuts survey.cuts, mjd float8 DEFAULT NULL, ahead float8 DEFAULT NULL, everyone boolean DEFAULT false
) RETURNS SETOF survey.wanted LANGUAGE sql STABLE AS $$
    WITH clock (time_mjd) AS (SELECT coalesce(mjd, 40587 + extract(epoch FROM now()) / 86400)),
    -- A cheap superset of the live supernovae, which spares the joins below most of a large survey.
    recent AS (
        SELECT supernova_id FROM survey.forecast
        WHERE t0 + (cuts.age + cuts."window") * (1 + z_phase) + coalesce(2 * t0_err, 0) + 1
              > (TABLE clock)
        UNION
        SELECT supernova_id FROM survey.supernova WHERE last_detection >= (TABLE clock) - 21
    ), live AS MATERIALIZED (
        SELECT supernova_id, name, ra, "dec", z_helio, phase, phase_err, provisional, expected_v,
               opens_in, days_left, reason, t0, t0_err, quality,
               survey.compute_sun_separation(ra, "dec", time_mjd) AS sun_separation
        FROM clock,
             survey.forecast
             JOIN survey.supernova USING (supernova_id, name)
             JOIN survey.forecast_at(mjd) USING (supernova_id),
             LATERAL (
                 SELECT (cuts.age - cuts."window" - phase) * (1 + z_phase),
                        (cuts.age + cuts."window" - phase) * (1 + z_phase),
                        CASE WHEN quality = 'provisional' THEN 2 * t0_err ELSE 0 END
             ) AS timing (opens_in, days_left, margin)
        WHERE supernova_id = ANY(ARRAY(TABLE recent)) AND CASE
            WHEN opens_in - margin <= coalesce(ahead, 3) AND days_left + margin > 0 THEN true
            -- 20 days is the rise time of a Type Ia.
            WHEN last_detection IS NULL OR time_mjd > last_detection + 20 THEN false
            WHEN quality IN ('none', 'poor') OR z_fitted AND ahead IS NULL AND days_left > 0
                THEN time_mjd >= first_mjd - 1
        END
    )
    SELECT supernova_id, name, ra, "dec", z_helio, phase, phase_err, provisional, expected_v,
           CASE WHEN opens_in < 0 THEN 0 ELSE opens_in END, days_left,
           CASE WHEN cut_order = 4 THEN coalesce(live.reason, failed.reason) ELSE failed.reason END,
           t0, t0_err, quality, sun_separation, sun_separation >= 40, needed, cut
    FROM live,
         LATERAL (
             -- OFFSET 0 prevents flattening, so only live supernovae are screened.
             SELECT cut_order, cut, reason,
                    -- The cut of order 4 is the lack of a SALT fit; from 10 on they are of spectra.
                    cuts.spectra AND coalesce(cut_order = 4 OR cut_order >= 10, false) AS needed
             FROM survey.screen(cuts, unfinished => true) AS screened
             WHERE screened.supernova_id = live.supernova_id
             OFFSET 0
         ) AS failed
    WHERE needed OR everyone
$$;
COMMENT ON FUNCTION survey.targets IS
    'Supernovae that lack a spectrum, and whose age window may be open at mjd (by default now) or '
    'within ahead days (by default 3), with recent ones of unknown age. everyone => true adds those '
    'that fail another cut or have a usable spectrum.';

CREATE VIEW survey.target AS
SELECT sample, candidate.*
FROM survey.saved_sample, survey.targets(survey.cuts_from(cuts)) AS candidate;
CALL store.describe('survey.target',
    'Supernovae that a saved sample lacks a spectrum of, now or within three days.',
    'sample', 'The saved sample.',
    'supernova_id', 'The supernova.',
    'name', 'Its name.',
    'ra', 'Right ascension, ICRS. [deg]',
    'dec', 'Declination, ICRS. [deg]',
    'z_helio', 'Heliocentric redshift; NULL if none is known.',
    'phase', 'Its rest-frame age now; NULL if there is no fit. [d]',
    'phase_err', 'Standard error of that age. [d]',
    'provisional', 'The fit is provisional, as in survey.forecast, so the age may move.',
    'expected_v', 'Observed Bessell V (Vega) that the fit predicts for now. [mag]',
    'opens_in', 'Observer-frame days until the age window opens; 0 if it is open. [d]',
    'days_left', 'Observer-frame days until it closes; negative if it has probably closed. [d]',
    'reason', 'Why no existing spectrum is usable, or why there is no SALT fit.',
    't0', 'Predicted MJD of maximum. [d]',
    't0_err', 'Its standard error. [d]',
    'quality', 'Of t0: good, provisional, poor or none.',
    'sun_separation', 'Angle from the Sun. [deg]',
    'observable', 'It is at least 40° from the Sun; NULL if it has no position.',
    'needed', 'It fails no cut, except for the lack of a SALT fit or of a usable spectrum.',
    'cut', 'The first cut that it fails.');
