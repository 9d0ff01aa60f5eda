-- requires: db/views.sql lightcurves/views.sql ranking/runs/views.sql

-- Each count reads one table, without the joins of the view whose rows it counts.
CREATE VIEW survey.row_count AS
SELECT (SELECT count(*) FROM store.supernova) AS supernova,
       (SELECT count(*) FROM store.spectrum WHERE is_current) AS spectrum,
       (SELECT coalesce(sum(point_count), 0) FROM store.supernova) AS photometry,
       (SELECT count(*) FROM store.salt_fit
        WHERE model_digest = (SELECT digest FROM survey.salt_model WHERE in_use)) AS salt_fit,
       (SELECT coalesce(sum(n_bands), 0) FROM store.fpca_light_curve) AS fpca_fit,
       (SELECT count(*) FROM survey.cv_run) AS cv_run;
CALL store.describe('survey.row_count', 'The sizes of the main views, faster than count(*).',
    'supernova', 'Rows of survey.supernova.',
    'spectrum', 'Rows of survey.spectrum.',
    'photometry', 'Rows of survey.photometry.',
    'salt_fit', 'Rows of survey.salt_fit.',
    'fpca_fit', 'Rows of survey.fpca_fit.',
    'cv_run', 'Rows of survey.cv_run.');
