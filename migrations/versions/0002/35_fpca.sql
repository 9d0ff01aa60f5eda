-- The version of the distance models and of the JSON in `inputs`. Revision 0001 wrote version 1.
ALTER TABLE store.fpca_run ADD COLUMN version integer NOT NULL DEFAULT 1;
ALTER TABLE store.fpca_run ALTER COLUMN version DROP DEFAULT;

-- True while an upgrade recomputes light curves, which must not trigger automatic retraining.
ALTER TABLE store.fpca_choice ADD COLUMN is_upgrading boolean NOT NULL DEFAULT false;
