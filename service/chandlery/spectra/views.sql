-- requires: db/views.sql ingest/views.sql

CREATE VIEW store.measured_spectrum AS
SELECT spectrum.supernova_id, spectrum.spectrum_id, name, file_name, instrument, mjd, phase,
       provisional, snr, bv, delta_bv, coalesce(summary.flags, spectrum.flags) AS flags, joined_to,
       wave_min, wave_max, frame, estimated_errors, read_at, derivation_id
FROM store.current_spectrum AS spectrum
JOIN store.supernova USING (supernova_id)
LEFT JOIN store.spectrum_summary AS summary
       ON summary.spectrum_id = spectrum.spectrum_id
      -- A spectrum reassigned to another supernova keeps its old row until recomputation.
      -- With a plain equality the planner underestimates the row count and uses a nested loop.
      AND coalesce(summary.supernova_id = spectrum.supernova_id, false);

CREATE VIEW survey.spectrum AS
SELECT supernova_id, spectrum_id, name, file_name, instrument, mjd, phase, provisional, snr, bv,
       delta_bv, flags, joined_to, wave_min, wave_max, frame, estimated_errors, read_at
FROM store.measured_spectrum;
CALL store.describe('survey.spectrum', 'Spectra, without rejected or superseded ones.',
    'supernova_id', 'The supernova.',
    'spectrum_id', 'Key.',
    'name', 'The supernova''s name.',
    'file_name', 'The file that it came from.',
    'instrument', 'The spectrograph, if known.',
    'mjd', 'Time of the observation. [d]',
    'phase', 'Rest-frame time since t0 of survey.forecast; NULL if that is unreliable. [d]',
    'provisional', 'The fit is provisional, as in survey.forecast, so the phase may move.',
    'snr', 'Median signal-to-noise ratio per rest-frame Å, from 3690 to 7060 Å.',
    'bv', 'Synthetic rest-frame B-V (Vega), after Galactic dereddening. [mag]',
    'delta_bv', 'Its B-V minus that of the fitted light curve at the same time; NULL if warped. [mag]',
    'flags', 'Any of warped, telluric, dereddened and host, with those of arms joined to it.',
    'joined_to', 'For a redder arm, the spectrum_id under which the joined spectrum is measured.',
    'wave_min', 'First wavelength with a flux, in the file''s frame. [Angstrom]',
    'wave_max', 'Last wavelength with a flux, in the file''s frame. [Angstrom]',
    'frame', 'Frame of the wavelengths: observer or rest.',
    'estimated_errors', 'The file has no errors, so they come from the spectrum''s own scatter.',
    'read_at', 'When it was read.');

CREATE VIEW survey.spectrum_data AS
SELECT supernova_id, spectrum_id, name, file_name, instrument, mjd, frame, flags,
       wave_min, wave_max, wave, flux, flux_err
FROM store.current_spectrum JOIN store.supernova USING (supernova_id);
CALL store.describe('survey.spectrum_data', 'The pixels of each spectrum or arm, as they were read.',
    'supernova_id', 'The supernova.',
    'spectrum_id', 'The spectrum.',
    'name', 'The supernova''s name.',
    'file_name', 'The file that it came from.',
    'instrument', 'The spectrograph, if known.',
    'mjd', 'Time of the observation. [d]',
    'frame', 'Frame of the wavelengths: observer or rest.',
    'flags', 'Any of warped, telluric, dereddened and host.',
    'wave_min', 'First wavelength with a flux. [Angstrom]',
    'wave_max', 'Last wavelength with a flux. [Angstrom]',
    'wave', 'Wavelengths, ascending. [Angstrom]',
    'flux', 'Flux per unit wavelength, on the file''s scale; NULL at a bad pixel.',
    'flux_err', 'Its standard error; NULL if the file has none.');

CREATE VIEW survey.bin AS
SELECT bin, round(centre / 10)::integer * 10 AS wavelength, blue, red,
       -0.4 * ln(10::float8) * (1 / centre - 1 / 5490.0) / (1 / 4385.0 - 1 / 5490.0) AS tilt
FROM generate_series(1, 134) AS bin,
     LATERAL (SELECT ln(8500 / 3500::float8) / 134) AS grid (step),
     LATERAL (SELECT 3500 * exp(step * (bin - 1)), 3500 * exp(step * (bin - 0.5)),
                     3500 * exp(step * bin)) AS edge (blue, centre, red);
CALL store.describe('survey.bin', 'The 134 rest-frame bins of Blondin et al. (2011).',
    'bin', 'Its index in the arrays of survey.binned_flux, from 1.',
    'wavelength', 'Its name: the centre, rounded to 10 Å. [Angstrom]',
    'blue', 'Its blue edge. [Angstrom]',
    'red', 'Its red edge. [Angstrom]',
    'tilt', 'd ln flux for a calibration error, linear in 1/λ, of one magnitude in B-V.');

CREATE FUNCTION survey.bin_at(wavelength float8) RETURNS integer
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
BEGIN
    IF wavelength NOT BETWEEN 3500 AND 8500 THEN
        RAISE invalid_parameter_value USING MESSAGE = format(
            'there is no bin at %s Å: the bins run from 3500 to 8500 Å in the rest frame', wavelength);
    END IF;
    RETURN (SELECT count(*) + 1 FROM survey.bin WHERE bin > 1 AND blue <= bin_at.wavelength);
END $$;
COMMENT ON FUNCTION survey.bin_at IS 'The bin that contains a rest-frame wavelength in Å.';

CREATE VIEW survey.binned_flux AS
SELECT supernova_id, spectrum_id, name, phase, delta_bv,
       flux, relative_err, corrected, color_slope, tilt_err, c_err, scale_variance
FROM store.measured_spectrum JOIN store.binned_flux USING (derivation_id)
WHERE joined_to IS NULL;
CALL store.describe('survey.binned_flux',
    'Each spectrum in the bins of survey.bin. A bin that it does not cover is NULL.',
    'supernova_id', 'The supernova.',
    'spectrum_id', 'The spectrum, or the bluest of its arms.',
    'name', 'The supernova''s name.',
    'phase', 'Rest-frame time since t0 of survey.forecast; NULL if that is unreliable. [d]',
    'delta_bv', 'Its B-V minus that of the fitted light curve at the same time. [mag]',
    'flux', 'Mean flux per unit wavelength after Galactic dereddening, on the file''s scale.',
    'relative_err', 'Error of flux or corrected as a fraction of it, from the noise of the pixels.',
    'corrected', 'The same mean after multiplying by 10^(0.4 c CL); NULL without a reliable c.',
    'color_slope', 'd ln corrected / dc.',
    'tilt_err', 'Calibration error in B-V, which survey.bin.tilt spreads over the bins. [mag]',
    'c_err', 'Error of the SALT color that corrected was made with.',
    'scale_variance', 'Variance of ln(flux scale): that of the response, and a step at each joint of arms.');

CREATE TYPE survey.ratio AS (
    supernova_id bigint, spectrum_id bigint, name text, phase float8, delta_bv float8,
    ratio float8, ratio_err float8
);
CALL store.describe('survey.ratio', 'A row of survey.flux_ratio.',
    'supernova_id', 'The supernova.',
    'spectrum_id', 'The spectrum.',
    'name', 'The supernova''s name.',
    'phase', 'Rest-frame time since t0 of survey.forecast; NULL if that is unreliable. [d]',
    'delta_bv', 'Its B-V minus that of the fitted light curve at the same time. [mag]',
    'ratio', 'Flux in the bin at x over flux in the bin at y.',
    'ratio_err', 'From noise, calibration, the arms'' scales and, if color-corrected, the error of c.');

CREATE FUNCTION survey.flux_ratio(x float8, y float8, color_corrected boolean DEFAULT false)
RETURNS SETOF survey.ratio LANGUAGE sql STABLE AS $$
    WITH ends (i, j, tilt) AS MATERIALIZED (
        SELECT above.bin, below.bin, above.tilt - below.tilt
        FROM survey.bin AS above, survey.bin AS below
        WHERE above.bin = survey.bin_at(x) AND below.bin = survey.bin_at(y)
    )
    SELECT supernova_id, spectrum_id, name, phase, delta_bv, top / bottom,
           CASE WHEN i = j THEN 0 ELSE top / bottom * sqrt(
               relative_err[i] ^ 2 + relative_err[j] ^ 2 + (tilt_err * tilt) ^ 2
               + abs(scale_variance[i] - scale_variance[j])
               + 2 * scale_variance[1] * (1 - exp(-abs(i - j) / 3::float8))
               + CASE WHEN color_corrected
                      THEN (c_err * (color_slope[i] - color_slope[j])) ^ 2 ELSE 0 END) END
    FROM ends, survey.binned_flux,
         LATERAL (SELECT CASE WHEN color_corrected THEN corrected ELSE flux END) AS chosen (fluxes),
         LATERAL (SELECT fluxes[i], fluxes[j]) AS pair (top, bottom)
    WHERE top > 0 AND bottom > 0
$$;
COMMENT ON FUNCTION survey.flux_ratio IS
    'R(x/y), or R^c(x/y), of every spectrum with positive flux at both rest wavelengths in Å.';
