-- requires: db/views.sql

CREATE VIEW survey.upgrade_change AS
SELECT upgraded_at, kind, subject, quantity, old_value, new_value, reason FROM store.upgrade_change;
CALL store.describe('survey.upgrade_change', 'What each upgrade changed by reprocessing the survey.',
    'upgraded_at', 'When the upgrade finished.',
    'kind', 'file, supernova, photometry, salt_fit, spectrum, indicator, spectral_class, fpca_fit or sample.',
    'subject', 'The file, supernova, light curve or spectrum.',
    'quantity', 'What changed; NULL if the subject itself appeared or disappeared.',
    'old_value', 'The value before the upgrade.',
    'new_value', 'The value after it.',
    'reason', 'Why a file is refused, or why a value is missing, if that is known.');
