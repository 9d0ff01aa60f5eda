-- requires: db/views.sql spectra/views.sql
-- constants: chandlery.ranking.request:SPECTRUM_CUTS

CREATE VIEW survey.spectrum_feature AS
SELECT supernova_id, spectrum_id, name, phase, shape.features,
       1 / (0.04 ^ 2 * (1 + (phase / 6) ^ 2) + shape.noise ^ 2) AS weight
FROM survey.binned_flux,
LATERAL (
    SELECT array_agg(log_flux - intercept - slope * bin ORDER BY bin) AS features,
           percentile_cont(0.5) WITHIN GROUP (ORDER BY relative_err[bin]) AS noise,
           bool_and(log_flux IS NOT NULL) AS is_complete
    FROM (
        -- The bins are evenly spaced in ln λ.
        SELECT bin, log_flux, regr_intercept(log_flux, bin) OVER () AS intercept,
               regr_slope(log_flux, bin) OVER () AS slope
        FROM (SELECT bin, CASE WHEN corrected[bin] > 0 THEN ln(corrected[bin]) END AS log_flux
              FROM survey.bin WHERE wavelength BETWEEN {{wave_min}} AND {{wave_max}}) AS logarithm
    ) AS line
) AS shape
WHERE abs(phase) <= {{window}} AND shape.is_complete;
CALL store.describe('survey.spectrum_feature',
    'The input of the predictor spectrum: each spectrum within 10 d of maximum that covers 3800 to 7000 Å.',
    'supernova_id', 'The supernova.',
    'spectrum_id', 'The spectrum.',
    'name', 'The supernova''s name.',
    'phase', 'Rest-frame time since B maximum. [d]',
    'features', 'ln of the color-corrected flux in the 93 bins of that range, less a line in ln wavelength.',
    'weight', 'Its weight in the mean over its supernova''s spectra.');

CREATE VIEW survey.spectrum_weight AS
SELECT run_id, family, w.wavelength, w.weight, w.weight_err, term.prior_width
FROM store.run_family,
     jsonb_to_record(nullif(trained -> 'spectrum', 'null')) AS term (
         wavelengths integer[], weights float8[], weight_errors float8[], prior_width float8),
     unnest(term.wavelengths, term.weights, term.weight_errors) AS w (wavelength, weight, weight_err);
CALL store.describe('survey.spectrum_weight', 'The fitted weights of the predictor spectrum.',
    'run_id', 'The run.',
    'family', 'The model, such as x1+c+spectrum.',
    'wavelength', 'The bin, in the rest frame. [Angstrom]',
    'weight', 'Change of mu per unit of ln flux in the bin, at fixed phase, x1 and c. [mag]',
    'weight_err', 'Its posterior standard deviation. Neighboring bins are correlated. [mag]',
    'prior_width', 'Standard deviation of the prior on each weight; 0 if spectra explain nothing. [mag]');
