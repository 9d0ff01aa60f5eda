"""The aliases under which headers name their keywords."""

import re
from collections.abc import Mapping

from chandlery_pipelines.readers.aliases import COLUMN_SPELLINGS, normalize_key

_SHARED_WITH_COLUMNS = (
    *("clock", "z", "z_helio", "z_cmb", "z_err", "mw_ebv", "ra", "dec"),
    *("band", "zero_point", "mag_system"),
)
KEYWORD_SPELLINGS = {
    # Target and instrument
    "target": "object target targname obj_name object_name sn_name",
    "plain_target": "name supernova sn",
    "instrument": "instrume instrument pyp_spec",
    "telescope": "telescop telescope survey",
    "time": "mjd_obs obs_mjd date_obs obs_date obs_utc utc mjd jd jd_obs expstart texpstrt",
    "plain_time": "date time",
    "redshift": "redshift",
    "sn_type": "sn_type",
    "target_ra": "obj_ra cat_ra plug_ra",
    "target_dec": "obj_dec cat_dec plug_dec",
    "reference": "referenc reference references ref bibcode doi ads citation",
    # Spectra
    "wave_unit": "wave_unit wave_units wavelength_unit wavelength_units xunit",
    "flux_unit": "flux_unit flux_units flx_units bunit yunit",
    "uncertainty": "column3 col3 uncertainty columns",
    "frame": "frame wavelength_frame specsys",
    "is_rest_frame": "rest_frame deredshifted",
    "doppler_correction": "dopcor dopcor01",
    "medium": "airorvac medium wl_medium wavelength_medium",
    "is_vacuum": "vacuum",
    "is_normalized": "contnorm",
    "is_dereddened": "dereddened",
    "iraf_dereddening": "deredden",
    "serious_pixel_flags": "sdqflags",
    "pipeline": "pypeline dmodcls fluxed ca_flag tai mw_rv",
    "csp_time": "jdate_of_observation jdate_of_max epoch",
    **{key: COLUMN_SPELLINGS[key] for key in _SHARED_WITH_COLUMNS},
}

KEYWORDS: Mapping[str, tuple[str, ...]] = {
    key: tuple(map(normalize_key, aliases.split())) for key, aliases in KEYWORD_SPELLINGS.items()
}
"""The normalized aliases of each keyword. If a header has several, the first takes precedence."""

STRUCTURAL_KEYWORD = re.compile(
    r"|simple|bitpix|naxis\d*|extend|xtension|extname|[pg]count|tfields|checksum|datasum|comments?"
    r"|history|t(?:type|form|unit|disp|dim|null|comm|ucd|utyp|dmin|dmax)\d+|b(?:scale|zero)"
    r"|c(?:rval|rpix|delt|type|unit|d)\d+|pc\d+|wat\d+|lt[vm]\d+|wcsdim|dcflag|bandid\d+"
)
"""The normalized keywords that describe a file's structure, and are never reported as unused."""
