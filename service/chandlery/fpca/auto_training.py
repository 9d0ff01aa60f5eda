"""Automatic training, which is enabled until a user selects a basis."""

import logging
from collections.abc import Sequence

from sqlalchemy import Connection, text

from chandlery.fpca.bases import activate_basis, lock_basis_exclusive, train_survey_basis
from chandlery.fpca.status import count_missing_curves
from chandlery_pipelines.errors import CannotDerive

log = logging.getLogger(__name__)

CHANGED_FRACTION = 0.1
"""Retrain once this fraction of the training light curves is new or changed."""
COUNT_CHANGE_FRACTION = 0.01
"""Also retrain once their count has changed by this fraction since the last training, in any number
of steps. It is small, so that the order of loading has little effect."""


def train_if_due(conn: Connection, target_ids: Sequence[int]) -> None:
    """Train a basis if needed. This runs after every change, so the check must be cheap."""
    _finish_upgrade(conn)
    if count_missing_curves(conn) == 0 or _needs_retraining(conn):
        try:
            basis = train_survey_basis(conn)
        except CannotDerive as error:
            log.warning("No FPCA basis could be trained: %s", error)
        else:
            lock_basis_exclusive(conn)
            # A user may have selected a basis during the training.
            if conn.scalar(text("SELECT automatic FROM store.fpca_choice")) is not False:
                activate_basis(conn, basis, automatic=True)
    conn.execute(
        text("""
            UPDATE store.fpca_choice SET checked_up_to = latest
            FROM (SELECT max(derivation_id) FROM store.fpca_light_curve) AS now (latest)
            WHERE automatic AND latest > checked_up_to
        """)
    )


def _finish_upgrade(conn: Connection) -> None:
    """Count the light curves that an upgrade has recomputed, added or removed as unchanged."""
    conn.execute(
        text("""
            UPDATE store.fpca_choice
            SET is_upgrading = false, (scored_up_to, checked_up_to, n_trainable) = (
                SELECT coalesce(max(derivation_id), 0), coalesce(max(derivation_id), 0),
                       count(*) FILTER (WHERE trainable)
                FROM store.fpca_light_curve)
            WHERE is_upgrading
        """)
    )


def _needs_retraining(conn: Connection) -> bool:
    """Compare the training light curves with those of the last training."""
    choice = conn.execute(text("SELECT * FROM store.fpca_choice WHERE automatic")).first()
    if choice is None:
        return False
    training_count_query = text("""
        SELECT count(*), count(*) FILTER (WHERE derivation_id > :since)
        FROM store.fpca_light_curve WHERE trainable
    """)
    training_count, changed_count = conn.execute(
        training_count_query, {"since": choice.scored_up_to}
    ).one()
    if abs(training_count - choice.n_trainable) >= max(2, COUNT_CHANGE_FRACTION * training_count):
        return True
    if changed_count < max(2, CHANGED_FRACTION * training_count):
        return False
    # A new point changes one light curve, and must not cost a training.
    changed_supernova_query = text("""
        SELECT count(DISTINCT (SELECT supernova_id FROM store.derivation
                               WHERE derivation_id = curve.derivation_id)) > 1
        FROM store.fpca_light_curve AS curve WHERE derivation_id > :since
    """)
    return bool(conn.scalar(changed_supernova_query, {"since": choice.checked_up_to}))
