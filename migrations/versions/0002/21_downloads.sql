-- The dust map, an image for each Galactic pole. It is split into rows, so a lookup reads little.
CREATE TABLE store.dust_map (
    pole text PRIMARY KEY,
    header text NOT NULL
);

CREATE TABLE store.dust_map_row (
    pole text REFERENCES store.dust_map,
    row_index integer,
    -- Big-endian float32.
    pixels bytea NOT NULL,
    PRIMARY KEY (pole, row_index)
);
ALTER TABLE store.dust_map_row ALTER pixels SET STORAGE EXTERNAL;

-- Earlier revisions may have stored a truncated curve. Each stays until a download replaces it.
WITH repeated AS (
    UPDATE store.download SET tried_at = NULL
    WHERE kind = 'band' AND tried_at IS NOT NULL AND error IS NULL RETURNING download_id
)
INSERT INTO store.work (kind, target_id) SELECT 'download', download_id FROM repeated
ON CONFLICT DO NOTHING;

-- Earlier revisions did not resolve sncosmo's aliases, so failed requests may now succeed.
DELETE FROM store.download WHERE kind = 'band' AND name LIKE '%::%' AND error IS NOT NULL;
