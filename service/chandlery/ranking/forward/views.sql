-- requires: db/views.sql supernovae/views.sql

CREATE VIEW survey.forward_record AS
SELECT run_id, family, model, arrival, (SELECT supernova_id FROM survey.lookup(predicted.name)),
       name, z_cmb, mu, mu_err, residual, residual_err, weight,
       running_wrms, running_wrms / sqrt(2 * n) AS running_wrms_err, n, place
FROM (
    SELECT run_id, place, f.family, f.trained ->> 'name' AS model, new.arrival, new.name, new.z_cmb,
           new.mu, new.mu_err, new.residual, sqrt(new.noise) AS residual_err, weight,
           sqrt(sum(weight * new.residual ^ 2) OVER so_far / sum(weight) OVER so_far) AS running_wrms,
           count(*) OVER so_far AS n
    FROM store.prediction AS p
    JOIN store.run_family AS f USING (run_id, place)
    JOIN (SELECT run_id, sigma_pred FROM store.run_family WHERE is_standard) AS standard USING (run_id),
    unnest(p.names, p.z_cmb, p.mu, p.mu_err, p.residual, p.noise)
        WITH ORDINALITY AS new (name, z_cmb, mu, mu_err, residual, noise, arrival),
    -- The weights were fixed before the supernovae arrived, and favour no model.
    LATERAL (SELECT 1 / (new.noise + standard.sigma_pred ^ 2) AS weight) AS fixed
    WHERE new.residual IS NOT NULL
    WINDOW so_far AS (PARTITION BY run_id, place ORDER BY arrival)
) AS predicted;
CALL store.describe('survey.forward_record',
    'True predictions: each run''s frozen winners on supernovae that joined its sample later.',
    'run_id', 'The run.',
    'family', 'The family, or the standard model.',
    'model', 'Its frozen winner.',
    'arrival', 'Order of the new members: by first_seen, then by time of maximum.',
    'supernova_id', 'The supernova.',
    'name', 'Its name.',
    'z_cmb', 'Redshift in the frame of the CMB.',
    'mu', 'Predicted distance modulus. [mag]',
    'mu_err', 'Its error. [mag]',
    'residual', 'mu minus that of the redshift. [mag]',
    'residual_err', 'From mB and the peculiar velocity alone. [mag]',
    'weight', '1 / (residual_err² + the square of the standard model''s sigma_pred in the run).',
    'running_wrms', 'Weighted rms of the residuals up to this one. [mag]',
    'running_wrms_err', 'Its error, running_wrms / sqrt(2 n). [mag]',
    'n', 'How many predictions that covers.',
    'place', 'Position of the family in the run.');
