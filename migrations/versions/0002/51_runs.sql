-- Every run of revision 0001 has format version 1.
ALTER TABLE store.run ADD format_version integer NOT NULL DEFAULT 1;
ALTER TABLE store.run ALTER format_version DROP DEFAULT;

-- Revision 0001 recorded why a candidate has no score only as a message. Derive its status code.
ALTER TABLE store.run_scores ADD status integer[];
UPDATE store.run_scores SET status = ARRAY(
    SELECT CASE coalesce(message, '')
        WHEN '' THEN 0
        WHEN 'measured for fewer than 20 supernovae' THEN 1
        WHEN 'some supernovae have no flux in one of its bins' THEN 2
        WHEN 'no fit: a predictor is collinear, or varies no more than its errors' THEN 3
    END
    FROM unnest(reason) WITH ORDINALITY AS candidate (message, ordinal) ORDER BY ordinal
);
ALTER TABLE store.run_scores ALTER status SET NOT NULL;
