-- Changes whenever a user's access is revoked, which invalidates queries that have yet to connect.
ALTER TABLE store.person ADD access_version uuid NOT NULL DEFAULT gen_random_uuid();

-- A browser's sign-in. It ends with the token that started it.
CREATE TABLE store.web_session (
    sha256 text PRIMARY KEY,
    token_sha256 text NOT NULL REFERENCES store.token ON DELETE CASCADE,
    expires_at timestamptz NOT NULL
);
