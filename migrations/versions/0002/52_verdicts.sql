-- Earlier runs keep their verdicts: the new columns are NULL for them.
ALTER TABLE store.run ADD companion_id bigint REFERENCES store.run;

ALTER TABLE store.run_result
    ADD outcome text,
    ADD p_value double precision,
    ADD monte_carlo_err double precision,
    ADD gain_limit double precision,
    ADD required_n integer,
    ADD attempts integer,
    ADD adjusted_p_value double precision;

ALTER TABLE store.run_family
    ADD nested_repeats integer,
    ADD monte_carlo_err double precision,
    ADD gain_limit double precision,
    ADD correction double precision[],
    ADD correction_err double precision[];
