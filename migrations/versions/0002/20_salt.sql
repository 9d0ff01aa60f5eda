-- The stored fits keep their values until the upgrade has recomputed them.
ALTER TABLE store.salt_fit
    ADD COLUMN noise_errors double precision[],
    ADD COLUMN phase_reason text,
    ADD COLUMN color_reason text,
    ADD COLUMN outlier_band text[] NOT NULL DEFAULT '{}',
    ADD COLUMN outlier_mjd double precision[] NOT NULL DEFAULT '{}',
    ADD COLUMN outlier_flux double precision[] NOT NULL DEFAULT '{}',
    ADD COLUMN outlier_residual double precision[] NOT NULL DEFAULT '{}';
UPDATE store.salt_fit SET noise_errors = ARRAY[t0_err, mb_err, x1_err, c_err];
ALTER TABLE store.salt_fit ALTER COLUMN noise_errors SET NOT NULL;
ALTER TABLE store.rest_curve ADD COLUMN is_dated boolean NOT NULL DEFAULT true;

-- A supernova that cannot be fitted has a row with only a reason.
DELETE FROM store.derivation WHERE stage = 'forecast';
ALTER TABLE store.forecast
    ALTER COLUMN t0 DROP NOT NULL,
    ALTER COLUMN t0_err DROP NOT NULL,
    ALTER COLUMN provisional DROP NOT NULL,
    ALTER COLUMN first_phase DROP NOT NULL,
    ALTER COLUMN v_mag DROP NOT NULL,
    ADD COLUMN z_phase double precision,
    ADD COLUMN fitted_z_err double precision,
    ADD COLUMN ebv_assumed boolean,
    ADD COLUMN x1 double precision,
    ADD COLUMN c double precision,
    ADD COLUMN c_err double precision,
    ADD COLUMN reduced_chi2 double precision,
    ADD COLUMN n_outliers integer,
    ADD COLUMN reason text;
