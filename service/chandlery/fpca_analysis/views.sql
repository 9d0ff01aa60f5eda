-- requires: db/views.sql

CREATE VIEW survey.fpca_run AS
SELECT run_id, created_at, basis, cuts, color_cuts, requested_at FROM store.fpca_run;
CALL store.describe('survey.fpca_run', 'Frozen runs of the distance models of He, Wang & Huang (2018).',
    'run_id', 'Its number, independent of those of survey.cv_run.',
    'created_at', 'When it was created.',
    'basis', 'The FPCA basis of its scores.',
    'cuts', 'The cuts of its sample.',
    'color_cuts', 'The limits on B-V at maximum that it tried. [mag]',
    'requested_at', 'When it was last requested: a request with the same inputs gives this run again.');

CREATE VIEW survey.fpca_input AS
SELECT run_id, member.key AS name, input.*
FROM store.fpca_run, jsonb_each(inputs) AS member, jsonb_to_record(member.value) AS input (
    z_cmb float8, z_err float8, m_peak float8, m_peak_err float8, color float8, dm15 float8,
    scores float8[], salt_dm15 float8, x1 float8, slope float8, b_bv float8);
CALL store.describe('survey.fpca_input', 'The input values of each supernova in a run of the distance models.',
    'run_id', 'The run.',
    'name', 'The supernova, as it was named then.',
    'z_cmb', 'Redshift in the frame of the CMB.',
    'z_err', 'Its stated error.',
    'm_peak', 'Peak magnitude in B. [mag]',
    'm_peak_err', 'Its error. [mag]',
    'color', 'B-V at B maximum. [mag]',
    'dm15', 'Decline rate in B. [mag]',
    'scores', 'The four scores in B.',
    'salt_dm15', 'Decline rate in B of the SALT fit. [mag]',
    'x1', 'SALT stretch.',
    'slope', 'CMAGIC slope.',
    'b_bv', 'CMAGIC magnitude. [mag]');

CREATE VIEW survey.fpca_model AS
SELECT run_id, color_cut, model, cardinality(names) AS n, wrms, sigma_pred, sigma_pred_err, chi2, dof,
       coefficients[2] AS alpha, errors[2] AS alpha_err,
       CASE WHEN eta IS NULL THEN coefficients[3] END AS delta,
       CASE WHEN eta IS NULL THEN errors[3] END AS delta_err, eta, coefficients
FROM store.fpca_model;
CALL store.describe('survey.fpca_model', 'Each distance model of a run at each color cut.',
    'run_id', 'The run.',
    'color_cut', 'Its supernovae have a B-V at maximum below this. [mag]',
    'model', 'M1 to M4, or S1 to S4.',
    'n', 'The number of supernovae.',
    'wrms', 'Of the leave-one-out residuals, weighted as in the paper. [mag]',
    'sigma_pred', 'Their intrinsic scatter, as in survey.ranking. [mag]',
    'sigma_pred_err', 'Its error. [mag]',
    'chi2', 'Of the fit to all, with no intrinsic scatter.',
    'dof', 'n minus the trace of the hat matrix.',
    'alpha', 'Coefficient of the color; b2 in the CMAGIC models.',
    'alpha_err', 'Its error.',
    'delta', 'Coefficient of the decline rate or x1. For M2 and M4 see survey.fpca_delta.',
    'delta_err', 'Its error.',
    'eta', 'Weight of the roughness penalty in M2 and M4.',
    'coefficients', 'M, alpha, then delta or the four multiples of the scores.');

CREATE VIEW survey.fpca_residual AS
SELECT run_id, color_cut, model, member.name, (inputs -> member.name ->> 'z_cmb')::float8 AS z_cmb,
       member.mu_z + member.residual AS mu, member.residual, member.residual_err
FROM store.fpca_model AS m
JOIN store.fpca_run USING (run_id),
     unnest(m.names, m.mu_z, m.residual, m.residual_err) AS member (name, mu_z, residual, residual_err);
CALL store.describe('survey.fpca_residual', 'Leave-one-out distances under each distance model.',
    'run_id', 'The run.',
    'color_cut', 'The color cut. [mag]',
    'model', 'The model.',
    'name', 'The supernova, as it was named then.',
    'z_cmb', 'Redshift in the frame of the CMB.',
    'mu', 'Distance modulus by the model fitted to the others. [mag]',
    'residual', 'mu minus the distance modulus of the redshift. [mag]',
    'residual_err', 'Its error from peculiar velocity and the peak magnitude alone. [mag]');

CREATE VIEW survey.fpca_delta AS
SELECT run_id, color_cut, model, point.*
FROM store.fpca_model AS m, unnest(m.phase, m.delta, m.delta_err) AS point (phase, delta, delta_err);
CALL store.describe('survey.fpca_delta', 'The function that weights the B light curve in M2 and M4.',
    'run_id', 'The run.',
    'color_cut', 'The color cut. [mag]',
    'model', 'M2 or M4.',
    'phase', 'Rest-frame time since B maximum. [d]',
    'delta', 'The function. [1/d]',
    'delta_err', 'Its error. [1/d]');
