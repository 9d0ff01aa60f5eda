ALTER TABLE store.saved_sample ADD saved_by text;

ALTER TABLE store.run ADD created_by text, ADD cancelled_by text;

-- NULL unless the run has a companion, or is one.
ALTER TABLE store.run_result ADD joint_outcome text, ADD joint_family text, ADD joint_verdict text;

CREATE TABLE store.power_curve (
    run_id bigint PRIMARY KEY REFERENCES store.run_result ON DELETE CASCADE,
    created_by text NOT NULL,
    trials integer NOT NULL DEFAULT 0,
    target_trials integer NOT NULL,
    sizes bigint[],
    gains double precision[],
    detections bigint[],
    threshold double precision,
    sigma_pred double precision,
    error text
);

ALTER TABLE store.fpca_run ADD requested_at timestamptz NOT NULL DEFAULT now();
UPDATE store.fpca_run SET requested_at = created_at;
