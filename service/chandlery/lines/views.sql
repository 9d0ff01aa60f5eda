-- requires: db/views.sql spectra/views.sql

CREATE VIEW survey.indicator_definition AS
SELECT DISTINCT ON (indicator) indicator, unit, description, phase_min, phase_max, predictor
FROM store.indicator_slot
WHERE layout IN (
    SELECT layout FROM (SELECT DISTINCT layout FROM store.indicator_slot) AS known,
         LATERAL (SELECT FROM store.lines WHERE lines.layout = known.layout LIMIT 1) AS in_use)
ORDER BY indicator, layout;
CALL store.describe('survey.indicator_definition',
    'The indicators that spectra have been measured for, including those of plug-ins.',
    'indicator', 'Its name.',
    'unit', 'In Astropy''s notation; empty if dimensionless or a flux.',
    'description', 'What it is.',
    'phase_min', 'The first phase at which it is valid. [d]',
    'phase_max', 'The last such phase. [d]',
    'predictor', 'It can be ranked. A flux cannot, since it depends directly on the distance.');

CREATE VIEW survey.indicator AS
SELECT supernova_id, spectrum_id, name, file_name, phase, indicator,
       measured[slot] AS measured, measured_err[slot] AS measured_err, noise_err[slot] AS noise_err,
       unit, reasons[get_byte(reason_codes, slot - 1)] AS reason,
       phase BETWEEN phase_min AND phase_max AS phase_ok, indicator = ANY(curated) AS curated
FROM store.lines
JOIN store.indicator_slot USING (layout)
JOIN survey.spectrum USING (supernova_id, spectrum_id);
CALL store.describe('survey.indicator', 'Every line indicator of every spectrum.',
    'supernova_id', 'The supernova.',
    'spectrum_id', 'The spectrum, or the bluest of its arms.',
    'name', 'The supernova''s name.',
    'file_name', 'The spectrum''s file.',
    'phase', 'Rest-frame time since t0 of the preferred SALT fit. [d]',
    'indicator', 'Such as v_abs_si6355, pew_si5972 or r_si. See survey.indicator_definition.',
    'measured', 'Its value, or NULL with a reason. Blueshifts are negative.',
    'measured_err', 'From noise, redshift, flux calibration, host dust and host light.',
    'noise_err', 'The part of that error which comes from noise, and averages down.',
    'unit', 'Of the value and its errors.',
    'reason', 'Why there is no value.',
    'phase_ok', 'False at phases where other lines shape the feature; NULL without a phase.',
    'curated', 'A curator has set its end points, or rejected it.');

CREATE VIEW survey.feature AS
SELECT supernova_id, spectrum_id, name, feature,
       outlines[at + 1] AS blue_wave, outlines[at + 2] AS blue_flux,
       outlines[at + 3] AS min_wave, outlines[at + 4] AS min_flux,
       outlines[at + 5] AS red_wave, outlines[at + 6] AS red_flux,
       feature = ANY(curated) AS curated
FROM store.lines
JOIN survey.spectrum USING (supernova_id, spectrum_id),
     unnest(features) WITH ORDINALITY AS detected (feature, number),
     LATERAL (SELECT 6 * (number::integer - 1)) AS outline (at);
CALL store.describe('survey.feature',
    'Where each feature was found in the smoothed, dereddened rest-frame spectrum.',
    'supernova_id', 'The supernova.',
    'spectrum_id', 'The spectrum, or the bluest of its arms.',
    'name', 'The supernova''s name.',
    'feature', 'Such as si6355.',
    'blue_wave', 'The blue end of the pseudo-continuum. [Angstrom]',
    'blue_flux', 'The flux there, on the file''s scale.',
    'min_wave', 'The flux minimum, if there is one. [Angstrom]',
    'min_flux', 'The flux there.',
    'red_wave', 'The red end of the pseudo-continuum. [Angstrom]',
    'red_flux', 'The flux there.',
    'curated', 'A curator has set the ends.');

CREATE VIEW survey.spectral_class AS
SELECT supernova_id, name, v_max_si6355, v_max_si6355_err, v_gradient_si6355,
       v_gradient_si6355_err, pew_si5972, pew_si6355, branch, wang, benetti
FROM store.spectral_class
JOIN store.derivation USING (derivation_id)
JOIN store.supernova USING (supernova_id);
CALL store.describe('survey.spectral_class',
    'Measured Si II velocities and classes. Those from the literature are in survey.published.',
    'supernova_id', 'The supernova.',
    'name', 'Its name.',
    'v_max_si6355', 'Absorption velocity at B maximum, from spectra within 7 days. [km / s]',
    'v_max_si6355_err', 'Its standard error. [km / s]',
    'v_gradient_si6355', 'The rate at which it slows from -2.5 to +14 days. [km / (d s)]',
    'v_gradient_si6355_err', 'Its standard error. [km / (d s)]',
    'pew_si5972', 'Weighted mean within 5 days of maximum. [Angstrom]',
    'pew_si6355', 'Weighted mean within 5 days of maximum. [Angstrom]',
    'branch', 'CN, BL, CL or SS, from those two widths.',
    'wang', 'N or HV, from the velocity at maximum.',
    'benetti', 'FAINT, HVG or LVG, from Δm15 of the SALT fit and the gradient.');
