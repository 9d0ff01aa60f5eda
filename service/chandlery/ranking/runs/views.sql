-- requires: db/views.sql supernovae/views.sql

CREATE VIEW survey.cv_run AS
SELECT run_id, kind, created_at, finished_at, sample, schedule_id IS NOT NULL AS scheduled, scan_id,
       (cuts -> 'age')::float8 AS age, n, models, settings ->> 'standard' AS standard,
       settings ->> 'folds' AS folds, (settings -> 'repeats')::integer AS repeats,
       (settings -> 'seed')::bigint AS seed, (settings -> 'nested')::boolean AS nested,
       CASE WHEN sigma IS NOT NULL THEN gain END AS gain, best_family, sigma, threshold, verdict,
       cuts, settings, provenance, version, screening, left_out, halted AS forward_halted,
       format_version, outcome, p_value, monte_carlo_err, gain_limit, required_n, attempts,
       adjusted_p_value, companion_id, companion_of,
       coalesce(joint_outcome, outcome) AS joint_outcome,
       coalesce(joint_family, best_family) AS joint_family,
       coalesce(joint_verdict, verdict) AS joint_verdict, created_by
FROM store.run
LEFT JOIN (SELECT companion_id AS run_id, run_id AS companion_of FROM store.run) AS main USING (run_id)
JOIN store.run_result USING (run_id) LEFT JOIN store.forward USING (run_id);
CALL store.describe('survey.cv_run', 'Each finished run of rank or compare.',
    'run_id', 'Its number.',
    'kind', 'rank or compare.',
    'created_at', 'When its inputs were frozen.',
    'finished_at', 'When its result was stored.',
    'sample', 'The saved sample, if it had exactly the cuts of one.',
    'scheduled', 'A schedule started it.',
    'scan_id', 'The first run of the scan over ages that it belongs to.',
    'age', 'Centre of the age window. [d]',
    'n', 'Number of supernovae.',
    'models', 'The families or models that were requested.',
    'standard', 'The model to beat.',
    'folds', 'Number of folds, or loo.',
    'repeats', 'Number of partitions into folds. Leave-one-out has one, regardless of this value.',
    'seed', 'Seed of the partitions.',
    'nested', 'The choice of each winner was cross-validated too.',
    'gain', 'A family of this run beats the standard model after selection. NULL if none was tested.',
    'best_family', 'The family that does so, or comes closest.',
    'sigma', 'Its nested gain in standard errors; negative if it is worse.',
    'threshold', 'What sigma must reach, given the families and ages that were tried.',
    'verdict', 'The verdict on this run''s families, as text.',
    'cuts', 'The arguments of survey.sample.',
    'settings', 'Every setting of the method.',
    'provenance', 'The SALT model, dust law and FPCA basis behind its inputs.',
    'version', 'The version of Chandlery that started it.',
    'screening', 'How many supernovae each cut removed.',
    'left_out', 'Supernovae that passed the cuts but lack something that a model needs.',
    'forward_halted', 'Why its forward record is not being continued.',
    'format_version', 'Version of the format in which it is stored.',
    'outcome', 'gain, no gain (above gain_limit), or too small (a sample). NULL in runs of version 0.1.',
    'p_value', 'One-sided p-value of sigma, corrected for the families and ages that were tried.',
    'monte_carlo_err', 'Error of the best family''s nested delta from the choice of partitions. [mag]',
    'gain_limit', '95% upper limit on the fraction of sigma_pred that a model of any family removes.',
    'required_n', 'If the sample is too small, about how many supernovae would suffice.',
    'attempts', 'Distinct stored analyses against this standard model, up to and including this one.',
    'adjusted_p_value', 'p_value times attempts, at most 1.',
    'companion_id', 'The run of x1+c+spectrum, on its own sample, that was ranked with this one.',
    'companion_of', 'The run whose companion this is.',
    'joint_outcome', 'outcome, over the families of a main run and its companion together.',
    'joint_family', 'best_family, over both runs. It may be a family of the other one.',
    'joint_verdict', 'The verdict on both runs, as text. Without a companion it equals verdict.',
    'created_by', 'The user who started it on the web site.');

CREATE VIEW survey.pending_run AS
SELECT run_id, sample, created_at, count(piece_id) AS pieces, count(part) AS pieces_done, error,
       models, screening, created_by, cancelled_by,
       (SELECT run_id FROM store.run AS main WHERE main.companion_id = run.run_id) AS companion_of
FROM store.run LEFT JOIN store.run_piece USING (run_id)
WHERE NOT EXISTS (SELECT FROM store.run_result WHERE run_id = run.run_id)
GROUP BY run_id;
CALL store.describe('survey.pending_run', 'Runs that the workers have not finished.',
    'run_id', 'The run.',
    'sample', 'Its saved sample.',
    'created_at', 'When its inputs were frozen.',
    'pieces', 'Number of chunks that it has been split into so far.',
    'pieces_done', 'Number of completed chunks.',
    'error', 'Why it cannot be finished.',
    'models', 'The families that were requested.',
    'screening', 'How many supernovae each cut removed.',
    'created_by', 'The user who started it on the web site.',
    'cancelled_by', 'The user who cancelled it.',
    'companion_of', 'The run whose companion this is. Only that run has chunks.');

CREATE VIEW survey.power_curve AS
SELECT run_id, created_by, trials, target_trials, sizes, gains, detections, threshold, sigma_pred, error
FROM store.power_curve;
CALL store.describe('survey.power_curve', 'The simulated power of a run''s verdict, if a user requested it.',
    'run_id', 'The run.',
    'created_by', 'The user who requested it.',
    'trials', 'Completed trials at each point of the curve.',
    'target_trials', 'It is complete at this number of trials.',
    'sizes', 'Number of supernovae at each point.',
    'gains', 'Injected gain at each point, as a fraction of sigma_pred.',
    'detections', 'Trials with a verdict of gain at each point.',
    'threshold', 'The significance that counts as a detection.',
    'sigma_pred', 'Intrinsic prediction error of the standard model. [mag]',
    'error', 'Why it stopped early.');

CREATE VIEW survey.run_input AS
SELECT run_id, digest, inputs FROM store.run JOIN store.run_input USING (digest);
CALL store.describe('survey.run_input', 'The numbers that each run was computed from.',
    'run_id', 'The run.',
    'digest', 'SHA-256 of the archive. The same numbers can have another digest after an upgrade.',
    'inputs', 'A NumPy .npz archive.');

CREATE VIEW survey.run_file AS
SELECT run_id, role, nullif(instrument, '') AS instrument, file_id,
       (SELECT file_name FROM store.reading WHERE file_id = used.file_id
        ORDER BY read_at <= created_at DESC, reading_id DESC LIMIT 1)
FROM store.run JOIN store.run_data_set USING (run_id), unnest(file_ids) AS used (file_id);
CALL store.describe('survey.run_file',
    'The files that each run used, even if they were replaced since. Runs of version 0.1 have none.',
    'run_id', 'The run.',
    'role', 'What it supplied: spectra, photometry, calibration (of photometry) or catalog.',
    'instrument', 'Of the spectra or photometry.',
    'file_id', 'The file.',
    'file_name', 'Its name at the time.');

CREATE VIEW survey.ranking AS
SELECT run_id, family, CASE WHEN s.reason IS NULL THEN first_rank + s.line::integer - 1 END AS rank,
       s.model, s.n, s.gamma, s.gamma_err, s.sigma_int, s.wrms, s.wrms_err,
       s.sigma_pred, s.sigma_pred_err, s.rho, s.delta, s.delta_err,
       nested_wrms, nested_wrms_err, nested_delta, nested_delta_err,
       CASE WHEN selections > 0 THEN s.wins END AS wins, p_value, s.wrms_spread, s.gamma_spread,
       s.reason, s.pearson,
       substring(s.model FROM '\mRc?_(\d+)_\d+$')::integer AS x_wave,
       substring(s.model FROM '\mRc?_\d+_(\d+)$')::integer AS y_wave,
       place, skipped + s.line::integer AS line, skipped = 0 AS on_top, s.status
FROM store.run_family JOIN store.run_scores AS a USING (run_id, place),
     unnest(a.model, a.reason, a.n, a.wins, a.gamma, a.gamma_err, a.gamma_spread, a.sigma_int,
            a.wrms, a.wrms_err, a.wrms_spread, a.sigma_pred, a.sigma_pred_err,
            a.rho, a.delta, a.delta_err, a.pearson, a.status)
     WITH ORDINALITY AS s (model, reason, n, wins, gamma, gamma_err, gamma_spread, sigma_int,
                           wrms, wrms_err, wrms_spread, sigma_pred, sigma_pred_err,
                           rho, delta, delta_err, pearson, status, line);
CALL store.describe('survey.ranking', 'Every candidate of every run, and its standard model.',
    'run_id', 'The run.',
    'family', 'The family. A named model, such as the standard one, is a family by itself.',
    'rank', 'Within the family, or among the named models. NULL without a score.',
    'model', 'The candidate.',
    'n', 'Number of supernovae that it was scored on.',
    'gamma', 'Coefficient of the last predictor, fitted to them all.',
    'gamma_err', 'Its formal error.',
    'sigma_int', 'Intrinsic scatter of that fit. [mag]',
    'wrms', 'Weighted rms of the held-out Hubble residuals. Selection biases it low for a winner. [mag]',
    'wrms_err', 'Its error. [mag]',
    'sigma_pred', 'Their scatter beyond the errors of mB and peculiar velocities. [mag]',
    'sigma_pred_err', 'Its error. [mag]',
    'rho', 'Correlation of that scatter with the standard model''s.',
    'delta', 'sigma_pred minus the standard model''s. Negative is better. [mag]',
    'delta_err', 'Its error. [mag]',
    'nested_wrms', 'The family''s WRMS when its winner is chosen without the held-out fold. [mag]',
    'nested_wrms_err', 'Its error. [mag]',
    'nested_delta', 'The family''s delta, found in the same way. [mag]',
    'nested_delta_err', 'Its error. [mag]',
    'wins', 'How many of the inner selections this candidate won.',
    'p_value', 'Share of the permutations in which the family''s winner did as well.',
    'wrms_spread', 'Standard deviation of wrms over the repeats. [mag]',
    'gamma_spread', 'Standard deviation of gamma over the training sets.',
    'reason', 'Why it has no score.',
    'pearson', 'Correlation of its whole correction with the uncorrected Hubble residuals.',
    'x_wave', 'Numerator bin of its last predictor, if that is a flux ratio. [Angstrom]',
    'y_wave', 'Denominator bin. [Angstrom]',
    'place', 'Position of the family in the run. The standard model is last.',
    'line', 'Order within the family: by rank, then those without a score.',
    'on_top', 'line is at most 100. A query that filters on this does not read the other rows.',
    'status', 'Code of reason: 0 scored, 1 too few supernovae, 2 missing flux, 3 no fit.');

CREATE VIEW survey.run_family AS
SELECT run_id, family, place, is_standard, candidates, trained ->> 'name' AS winner,
       wrms, wrms_err, sigma_pred, nested_wrms, nested_wrms_err, nested_delta, nested_delta_err,
       selections, p_value,
       t.absolute_magnitude, t.terms, t.coefficients, t.errors AS coefficient_errs, t.sigma_int,
       trained, t.nested_sigma_int, nested_repeats, monte_carlo_err, gain_limit
FROM store.run_family, jsonb_to_record(trained) AS t (
    absolute_magnitude float8, terms text[], coefficients float8[], errors float8[],
    sigma_int float8, nested_sigma_int float8);
CALL store.describe('survey.run_family', 'Each family of each run, with its frozen winner.',
    'run_id', 'The run.',
    'family', 'The family, or the named model.',
    'place', 'Position of the family in the run.',
    'is_standard', 'This is the model to beat.',
    'candidates', 'How many models the family has.',
    'winner', 'The best of them. NULL if none could be scored.',
    'wrms', 'The winner''s cross-validated WRMS. [mag]',
    'wrms_err', 'Its error. [mag]',
    'sigma_pred', 'The winner''s intrinsic prediction error. [mag]',
    'nested_wrms', 'The WRMS when the winner is chosen without the held-out fold. [mag]',
    'nested_wrms_err', 'Its error. [mag]',
    'nested_delta', 'Nested sigma_pred minus the standard model''s. [mag]',
    'nested_delta_err', 'Its error. [mag]',
    'selections', 'How many inner selections were made.',
    'p_value', 'Share of the permutations in which the winner did as well.',
    'absolute_magnitude', 'M in mu = mB - M + alpha x1 - beta c + gamma S. [mag]',
    'terms', 'The winner''s predictors.',
    'coefficients', 'Their coefficients, with the signs of that equation.',
    'coefficient_errs', 'Their formal errors.',
    'sigma_int', 'Intrinsic scatter of the fit. Selection biases it low for a winner. [mag]',
    'trained', 'All that predicting with the winner needs.',
    'nested_sigma_int', 'The intrinsic scatter that the nested WRMS implies; its distances use it. [mag]',
    'nested_repeats', 'Number of partitions behind the nested figures.',
    'monte_carlo_err', 'Error of nested_delta from the choice of partitions. [mag]',
    'gain_limit', '95% upper limit on the fraction of sigma_pred that a model of the family removes.');

CREATE VIEW survey.run_member AS
SELECT run_id, (SELECT supernova_id FROM survey.lookup(m.name)), m.*
FROM store.run_result AS r, unnest(r.names, r.z_cmb, r.mb, r.x1, r.c) AS m (name, z_cmb, mb, x1, c);
CALL store.describe('survey.run_member', 'The supernovae of each run, as they were then.',
    'run_id', 'The run.',
    'supernova_id', 'The supernova that has this name or alias now.',
    'name', 'Its name.',
    'z_cmb', 'Redshift in the frame of the CMB.',
    'mb', 'Rest-frame B magnitude at maximum. [mag]',
    'x1', 'SALT stretch.',
    'c', 'SALT color.');

CREATE VIEW survey.run_residual AS
SELECT run_id, family, trained ->> 'name' AS model,
       (SELECT supernova_id FROM survey.lookup(m.name)), m.name, m.z_cmb,
       m.mu_z + m.residual AS mu, m.mu_z, m.residual, sqrt(m.noise) AS residual_err,
       m.residual_spread, m.nested_residual, place, m.correction, m.correction_err
FROM store.run_result AS r JOIN store.run_family AS f USING (run_id),
     unnest(r.names, r.z_cmb, r.mu_z, r.noise, f.residual, f.residual_spread, f.nested_residual,
            f.correction, f.correction_err)
     AS m (name, z_cmb, mu_z, noise, residual, residual_spread, nested_residual,
           correction, correction_err)
WHERE m.residual IS NOT NULL;
CALL store.describe('survey.run_residual',
    'Each supernova''s held-out Hubble residual under each winner, and under the standard model.',
    'run_id', 'The run.',
    'family', 'The family.',
    'model', 'Its winner.',
    'supernova_id', 'The supernova that has this name or alias now.',
    'name', 'Its name at the time.',
    'z_cmb', 'Redshift in the frame of the CMB.',
    'mu', 'Distance modulus from fits that left it out, averaged over the repeats. [mag]',
    'mu_z', 'Distance modulus from the redshift. [mag]',
    'residual', 'mu - mu_z. [mag]',
    'residual_err', 'From mB and the peculiar velocity alone: the same for every model. [mag]',
    'residual_spread', 'Standard deviation of the residual over the repeats. [mag]',
    'nested_residual', 'The residual when the winner too is chosen without it. [mag]',
    'place', 'Position of the family in the run.',
    'correction', 'The part of mu from the term spectrum, as fitted to the whole sample. [mag]',
    'correction_err', 'Its error, from those of the weights. [mag]');
