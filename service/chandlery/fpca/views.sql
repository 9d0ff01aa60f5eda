-- requires: db/views.sql
-- constants: chandlery_pipelines.fpca.excess:EXCESS_ERRORS

CREATE VIEW survey.fpca_basis AS
SELECT basis, band, kind, published, choice.basis IS NOT NULL AS is_current, automatic, created_at,
       n_curves, scatter, roughness_penalty, nuclear_penalty, score_mean, score_sd, roughness
FROM store.fpca_basis
JOIN store.fpca_template USING (basis)
LEFT JOIN store.fpca_choice AS choice USING (basis);
CALL store.describe('survey.fpca_basis', 'Every FPCA basis, with a row for each of its bands.',
    'basis', 'Its number.',
    'band', 'Rest-frame B, V, R or I.',
    'kind', 'specific if each band has its own functions; vague if all share them.',
    'published', 'Whether the functions were imported, not trained here.',
    'is_current', 'Whether survey.fpca_fit uses it.',
    'automatic', 'For the current basis, whether it was trained automatically and may be replaced.',
    'created_at', 'When it was created.',
    'n_curves', 'The light curves that it was trained on, or that its prior comes from.',
    'scatter', 'Model error, added in quadrature to each error. [mag]',
    'roughness_penalty', 'Weight of the roughness penalty, chosen by cross-validation.',
    'nuclear_penalty', 'Weight of the nuclear-norm penalty, likewise.',
    'score_mean', 'Mean of the prior of the four scores.',
    'score_sd', 'Its standard deviations.',
    'roughness', 'The integrals of the products of the second derivatives of the components, 4 by 4.');

CREATE VIEW survey.fpca_definition AS
SELECT basis, choice.basis IS NOT NULL AS is_current, definition
FROM store.fpca_basis LEFT JOIN store.fpca_choice AS choice USING (basis);
CALL store.describe('survey.fpca_definition', 'Every FPCA basis in full, to fit with elsewhere.',
    'basis', 'Its number.',
    'is_current', 'Whether survey.fpca_fit uses it.',
    'definition', 'JSON that chandlery_pipelines.fpca.basis.Basis.from_json reads.');

CREATE VIEW survey.fpca_function AS
SELECT basis, choice.basis IS NOT NULL AS is_current, band, point.*
FROM store.fpca_template AS t
LEFT JOIN store.fpca_choice AS choice USING (basis),
     unnest(t.phase, t.mean, t.component1, t.component2, t.component3, t.component4)
         AS point (phase, mean, component1, component2, component3, component4);
CALL store.describe('survey.fpca_function', 'The functions of every FPCA basis, each half day.',
    'basis', 'Its number.',
    'is_current', 'Whether survey.fpca_fit uses it.',
    'band', 'Rest-frame B, V, R or I.',
    'phase', 'Rest-frame time since the peak in this band. [d]',
    'mean', 'The mean curve, below its peak. [mag]',
    'component1', 'What a unit of score1 adds to it. [mag]',
    'component2', 'What a unit of score2 adds. [mag]',
    'component3', 'What a unit of score3 adds. [mag]',
    'component4', 'What a unit of score4 adds. [mag]');

-- The name is in the partition only so that a condition on it can be pushed through the window.
CREATE VIEW store.fpca_ranked AS
SELECT derivation_id, supernova_id, name, z_helio, instrument, dataset, color_err,
       1 = row_number() OVER (PARTITION BY supernova_id, name
                              ORDER BY color_err, n_bands DESC, instrument, dataset) AS preferred
FROM store.fpca_light_curve
JOIN store.derivation USING (derivation_id)
JOIN store.supernova USING (supernova_id);

CREATE VIEW survey.fpca_trainable AS
SELECT supernova_id, name, instrument, dataset
FROM store.fpca_light_curve
JOIN store.derivation USING (derivation_id)
JOIN store.supernova USING (supernova_id)
WHERE trainable;
CALL store.describe('survey.fpca_trainable', 'The light curves whose B band qualifies for training a basis.',
    'supernova_id', 'The supernova.',
    'name', 'Its name.',
    'instrument', 'The instrument of the light curve.',
    'dataset', 'Distinguishes light curves that share the instrument.');

CREATE VIEW survey.fpca_fit AS
SELECT supernova_id, name, instrument, dataset, band, basis,
       t_peak, sqrt(t_peak_variance) AS t_peak_err, m_peak, sqrt(m_peak_variance) AS m_peak_err,
       dm15, dm15_err,
       scores[1] AS score1, sqrt(covariance[15]) AS score1_err,
       scores[2] AS score2, sqrt(covariance[22]) AS score2_err,
       scores[3] AS score3, sqrt(covariance[29]) AS score3_err,
       scores[4] AS score4, sqrt(covariance[36]) AS score4_err,
       chi2, ndof, n_outliers, preferred,
       t_peak_variance || covariance[2:7] || m_peak_variance || covariance[9:] AS covariance,
       sqrt(covariance[1]) AS t_peak_noise_err, sqrt(covariance[8]) AS m_peak_noise_err
FROM store.fpca_fit JOIN store.fpca_ranked USING (derivation_id),
     LATERAL (SELECT covariance[1] + {{t_peak}} ^ 2, covariance[8] + {{m_peak}} ^ 2)
         AS total (t_peak_variance, m_peak_variance);
CALL store.describe('survey.fpca_fit', 'The fit of the current FPCA basis to each band of each light curve.',
    'supernova_id', 'The supernova.',
    'name', 'Its name.',
    'instrument', 'The instrument of the light curve.',
    'dataset', 'Distinguishes light curves that share the instrument.',
    'band', 'Rest-frame Bessell B, V, R or I.',
    'basis', 'The basis: the same in every row.',
    't_peak', 'MJD of maximum in this band. [d]',
    't_peak_err', 'Its error, with the scatter between instruments. [d]',
    'm_peak', 'Vega magnitude at that time, free of Galactic dust. [mag]',
    'm_peak_err', 'Its error, with the scatter between instruments. [mag]',
    'dm15', 'Decline in the 15 rest-frame days after it. [mag]',
    'dm15_err', 'Its error. [mag]',
    'score1', 'Multiple of the first component.',
    'score1_err', 'Its error.',
    'score2', 'Multiple of the second component.',
    'score2_err', 'Its error.',
    'score3', 'Multiple of the third component.',
    'score3_err', 'Its error.',
    'score4', 'Multiple of the fourth component.',
    'score4_err', 'Its error.',
    'chi2', 'Chi-square, with the scores as part of the noise.',
    'ndof', 'Its degrees of freedom: the fitted points minus two.',
    'n_outliers', 'Points rejected for a residual above 5 sigma.',
    'preferred', 'Whether this light curve is the one that best measures B-V at maximum.',
    'covariance', 'Of t_peak, m_peak and the four scores, 6 by 6.',
    't_peak_noise_err', 'The part of t_peak_err from the noise of the points. [d]',
    'm_peak_noise_err', 'The same part of m_peak_err. [mag]');

CREATE VIEW survey.fpca_curve AS
SELECT supernova_id, name, instrument, dataset, band, preferred, phase,
       t_peak + phase * (1 + z_helio) AS mjd,
       m_peak + mean + scores[1] * component1 + scores[2] * component2
                     + scores[3] * component3 + scores[4] * component4 AS mag
FROM store.fpca_fit
JOIN store.fpca_ranked USING (derivation_id)
JOIN survey.fpca_function USING (basis, band);
CALL store.describe('survey.fpca_curve', 'The fitted curves, to overlay on survey.rest_photometry.',
    'supernova_id', 'The supernova.',
    'name', 'Its name.',
    'instrument', 'The instrument of the light curve.',
    'dataset', 'Distinguishes light curves that share the instrument.',
    'band', 'Rest-frame Bessell B, V, R or I.',
    'preferred', 'As in survey.fpca_fit.',
    'phase', 'Rest-frame time since the peak in this band. [d]',
    'mjd', 'The same time as an MJD. [d]',
    'mag', 'Vega magnitude. [mag]');

CREATE VIEW survey.cmagic AS
SELECT supernova_id, name, instrument, dataset,
       color, sqrt(color_err ^ 2 + {{color}} ^ 2) AS color_err,
       slope, sqrt(slope_err ^ 2 + {{slope}} ^ 2) AS slope_err,
       b_bv, sqrt(b_bv_err ^ 2 + {{b_bv}} ^ 2) AS b_bv_err,
       chi2, n_points, reason, preferred,
       color_err AS color_noise_err, slope_err AS slope_noise_err, b_bv_err AS b_bv_noise_err
FROM store.cmagic JOIN store.fpca_ranked USING (derivation_id);
CALL store.describe('survey.cmagic', 'Color and CMAGIC line of each light curve fitted in B and V.',
    'supernova_id', 'The supernova.',
    'name', 'Its name.',
    'instrument', 'The instrument of the light curve.',
    'dataset', 'Distinguishes light curves that share the instrument.',
    'color', 'B-V of the fitted curves at B maximum. [mag]',
    'color_err', 'Its error, which like the next two includes the scatter between instruments. [mag]',
    'slope', 'Slope of B against B-V from +3 to +25 days.',
    'slope_err', 'Its error.',
    'b_bv', 'B on that line at B-V = 0.6. [mag]',
    'b_bv_err', 'Its error. [mag]',
    'chi2', 'Chi-square of the line.',
    'n_points', 'The nights that it was fitted to.',
    'reason', 'Why there is no line.',
    'preferred', 'As in survey.fpca_fit.',
    'color_noise_err', 'The part of color_err from the noise of the points. [mag]',
    'slope_noise_err', 'The same part of slope_err.',
    'b_bv_noise_err', 'The same part of b_bv_err. [mag]');

CREATE VIEW survey.cmagic_point AS
SELECT supernova_id, name, instrument, dataset, preferred, night.phase, night.b, night.b_err,
       night.b - night.v AS b_v, sqrt(night.b_err ^ 2 + night.v_err ^ 2) AS b_v_err
FROM store.cmagic AS c
JOIN store.fpca_ranked USING (derivation_id),
     unnest(c.phase, c.b, c.b_err, c.v, c.v_err) AS night (phase, b, b_err, v, v_err);
CALL store.describe('survey.cmagic_point', 'The color-magnitude diagram: each night with B and V.',
    'supernova_id', 'The supernova.',
    'name', 'Its name.',
    'instrument', 'The instrument of the light curve.',
    'dataset', 'Distinguishes light curves that share the instrument.',
    'preferred', 'As in survey.fpca_fit.',
    'phase', 'Rest-frame time since B maximum. [d]',
    'b', 'Rest-frame B. [mag]',
    'b_err', 'Its error. [mag]',
    'b_v', 'Rest-frame B-V. [mag]',
    'b_v_err', 'Its error. [mag]');
