ALTER TABLE store.work RENAME subject TO target_id;
ALTER TABLE store.work RENAME owed_since TO enqueued_at;
ALTER TABLE store.work RENAME held_since TO claimed_at;

-- Revision 0001 hashed class and field names into its fingerprints, so none can be compared.
UPDATE store.derivation SET fingerprint = '';

-- Behind a connection pool a server process outlives its client, so its pid cannot identify a claim.
ALTER TABLE store.work RENAME holder TO session_key;
ALTER TABLE store.work ALTER session_key TYPE bigint;

-- Unlogged, so that an idle service writes no WAL. Neither table matters after a crash.
CREATE UNLOGGED TABLE store.heartbeat (
    session_key bigint PRIMARY KEY,
    program text NOT NULL CHECK (program IN ('worker', 'scheduler')),
    process text NOT NULL,
    sent_at timestamptz NOT NULL,
    active_at timestamptz NOT NULL,
    progressed_at timestamptz
);

CREATE UNLOGGED TABLE store.periodic_job (
    name text PRIMARY KEY,
    started_at timestamptz NOT NULL
);

-- Without it, each claim sorts the whole queue.
CREATE INDEX work_claim_order ON store.work (kind, attempts, enqueued_at, target_id);
