"""The aliases under which files name their columns and header keywords."""

import re
import unicodedata
from collections.abc import Mapping
from functools import lru_cache

ERROR_TEMPLATES = (
    *("{}_err", "{}_error", "e_{}", "err_{}", "error_{}", "{}_unc", "{}_uncertainty"),
    *("sigma_{}", "{}_sigma", "sig_{}", "{}_sig", "d{}", "{}_e"),
)
"""The headings of a quantity's error. ``{}`` stands for the quantity's heading."""


def _build_error_aliases(*quantities: str) -> str:
    return " ".join(form.format(quantity) for quantity in quantities for form in ERROR_TEMPLATES)


COLUMN_SPELLINGS = {
    # Supernovae
    "name": "name iau_name iau_id tns_name object obj_name object_name sn_name sn sne supernova "
    "target star_name obj_id object_id snid cid transient ztf_id ztf_name",
    "aliases": "aliases alias internal_name/s internal_names internal_name disc_internal_name "
    "ztf_id ztf_name",
    "ra": "ra ra_deg ra_j2000 obj_ra right_ascension ra_b1950 ra_1950",
    "dec": "dec decl dec_deg de_deg dec_j2000 de_j2000 obj_dec declination "
    "dec_b1950 de_b1950 dec_1950 de_1950",
    "z_helio": "z_helio z_hel redshift_helio heliocentric_redshift",
    "z_cmb": "z_cmb redshift_cmb redshift_final",
    "z": "z redshift z_spec",
    "z_err": _build_error_aliases("z_helio", "z_hel", "redshift_helio", "z", "redshift", "z_cmb")
    + " redshift_cmb_err redshift_final_err",
    "mw_ebv": "mw_ebv ebv_mw E(B-V)_mw ebv_gal galactic_ebv ebv_sf11 mw_ebv_sf11 "
    "mw_ebv_sfd98 mw_ebv_sfd ebv_sfd98 ebv_sfd",
    "ebv": "ebv",
    "mw_ebv_err": _build_error_aliases("mw_ebv", "ebv"),
    "sn_type": "sn_type subtype obj_type type classification class",
    "v_pec": "v_pec peculiar_velocity",
    "v_pec_err": _build_error_aliases("v_pec"),
    "host_log_mass": "host_log_mass hostgal_logmass log_mass",
    # Observations
    "mjd": "mjd mjd_obs obs_mjd hmjd mhjd bmjd ant_mjd",
    "jd": "jd jd_obs obs_jd julian_date hjd bjd",
    "date": "date_obs obs_date date_time date ut_date date_ut utc time",
    "clock": "time_obs obs_time ut ut_start utc time",
    "instrument": "instrument instrument_name instrume inst telescope_instrument tel_inst "
    "subsurvey survey telescope tel facility observatory obs",
    "file": "file file_name filename path ascii_file",
    # Spectra and throughput curves
    "wave": "wave wavelength wavelen lambda lam λ wav wl wave_obs obs_wave observed_wavelength "
    "wavelength_obs lambda_obs spectral_axis opt_wave box_wave wave_air wavelength_air "
    "air_wavelength lambda_air wave_vac wave_vacuum wavelength_vac wavelength_vacuum "
    "vacuum_wavelength lambda_vac",
    "rest_wave": "rest_wave wave_rest rest_wavelength wavelength_rest lambda_rest "
    "rest_frame_wavelength",
    "loglam": "loglam",
    "flux": "flux flam flambda f_λ flux_density fnu f_ν opt_flam box_flam fluxcal f flm "
    "forced psf_flux mag_flux",
    "counts": "counts opt_counts box_counts adu count_rate counts/s cps",
    "flux_err": _build_error_aliases("flux", "flam", "fnu", "fluxcal", "forced", "psf_flux")
    + " flux_std opt_flam_sig box_flam_sig stat_error fe",
    "error": "err error errors sigma sig std stddev stdev unc uncertainty noise er",
    "variance": "variance var flux_var flux_variance stat",
    "ivar": "ivar inverse_variance inv_var flux_ivar",
    "quality": "dq catflags",
    "is_good": "is_good",
    "throughput": "throughput transmission trans eff_trans response",
    # Photometry
    "band": "band filter flt bandpass passband filter_name filt filter_code ant_passband fid",
    "mag": "mag magnitude magpsf unforced_mag ant_mag app_mag apparent_magnitude average_mag m",
    "mag_err": _build_error_aliases("mag", "magnitude", "magpsf", "unforced_mag", "ant_mag")
    + " sigmapsf dm m_err",
    "unit": "unit units flux_unit flux_units mag_unit",
    "zero_point": "zp zero_point zpt zero_pt",
    "mag_system": "mag_system magsys zpsys zpmagsys system",
    "is_limit": "is_limit upper_limit is_upper_limit limit ul is_ul ulim up_lim upper_lim "
    "non_detection nondet l_mag limit_flag",
    "is_detection": "is_detection detection detected",
    "is_positive": "isdiffpos",
    "status": "unforced_mag_status status tag quality",
    "limiting_mag": "limiting_mag lim_mag mag_lim diffmaglim limiting_magnitude mag_limit "
    "ant_maglim 3sig_mag_lim",
    "limiting_flux": "lim_flux lim_mag_flux",
    # Published values
    "phase": "phase age",
    "t0": "t0 pkmjd t_max",
    "t0_err": _build_error_aliases("t0", "pkmjd", "t_max"),
    "x0": "x0",
    "x0_err": _build_error_aliases("x0"),
    "x1": "x1",
    "x1_err": _build_error_aliases("x1"),
    "c": "c color colour",
    "c_err": _build_error_aliases("c", "color", "colour"),
    "mb": "mb",
    "mb_err": _build_error_aliases("mb"),
    "dm15": "dm15 dm15_b delta_m15 Δm15",
    "dm15_err": _build_error_aliases("dm15", "dm15_b", "delta_m15"),
    "b_minus_v": "b_minus_v",
    "mu": "mu dist_mod distance_modulus mu_sh0es",
    "benetti": "benetti benetti_class",
    "branch": "branch branch_class",
    "wang": "wang wang_class",
    "quantity": "indicator quantity",
    "measured": "measured",
}


@lru_cache(maxsize=4096)
def normalize_key(name: str) -> str:
    """Remove case, spaces and punctuation from a column heading or header keyword."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold())


COLUMNS: Mapping[str, tuple[str, ...]] = {
    key: tuple(map(normalize_key, aliases.split())) for key, aliases in COLUMN_SPELLINGS.items()
}
"""The normalized aliases of each column key. If a table has several, the first takes precedence."""

KNOWN_ALIASES = frozenset(alias for aliases in COLUMNS.values() for alias in aliases)

_FINK_PREFIX = re.compile(r"^[id]:(?=\w)", re.IGNORECASE)
_UNIT = r"a|aa|å|ang|angstroms?|nm|[uµμ]m|microns?|(?:[mnuµμ]|micro)?jy|deg|km/?s|ab|vega"
# Each pattern has the groups "name" and "unit", and optionally "rest", which continues the name.
_QUALIFIED_HEADINGS = tuple(
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"(?P<name>.+?)\s*\((?P<unit>(?:[^()]|\([^()]*\))*)\)",
        r"(?P<name>.+?)\s*\[(?P<unit>.*)\]",
        r"(?P<name>[hbm]?jd)\s*(?P<unit>[-−–+]\s*\d[\d,. ]{3,})",
        rf"(?P<name>.+?)(?:[\s_/]|\sin\s)+(?P<unit>{_UNIT})(?P<rest>[\s_].+)?",
        r"(?P<unit>ab|vega)[\s_]?(?P<name>mag.*)",
    )
)


@lru_cache(maxsize=4096)
def split_heading(heading: str) -> tuple[str, str]:
    """Split ``Wavelength (nm)`` or ``fnu_uJy_err`` into the normalized name and the unit."""
    heading = _FINK_PREFIX.sub("", heading)
    if normalize_key(heading) not in KNOWN_ALIASES and len(heading) < 200:
        for pattern in _QUALIFIED_HEADINGS:
            if match := pattern.fullmatch(heading):
                name = normalize_key(match["name"] + (match.groupdict().get("rest") or ""))
                if name in KNOWN_ALIASES or heading[-1] in ")]":
                    return name, match["unit"].strip()
    return normalize_key(heading), ""
