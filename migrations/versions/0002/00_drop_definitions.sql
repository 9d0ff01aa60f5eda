-- Revision 0001 created the views and functions itself. They are now source code, which the service
-- creates after the last revision. Without CASCADE, an operator's dependent object is reported.
DROP VIEW survey.forward_record;
DROP VIEW survey.run_residual;
DROP VIEW survey.run_member;
DROP VIEW survey.run_family;
DROP VIEW survey.ranking;
DROP VIEW survey.run_input;
DROP VIEW survey.pending_run;
DROP VIEW survey.cv_run;
DROP VIEW survey.schedule;
DROP VIEW survey.target;
DROP FUNCTION survey.targets;
DROP TYPE survey.wanted;
DROP VIEW survey.sample_member;
DROP FUNCTION survey.sample;
DROP FUNCTION survey.screen;
DROP TYPE survey.screened;
DROP FUNCTION survey.screen_spectra;
DROP FUNCTION survey.cuts_from;
DROP TYPE survey.cuts;
DROP VIEW survey.fpca_delta;
DROP VIEW survey.fpca_residual;
DROP VIEW survey.fpca_model;
DROP VIEW survey.fpca_input;
DROP VIEW survey.fpca_run;
DROP VIEW survey.cmagic_point;
DROP VIEW survey.cmagic;
DROP VIEW survey.fpca_curve;
DROP VIEW survey.fpca_fit;
DROP VIEW survey.fpca_trainable;
DROP VIEW store.fpca_ranked;
DROP VIEW survey.fpca_function;
DROP VIEW survey.fpca_definition;
DROP VIEW survey.fpca_basis;
DROP VIEW survey.spectral_class;
DROP VIEW survey.feature;
DROP VIEW survey.indicator;
DROP VIEW survey.indicator_definition;
DROP VIEW survey.forecast;
DROP FUNCTION survey.flux_ratio;
DROP TYPE survey.ratio;
DROP VIEW survey.binned_flux;
DROP FUNCTION survey.bin_at;
DROP VIEW survey.bin;
DROP VIEW survey.spectrum_data;
DROP VIEW survey.spectrum;
DROP VIEW store.measured_spectrum;
DROP VIEW survey.rest_photometry;
DROP VIEW survey.salt_fit;
DROP VIEW store.current_salt_fit;
DROP VIEW survey.light_curve;
DROP VIEW survey.standard_star;
DROP VIEW survey.band;
DROP VIEW survey.salt_surfaces;
DROP VIEW survey.salt_model;
DROP VIEW survey.saved_sample;
DROP VIEW survey.problem;
DROP VIEW survey.work;
DROP VIEW store.owed;
DROP VIEW survey.config;
DROP VIEW survey.curation;
DROP VIEW survey.file;
DROP VIEW survey.published;
DROP VIEW survey.photometry;
DROP FUNCTION survey.cone;
DROP FUNCTION survey.separation;
DROP FUNCTION survey.lookup;
DROP VIEW survey.claim;
DROP VIEW survey.alias;
DROP VIEW survey.supernova;
DROP VIEW store.refused_points;
DROP VIEW store.current_point;
DROP VIEW store.current_light_curve;
DROP VIEW store.current_spectrum;
DROP VIEW store.spectrum_curation;
DROP VIEW store.current_claim;
DROP VIEW store.calibration;
DROP VIEW store.retracted;
DROP VIEW survey.schema_revision;
DROP PROCEDURE store.describe;

-- The views, functions and types that the service created, so that it drops no others.
CREATE TABLE store.definition (
    ordinal integer PRIMARY KEY,
    kind text NOT NULL,
    name text NOT NULL
);
