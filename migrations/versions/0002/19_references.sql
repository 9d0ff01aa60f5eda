-- A bibcode or DOI of the file or SALT model whose content has this digest.
CREATE TABLE store.reference (
    digest text,
    reference text,
    origin text NOT NULL,
    PRIMARY KEY (digest, reference)
);

-- The files behind a run's inputs. Earlier runs did not record them, and have no rows.
CREATE TABLE store.run_data_set (
    run_id bigint REFERENCES store.run ON DELETE CASCADE,
    role text,
    instrument text,
    file_ids bigint[] NOT NULL,
    PRIMARY KEY (run_id, role, instrument)
);
