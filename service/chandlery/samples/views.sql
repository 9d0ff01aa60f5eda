-- requires: db/views.sql lightcurves/views.sql spectra/views.sql supernovae/problems.sql supernovae/views.sql work/views.sql
-- requires: spectra/vetting/views.sql
-- constants: chandlery.samples.sql_constants:SQL_CONSTANTS

CREATE VIEW survey.saved_sample AS SELECT sample, cuts, saved_by FROM store.saved_sample;
CALL store.describe('survey.saved_sample', 'Sets of cuts that were saved under a name.',
    'sample', 'The name.',
    'cuts', 'Its cuts, with complete lists of exclusions, for survey.cuts_from.',
    'saved_by', 'The user who saved it on the web site.');

-- The only implementation of the cuts: the command line, Python and the web site call survey.screen.
-- These functions are plain SQL so that the planner can inline them, and push a name down into them.

CREATE TYPE survey.cuts AS (
    age float8, "window" float8, z_min float8, z_max float8, max_color float8, max_delta_bv float8,
    max_chi2 float8, min_snr float8, wave_min float8, wave_max float8,
    exclude_types text[], exclude_flags text[], exclude text[], spectra boolean,
    "only" text[], "where" text, where_ids bigint[]
);

-- IMMUTABLE, so that the planner reads the JSON once and not for each row and cut.
CREATE FUNCTION survey.cuts_from(saved jsonb) RETURNS survey.cuts
LANGUAGE sql IMMUTABLE RETURN jsonb_populate_record(NULL::survey.cuts, saved);
COMMENT ON FUNCTION survey.cuts_from IS 'The cuts of a saved sample or a run, for survey.screen.';

-- Not SECURITY DEFINER: the condition gets the caller's privileges, which must be a reader's.
CREATE FUNCTION survey.match_condition(condition text) RETURNS SETOF bigint
LANGUAGE plpgsql STABLE STRICT SET search_path = survey, public AS $$
BEGIN
    IF has_schema_privilege(session_user, 'store', 'USAGE') OR has_schema_privilege('store', 'USAGE')
    THEN
        RAISE insufficient_privilege USING MESSAGE =
            'A sample has a where condition, which runs only under a read-only login: '
            'use `chandlery sql`.';
    END IF;
    RETURN QUERY EXECUTE format($query$
        SELECT supernova_id FROM (
            SELECT * FROM survey.supernova LEFT JOIN (
                SELECT supernova_id, instrument, dataset, t0, t0_err, mb, mb_err, x1, x1_err, c,
                       c_err, chi2, ndof, reduced_chi2, n_outliers, bands
                FROM survey.salt_fit WHERE preferred) AS fit USING (supernova_id)
        ) AS sample WHERE (%s
        )$query$, condition);
END $$;
COMMENT ON FUNCTION survey.match_condition IS
    'The IDs of the supernovae for which an SQL condition is true. Only for read-only logins.';

-- PL/pgSQL prevents inlining, so that survey.problem is not planned with each use of survey.screen.
CREATE FUNCTION survey.explain_missing_fits(only_id bigint DEFAULT NULL)
RETURNS TABLE (supernova_id bigint, cause text, explanation text)
LANGUAGE plpgsql STABLE SET plan_cache_mode = force_custom_plan AS $$
#variable_conflict use_column
BEGIN
    RETURN QUERY
    SELECT supernova_id, cause,
           CASE WHEN cause = 'no photometry' THEN concat_ws(' ', 'It has no photometry.', refusals)
                ELSE coalesce(failures, 'It has no SALT fit yet.') END
    FROM survey.supernova
    LEFT JOIN (
        SELECT supernova_id,
               string_agg(DISTINCT reason, ' ') FILTER (WHERE stage = 'salt') AS failures,
               string_agg(DISTINCT format('%s: %s', subject, reason), ' ')
                   FILTER (WHERE stage = 'ingest') AS refusals
        FROM survey.problem WHERE stage IN ('salt', 'ingest') GROUP BY supernova_id
    ) AS problems USING (supernova_id),
    LATERAL (
        SELECT CASE
            -- A light curve without a fit has a problem or a pending task, which is faster to test.
            WHEN failures IS NULL AND supernova_id NOT IN (
                     SELECT supernova_id FROM survey.work WHERE supernova_id IS NOT NULL)
                THEN 'no photometry'
            WHEN failures IS NULL
                 AND NOT EXISTS (SELECT FROM survey.photometry AS point
                                 WHERE point.supernova_id = supernova.supernova_id OFFSET 0)
                THEN 'no photometry'
            WHEN z_helio IS NULL THEN 'no redshift'
            WHEN mw_ebv IS NULL THEN 'no E(B-V)'
            WHEN NOT EXISTS (SELECT FROM survey.salt_model) THEN 'no SALT model'
            WHEN (SELECT bool_and(lacks_calibration) FROM survey.light_curve AS curve
                  WHERE curve.supernova_id = supernova.supernova_id) THEN 'no calibration'
            ELSE 'no fit' END
        OFFSET 0
    ) AS diagnosis (cause)
    WHERE (only_id IS NULL OR supernova_id = only_id)
      AND supernova_id NOT IN (
          SELECT supernova_id FROM survey.salt_fit WHERE only_id IS NULL OR supernova_id = only_id);
END $$;
COMMENT ON FUNCTION survey.explain_missing_fits IS
    'Each supernova without a SALT fit, with the first input that it lacks, or why the fit failed.';

CREATE FUNCTION survey.explain_missing_spectrum(id bigint, age float8) RETURNS text
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN coalesce(
        (SELECT CASE WHEN phase IS NOT NULL
                         THEN format('The nearest is at %s d.', round(phase::numeric, 1))
                     WHEN mjd IS NULL THEN 'Its spectra have no date.'
                     ELSE 'Its spectra have no phase.' END
         FROM survey.spectrum WHERE supernova_id = id ORDER BY abs(phase - age), mjd LIMIT 1),
        'It has none at any age.');
END $$;
COMMENT ON FUNCTION survey.explain_missing_spectrum IS
    'Why a supernova has no spectrum near an age: the nearest phase, or what is missing.';

CREATE FUNCTION survey.screen_spectra(cuts survey.cuts)
RETURNS TABLE (supernova_id bigint, spectrum_id bigint, phase float8,
               cut_order integer, cut text, reason text)
LANGUAGE sql STABLE AS $$
    SELECT s.supernova_id, s.spectrum_id, s.phase, failed.*
    FROM survey.spectrum AS s
    LEFT JOIN survey.binned_flux AS b USING (spectrum_id)
    LEFT JOIN (SELECT spectrum_id, reason AS fault FROM survey.vetting WHERE suspect) AS suspects
           USING (spectrum_id)
    LEFT JOIN LATERAL (
        SELECT cut_order, cut, file_name || ' ' || reason
        FROM (VALUES
            (11, 'flags', s.flags && cuts.exclude_flags,
             'is flagged ' || array_to_string(s.flags, ', ')),
            (12, 'coverage',
             cuts.wave_min IS NOT NULL AND (b.flux IS NULL OR array_position(b.flux[
                 (SELECT min(bin) FROM survey.bin WHERE wavelength >= cuts.wave_min) :
                 (SELECT max(bin) FROM survey.bin WHERE wavelength <= cuts.wave_max)], NULL) > 0),
             format('does not cover %s to %s Å', cuts.wave_min, cuts.wave_max)),
            (13, 'signal to noise', coalesce(s.snr, 0) < cuts.min_snr,
             format('has S/N %s per Å', round(s.snr::numeric, 1))),
            (14, 'vetting', fault IS NOT NULL, 'is suspect. ' || rtrim(fault, '.')),
            (15, 'calibration', coalesce(abs(s.delta_bv), 'infinity') >= cuts.max_delta_bv,
             coalesce('has Δ(B-V) = ' || round(s.delta_bv::numeric, 3),
                      CASE WHEN 'warped' = ANY(s.flags) THEN 'is flagged warped, so it ' ELSE '' END
                      || 'has no Δ(B-V)'))
        ) AS test (cut_order, cut, fails, reason)
        WHERE fails ORDER BY cut_order LIMIT 1
    ) AS failed ON true
    WHERE abs(s.phase - cuts.age) <= cuts."window" AND s.joined_to IS NULL
$$;
COMMENT ON FUNCTION survey.screen_spectra IS
    'The spectra in the age window, each with the first cut that it fails.';

CREATE TYPE survey.screened AS (
    supernova_id bigint, name text, sn_type text, z_cmb float8, z_err float8, instrument text,
    t0 float8, mb float8, mb_err float8, x1 float8, x1_err float8, c float8, c_err float8,
    phase float8, spectrum_ids bigint[], cov_mb_x1 float8, cov_mb_c float8, cov_x1_c float8,
    v_pec float8, v_pec_err float8, host_log_mass float8, cut_order integer, cut text, reason text
);
CALL store.describe('survey.screened', 'A row of survey.sample.',
    'supernova_id', 'The supernova.',
    'name', 'Its name.',
    'sn_type', 'Its type.',
    'z_cmb', 'Redshift in the frame of the CMB.',
    'z_err', 'Stated error of the redshift.',
    'instrument', 'The instrument whose light curve gave the preferred SALT fit.',
    't0', 'MJD of B maximum. [d]',
    'mb', 'Rest-frame B magnitude at maximum. [mag]',
    'mb_err', 'Its error. [mag]',
    'x1', 'SALT stretch.',
    'x1_err', 'Its error.',
    'c', 'SALT color.',
    'c_err', 'Its error.',
    'phase', 'Mean phase of the usable spectra. [d]',
    'spectrum_ids', 'The usable spectra.',
    'cov_mb_x1', 'Covariance of mb and x1. [mag]',
    'cov_mb_c', 'Covariance of mb and c. [mag]',
    'cov_x1_c', 'Covariance of x1 and c.',
    'v_pec', 'Peculiar velocity, positive receding. [km/s]',
    'v_pec_err', 'Its error. [km/s]',
    'host_log_mass', 'log10 of the host''s stellar mass in solar masses.',
    'cut_order', 'Position of that cut in the order of the cuts.',
    'cut', 'The first cut that it fails; NULL if it is in the sample.',
    'reason', 'Why it fails.');

CREATE FUNCTION survey.screen(
    cuts survey.cuts, unfinished boolean DEFAULT false, only_id bigint DEFAULT NULL
) RETURNS SETOF survey.screened LANGUAGE sql STABLE AS $$
    SELECT sn.supernova_id, sn.name, sn.sn_type, sn.z_cmb, sn.z_err, fit.instrument,
           fit.t0, fit.mb, fit.mb_err, fit.x1, fit.x1_err, fit.c, fit.c_err,
           spectra.phase, spectra.usable, fit.cov_mb_x1, fit.cov_mb_c, fit.cov_x1_c,
           sn.v_pec, sn.v_pec_err, sn.host_log_mass, failed.cut_order, failed.cut,
           CASE WHEN failed.cut = 'age'
                THEN failed.reason || ' ' || survey.explain_missing_spectrum(sn.supernova_id, cuts.age)
                ELSE failed.reason END
    FROM survey.supernova AS sn
    LEFT JOIN survey.salt_fit AS fit ON fit.supernova_id = sn.supernova_id AND fit.preferred
    LEFT JOIN survey.work ON work.supernova_id = sn.supernova_id
    LEFT JOIN survey.explain_missing_fits(only_id) AS missing ON missing.supernova_id = sn.supernova_id
    LEFT JOIN (
        -- The service's own login passes where_ids, which a read-only login has computed.
        SELECT unnest(cuts.where_ids)
        UNION SELECT survey.match_condition(CASE WHEN cuts.where_ids IS NULL THEN cuts."where" END)
    ) AS matching (supernova_id) ON matching.supernova_id = sn.supernova_id
    LEFT JOIN (
        -- A supernova with no usable spectrum is counted under the latest cut that any of them failed.
        SELECT supernova_id,
               array_agg(spectrum_id ORDER BY phase, spectrum_id) FILTER (WHERE cut IS NULL) AS usable,
               avg(phase ORDER BY phase) FILTER (WHERE cut IS NULL) AS phase,
               max(cut_order) AS cut_order,
               (array_agg(cut ORDER BY cut_order DESC))[1] AS cut,
               string_agg(reason, '; ' ORDER BY phase, reason) AS reason
        FROM survey.screen_spectra(cuts) GROUP BY supernova_id
    ) AS spectra ON spectra.supernova_id = sn.supernova_id
    LEFT JOIN LATERAL (
        SELECT cut_order, cut, reason
        FROM (VALUES
            (0, 'only',
             cuts."only" IS NOT NULL AND sn.supernova_id NOT IN (
                 SELECT supernova_id FROM unnest(cuts."only") AS n, survey.lookup(n)),
             'It is not among the listed names.'),
            (1, 'name',
             sn.supernova_id IN (SELECT supernova_id FROM unnest(cuts.exclude) AS n, survey.lookup(n)),
             'It was left out by name.'),
            (2, 'type',
             ARRAY[coalesce(sn.sn_type, 'untyped'), CASE
                 WHEN sn.sn_type = ANY({{named_types}}) THEN NULL
                 WHEN sn.sn_type LIKE 'Ia-%' THEN 'Ia-pec'
                 WHEN sn.sn_type IS NOT NULL THEN 'non-Ia'
             END] && cuts.exclude_types,
             format('Its type is %s.', coalesce(sn.sn_type, 'unknown'))),
            (3, 'out of date', NOT unfinished AND work.state IS NOT NULL,
             format('Its derived data are not current: that work is %s.', work.state)),
            (4, coalesce(missing.cause, 'no fit'), fit.mb IS NULL,
             coalesce(missing.explanation, 'It has no SALT fit yet.')),
            (5, 'fit quality',
             NOT unfinished AND (fit.failed_cut IS NOT NULL OR fit.reduced_chi2 > cuts.max_chi2
                                 OR cuts.spectra AND fit.color_reason IS NOT NULL),
             coalesce(fit.failed_cut, CASE WHEN cuts.spectra THEN fit.color_reason END,
                      format('Its reduced χ² is %s.', round(fit.reduced_chi2::numeric, 1)))),
            (6, 'redshift',
             NOT coalesce(sn.z_cmb > 0, false) OR sn.z_cmb <= cuts.z_min OR sn.z_cmb > cuts.z_max,
             coalesce('Its z_cmb is ' || round(sn.z_cmb::numeric, 5) || '.',
                      'It has no CMB-frame redshift, nor a position to derive one: ingest a '
                      'catalog with name, ra and dec.')),
            (7, 'disputed redshift', sn.z_conflict, 'Sources disagree on its redshift: see survey.claim.'),
            (8, 'color', fit.c >= cuts.max_color, format('Its c is %s.', round(fit.c::numeric, 3))),
            (9, 'where', cuts."where" IS NOT NULL AND matching.supernova_id IS NULL,
             format('The condition is false or NULL for it: %s', cuts."where")),
            (10, 'age', cuts.spectra AND spectra.supernova_id IS NULL,
             format('It has no spectrum within %s d of %s d.', cuts."window", cuts.age)),
            (spectra.cut_order, spectra.cut,
             cuts.spectra AND spectra.cut_order IS NOT NULL AND spectra.usable IS NULL,
             spectra.reason || '.')
        ) AS test (cut_order, cut, fails, reason)
        WHERE fails ORDER BY cut_order LIMIT 1
    ) AS failed ON true
    WHERE only_id IS NULL OR sn.supernova_id = only_id
$$;
COMMENT ON FUNCTION survey.screen IS
    'Every supernova, with the first cut that it fails. unfinished => true waives the cuts that a '
    'light curve cannot pass while it is being taken. only_id selects one supernova_id, quickly.';

CREATE FUNCTION survey.merge_exclusions(defaults text[], added text[], removed text[])
RETURNS text[] LANGUAGE sql IMMUTABLE RETURN ARRAY(
    SELECT unnest(defaults) WHERE added IS NOT NULL AND NOT added @> '{none}'
    UNION SELECT unnest(added)
    EXCEPT SELECT unnest(removed));
COMMENT ON FUNCTION survey.merge_exclusions IS
    'The default list with items added and removed. NULL or the item none empties it first.';

CREATE FUNCTION survey.sample(
    age float8 DEFAULT {{age}},
    "window" float8 DEFAULT {{window}},
    z_min float8 DEFAULT {{z_min}},
    z_max float8 DEFAULT {{z_max}},
    max_color float8 DEFAULT {{max_color}},
    max_delta_bv float8 DEFAULT {{max_delta_bv}},
    max_chi2 float8 DEFAULT {{max_chi2}},
    min_snr float8 DEFAULT {{min_snr}},
    wave_min float8 DEFAULT {{wave_min}},
    wave_max float8 DEFAULT {{wave_max}},
    exclude_types text[] DEFAULT '{}',
    exclude_flags text[] DEFAULT '{}',
    exclude text[] DEFAULT {{exclude}},
    spectra boolean DEFAULT {{spectra}},
    everyone boolean DEFAULT false,
    include_types text[] DEFAULT '{}',
    include_flags text[] DEFAULT '{}'
) RETURNS SETOF survey.screened LANGUAGE sql STABLE AS $$
    SELECT * FROM survey.screen(ROW(
        age, "window", z_min, z_max, max_color, max_delta_bv, max_chi2, min_snr, wave_min, wave_max,
        survey.merge_exclusions({{exclude_types}}, exclude_types, include_types),
        survey.merge_exclusions({{exclude_flags}}, exclude_flags, include_flags),
        exclude, spectra, NULL, NULL, NULL)::survey.cuts)
    WHERE everyone OR cut IS NULL
$$;
COMMENT ON FUNCTION survey.sample IS
    'The supernovae that pass the cuts. NULL turns a limit off; everyone => true adds those that fail. '
    'exclude_types and exclude_flags add to the default lists; include_types and include_flags remove.';

CREATE VIEW survey.sample_member AS
SELECT sample, supernova_id, name, cut, reason
FROM survey.saved_sample, survey.screen(survey.cuts_from(cuts));
CALL store.describe('survey.sample_member', 'Whether each supernova is in each saved sample.',
    'sample', 'The saved sample.',
    'supernova_id', 'The supernova.',
    'name', 'Its name.',
    'cut', 'The first cut that it fails; NULL if it is in.',
    'reason', 'Why it fails.');
