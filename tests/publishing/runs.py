"""The settings of the runs that these tests share."""

SPECTRA_BIBCODE = "2012AJ....143..126B"
RANK_OPTIONS = {
    "wave_min": 6600,
    "wave_max": 7060,
    "folds": 5,
    "repeats": 2,
    "exclude": ["sim0001"],
}
