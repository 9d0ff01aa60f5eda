"""The example queries that clients offer in a menu."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Example:
    name: str
    tables: tuple[str, ...]
    query: str


EXAMPLES = (
    Example(
        "Cone search",
        ("survey.supernova",),
        "SELECT name, ra, dec, z_cmb,\n"
        "       DISTANCE(POINT('ICRS', ra, dec), POINT('ICRS', 187.7, 12.4)) AS separation\n"
        "FROM survey.supernova\n"
        "WHERE 1 = CONTAINS(POINT('ICRS', ra, dec), CIRCLE('ICRS', 187.7, 12.4, 6))\n"
        "ORDER BY separation",
    ),
    Example(
        "Light curve fits and redshifts",
        ("survey.salt_fit", "survey.supernova"),
        "SELECT s.name, s.z_cmb, f.mb, f.x1, f.c\n"
        "FROM survey.salt_fit AS f JOIN survey.supernova AS s USING (supernova_id)\n"
        "WHERE f.preferred = 1 AND f.passes = 1",
    ),
    Example(
        "Flux ratios near maximum",
        ("survey.spectrum",),
        "SELECT name, phase,\n"
        "       chandlery_flux_ratio(spectrum_id, 6420, 4430) AS ratio,\n"
        "       chandlery_flux_ratio_err(spectrum_id, 6420, 4430) AS ratio_err\n"
        "FROM survey.spectrum\n"
        "WHERE phase BETWEEN -2.5 AND 2.5",
    ),
    Example(
        "Silicon velocities",
        ("survey.indicator",),
        "SELECT name, phase, measured, measured_err\n"
        'FROM survey."indicator"\n'
        "WHERE \"indicator\" = 'v_abs_si6355' AND measured IS NOT NULL",
    ),
    Example(
        "Best models of the latest run",
        ("survey.ranking",),
        "SELECT TOP 10 family, model, wrms, delta, delta_err\n"
        "FROM survey.ranking\n"
        "WHERE run_id IN (SELECT MAX(run_id) FROM survey.ranking)\n"
        "ORDER BY wrms",
    ),
)
