"""The stages of derived data for a supernova, in dependency order."""

from collections.abc import Callable, Iterable, Sequence

from sqlalchemy import Connection

from chandlery.config import SurveyConfig, load_config
from chandlery.fpca.stage import plan_scores
from chandlery.lightcurves import stages as lightcurves
from chandlery.lightcurves.forecast import plan_forecasts
from chandlery.lines.classification import plan_classes
from chandlery.lines.stage import plan_lines
from chandlery.spectra.observations import cache_spectra
from chandlery.spectra.stage import plan_spectra
from chandlery.spectra.vetting.stage import plan_vetting
from chandlery.supernovae.lookup import load_supernovae
from chandlery.work.derivation import Derivation, reconcile_stage
from chandlery_pipelines.catalog.consensus import Supernova

type StagePlanner = Callable[[Connection, dict[int, Supernova], SurveyConfig], Iterable[Derivation]]

STAGES: dict[str, StagePlanner] = {
    "salt": lightcurves.plan_fits,
    "salt combined": lightcurves.plan_combined_fits,
    "rest frame": lightcurves.plan_rest_curves,
    "forecast": plan_forecasts,
    "spectra": plan_spectra,
    "vetting": plan_vetting,
    "lines": plan_lines,
    "classes": plan_classes,
    "fpca": plan_scores,
}
"""By the stage's stored name. Each planner sees what the earlier stages have stored."""


def refresh_supernovae(conn: Connection, supernova_ids: Sequence[int]) -> None:
    supernovae = load_supernovae(conn, supernova_ids)
    config = load_config(conn)
    with cache_spectra(conn):
        for stage, plan_stage in STAGES.items():
            reconcile_stage(conn, stage, supernova_ids, plan_stage(conn, supernovae, config))
