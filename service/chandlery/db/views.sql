-- Comments on a view or a type, then on its columns, given as pairs of name and comment.
-- A comment ends with the column's unit in square brackets, where the Python API finds it.
CREATE PROCEDURE store.describe(relation regclass, about text, VARIADIC pairs text[])
LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format(
        'COMMENT ON %s %s IS %L',
        (SELECT CASE relkind WHEN 'c' THEN 'TYPE' ELSE 'VIEW' END FROM pg_class WHERE oid = relation),
        relation, about);
    FOR i IN 1 .. cardinality(pairs) BY 2 LOOP
        EXECUTE format('COMMENT ON COLUMN %s.%I IS %L', relation, pairs[i], pairs[i + 1]);
    END LOOP;
END $$;

CREATE VIEW survey.schema_revision AS SELECT version_num AS revision FROM alembic_version;
CALL store.describe('survey.schema_revision', 'The version of this schema.',
    'revision', 'The last migration that was applied.');
