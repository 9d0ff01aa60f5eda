"""Training, importing, storing and activating bases."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import batched
from pathlib import Path

import numpy as np
from sqlalchemy import Connection, select, text

from chandlery.backend import Backend
from chandlery.db.bulk import Record, insert_records, insert_returning_ids
from chandlery.fpca.current_basis import StoredBasis
from chandlery.fpca.curves import load_curves
from chandlery.fpca.stage import STAGE, build_score_jobs
from chandlery.fpca.tables import BasisRow, TemplateRow
from chandlery.work import queue, task_types
from chandlery.work.derivation import reconcile_stage
from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.fpca.basis import Basis, Template
from chandlery_pipelines.fpca.curves import BandCurve
from chandlery_pipelines.fpca.settings import BasisKind
from chandlery_pipelines.fpca.training.published import read_published_basis
from chandlery_pipelines.fpca.training.train import estimate_basis_priors, train_basis

BATCH_SIZE = 256
"""Supernovae whose light curves are loaded at a time."""
MAX_THREAD_COUNT = 4
"""More would only wait for the interpreter lock."""


def train_and_activate_basis(conn: Connection, kind: BasisKind = BasisKind.SPECIFIC) -> int:
    """Train a basis on the current light curves, activate it and return its number."""
    return activate_basis(conn, train_survey_basis(conn, kind))


def train_survey_basis(conn: Connection, kind: BasisKind = BasisKind.SPECIFIC) -> Basis:
    return train_basis(load_training_curves(conn), kind, _get_thread_count(conn))


def import_and_activate_basis(
    conn: Connection, directory: Path, kind: BasisKind = BasisKind.SPECIFIC
) -> int:
    """Activate the published functions, with a prior estimated from the survey's light curves."""
    return activate_basis(
        conn,
        estimate_basis_priors(read_published_basis(directory, kind), load_training_curves(conn)),
        published=True,
    )


def activate_stored_basis(conn: Connection, number: int) -> int:
    """Activate the stored basis ``number``."""
    definition = conn.execute(select(BasisRow.definition).where(BasisRow.basis == number)).scalar()
    if definition is None:
        raise ChandleryError(f"There is no basis {number}. See `chandlery fpca bases`.")
    return activate_basis(conn, Basis.from_json(definition))


def load_training_curves(conn: Connection) -> list[BandCurve]:
    return [
        band
        for batch_ids in _load_supernova_batches(conn)
        for curves in load_curves(conn, batch_ids)
        if curves.has_training_type
        for band in curves.bands
    ]


def lock_basis_exclusive(conn: Connection) -> None:
    """Wait for the scoring transactions, and block new ones. Readers are not blocked."""
    conn.execute(text("LOCK TABLE store.fpca_choice IN EXCLUSIVE MODE"))


def activate_basis(
    conn: Connection, basis: Basis, *, published: bool = False, automatic: bool = False
) -> int:
    """Rescore every light curve. The commit makes the basis and its scores current together."""
    lock_basis_exclusive(conn)
    stored = StoredBasis(_store_basis(conn, basis, published), basis)
    with ThreadPoolExecutor(_get_thread_count(conn)) as executor:
        for batch_ids in _load_supernova_batches(conn):
            derivations = build_score_jobs(conn, batch_ids, stored)
            reconcile_stage(conn, STAGE, batch_ids, derivations, executor)
    conn.execute(text("DELETE FROM store.fpca_choice"))
    conn.execute(
        text("""
            INSERT INTO store.fpca_choice
                (basis, automatic, scored_up_to, checked_up_to, n_trainable)
            SELECT :basis, :automatic, coalesce(max(derivation_id), 0),
                   coalesce(max(derivation_id), 0), count(*) FILTER (WHERE trainable)
            FROM store.fpca_light_curve
        """),
        {"basis": stored.number, "automatic": automatic},
    )
    # A change of basis suspends the forward records that use scores, or resumes those that were
    # frozen with this basis.
    queue.enqueue_tasks(conn, task_types.FORWARD_RECORD)
    return stored.number


def _get_thread_count(conn: Connection) -> int:
    """Use the cores of the other workers, which have no light curves to score meanwhile."""
    return min(Backend.from_connection(conn).settings.workers, MAX_THREAD_COUNT)


def _load_supernova_batches(conn: Connection) -> Iterator[Sequence[int]]:
    ids = conn.scalars(text("SELECT supernova_id FROM store.supernova ORDER BY 1")).all()
    return batched(ids, BATCH_SIZE, strict=False)


def _store_basis(conn: Connection, basis: Basis, published: bool) -> int:
    """Store ``basis`` and return its number. An identical stored basis is reused."""
    definition = basis.to_json()
    if existing_number := conn.scalar(
        select(BasisRow.basis).where(BasisRow.definition == definition)
    ):
        return existing_number
    row = {"kind": basis.kind.value, "published": published, "definition": definition}
    (number,) = insert_returning_ids(conn, BasisRow, [row])
    rows = [
        _build_template_row(number, band, template) for band, template in basis.templates.items()
    ]
    insert_records(conn, TemplateRow, rows)
    return number


def _build_template_row(number: int, band: str, template: Template) -> Record:
    mean, *components = template.evaluate_functions(template.phases).T
    return {
        "basis": number,
        "band": band,
        "n_curves": template.n_curves,
        "scatter": template.scatter,
        "roughness_penalty": template.roughness_penalty,
        "nuclear_penalty": template.nuclear_penalty,
        "score_mean": template.score_mean,
        "score_sd": np.sqrt(template.score_cov.diagonal()),
        "roughness": template.roughness.ravel(),
        "phase": template.phases,
        "mean": mean,
        **{f"component{k}": component for k, component in enumerate(components, 1)},
    }
