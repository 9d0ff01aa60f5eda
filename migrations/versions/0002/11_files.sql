ALTER TABLE store.reading RENAME aims TO option_scopes;
ALTER TABLE store.reading RENAME how TO description;
ALTER TABLE store.reading ADD reader_version integer NOT NULL DEFAULT 1;
ALTER TABLE store.reading ALTER reader_version DROP DEFAULT;

-- The files from which an unfinished upgrade has read other data than were stored.
CREATE TABLE store.revised_file (file_id bigint PRIMARY KEY REFERENCES store.file);
