-- Uploaded files, held for a preview, a quick look or a retry.
CREATE TABLE store.staging (
    staging_id text PRIMARY KEY,
    who text NOT NULL REFERENCES store.person ON DELETE CASCADE,
    byte_count bigint NOT NULL,
    expires_at timestamptz NOT NULL
);

CREATE TABLE store.staged_file (
    staging_id text REFERENCES store.staging ON DELETE CASCADE,
    ordinal integer,
    name bytea NOT NULL,
    content bytea NOT NULL,
    PRIMARY KEY (staging_id, ordinal)
);

ALTER TABLE store.upload
    ADD options jsonb NOT NULL DEFAULT '{}',
    ADD quick_looks text[] NOT NULL DEFAULT '{}',
    ADD staging_id text;
