"""Unified Content Descriptors (UCD1+), inferred from the schema's naming conventions."""

import re

# The first pattern that matches "name [unit]" applies.
_RULES = {
    r"ra \[deg\]": "pos.eq.ra;meta.main",
    r"dec \[deg\]": "pos.eq.dec;meta.main",
    r"name .*": "meta.id;meta.main",
    r"(\w+_id|alias) .*": "meta.id",
    r"file_name .*": "meta.id;meta.file",
    r"z(_helio|_cmb)? .*|matched_z .*": "src.redshift",
    r"(\w+_)?mjd .*|(t0|t_peak|last_detection|first_seen|\w+_at) .*": "time.epoch",
    r"(\w+_)?phase .*": "time.interval",
    r"(\w+_)?flux .*": "phot.flux.density",
    r"(\w+_)?ratio .*": "phot.flux.density;arith.ratio",
    r"mw_ebv .*": "phot.color.excess",
    r"(c|color|bv|b_v) .*": "phot.color",
    r"mu(_z)? .*": "phot.mag.distMod",
    r"(mag|mb|m_peak|b|b_bv|v_mag|last_mag|expected_v) .*": "phot.mag",
    r"dm15 .*": "phot.mag;arith.diff",
    r"(x0|x1|score\d|gamma) .*": "stat.fit.param",
    r"cov(ariance|_\w+) .*": "stat.covariance",
    r"(reduced_)?chi2 .*": "stat.fit.chi2",
    r"n?dof .*": "stat.fit.dof",
    r"(nested_)?residual .*": "stat.fit.residual",
    r"(\w+_)?(wrms|sigma_int|sigma_pred) .*": "stat.stdev",
    r"(\w+_)?p_value .*": "stat.probability",
    r"snr .*": "stat.snr",
    r"n(_\w+)? .*": "meta.number",
    r"sn_type .*": "src.class",
    r"host_log_mass .*": "phys.mass",
    r"instrument .*": "meta.id;instr",
    r"(\w+_)?band .*": "meta.id;instr.filter",
    r"(\w+_)?reason .*": "meta.note",
    r"pew_\w+ .*": "spect.line.eqWidth",
    r"\w+ \[Angstrom\]": "em.wl",
    r"\w+ \[km ?/ ?s\]": "phys.veloc",
}
_ERROR_SUFFIX = re.compile(r"(_noise)?_err$")


def infer_ucd(name: str, unit: str | None) -> str | None:
    """Return the UCD of the column ``name``, or None if no convention covers it."""
    if (quantity := _ERROR_SUFFIX.sub("", name)) != name:
        # A word that must come first in a UCD cannot follow stat.error.
        quantity_ucd = "" if quantity.endswith("residual") else infer_ucd(quantity, unit)
        return f"stat.error;{quantity_ucd}" if quantity_ucd else "stat.error"
    subject = f"{name} [{unit or ''}]"
    return next((ucd for pattern, ucd in _RULES.items() if re.fullmatch(pattern, subject)), None)
