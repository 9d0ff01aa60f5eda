-- The upgrade bins every spectrum again, which replaces these zeros.
ALTER TABLE store.binned_flux
    ADD scale_variance double precision[] NOT NULL DEFAULT array_fill(0::float8, ARRAY[134]);
ALTER TABLE store.binned_flux
    ALTER scale_variance DROP DEFAULT,
    ALTER scale_variance SET STORAGE EXTERNAL;

CREATE TABLE store.vetting (
    derivation_id bigint NOT NULL REFERENCES store.derivation ON DELETE CASCADE,
    spectrum_id bigint,
    supernova_id bigint,
    matched_z double precision,
    matched_phase double precision,
    correlation double precision,
    reason text,
    accepted boolean NOT NULL,
    PRIMARY KEY (spectrum_id, supernova_id)
);
CREATE INDEX ix_vetting_derivation_id ON store.vetting (derivation_id);
