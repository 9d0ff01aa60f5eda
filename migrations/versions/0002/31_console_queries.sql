-- The text of the console's queries, so that a result has a short address.
CREATE TABLE store.console_query (
    query_id text PRIMARY KEY,
    who text NOT NULL REFERENCES store.person ON DELETE CASCADE,
    sha256 text NOT NULL,
    statement text NOT NULL,
    submitted_at timestamptz NOT NULL DEFAULT now(),
    UNIQUE (who, sha256)
);
