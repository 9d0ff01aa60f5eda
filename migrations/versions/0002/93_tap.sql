-- Asynchronous TAP queries and their results. No view shows them, and backups omit them.
CREATE TABLE store.tap_job (
    job_id text PRIMARY KEY,
    user_name text NOT NULL REFERENCES store.person ON DELETE CASCADE,
    parameters jsonb NOT NULL,
    phase text NOT NULL,
    created_at timestamptz NOT NULL,
    expires_at timestamptz NOT NULL,
    started_at timestamptz,
    ended_at timestamptz,
    access_version uuid,
    attempts integer NOT NULL DEFAULT 0,
    lease_id uuid,
    lease_expires_at timestamptz,
    error text,
    media_type text,
    result bytea
);
-- Uncompressed, a result can be read in slices.
ALTER TABLE store.tap_job ALTER result SET STORAGE EXTERNAL;
