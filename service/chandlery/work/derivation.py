"""Incremental computation: a stage plans its derivations, and only the changed ones are run."""

import hashlib
import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from concurrent.futures import Executor
from dataclasses import dataclass, field, fields, is_dataclass
from enum import Enum

import numpy as np
from sqlalchemy import Connection, delete, select

from chandlery.db.bulk import Record, insert_records, insert_returning_ids
from chandlery.db.errors import DATABASE_ERRORS
from chandlery.db.models import Model
from chandlery.work.tables import DerivationRow
from chandlery_pipelines.errors import CannotDerive, MissingInput

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class DerivedRows:
    """A derivation's rows, without their ``derivation_id``, and why any are missing."""

    rows: Mapping[type[Model], Sequence[Record]] = field(default_factory=dict)
    problem: Exception | None = None


@dataclass(frozen=True, slots=True)
class Derivation:
    """One unit of derived data that should exist."""

    supernova_id: int
    key: str
    """Unique among the stage's derivations for this supernova."""
    subject: str | None
    """What a problem is about, after the supernova's name: a file or an instrument."""
    inputs: object
    """All that the result depends on, the method's version included. See `compute_fingerprint`."""
    compute: Callable[[], DerivedRows]
    """Called only if the inputs have changed. It may raise `CannotDerive` or `MissingInput`."""


def compute_fingerprint(inputs: object) -> str:
    """Hash values, never the names of classes or fields, so that a rename invalidates nothing.

    The digest of a sequence of arrays identifies a SALT model in stored runs, and must not change.
    """
    match inputs:
        case np.ndarray():
            content = inputs.tobytes()
        case tuple() | list():
            content = "".join(f"{_encode_value(part)}," for part in inputs).encode()
        case Mapping():
            return compute_fingerprint(set(map(compute_fingerprint, inputs.items())))
        case Set():
            return compute_fingerprint(sorted(map(_encode_value, inputs)))
        case _ if is_dataclass(inputs):
            return compute_fingerprint([getattr(inputs, field.name) for field in fields(inputs)])
        case str() | bytes() | int() | float() | None | Enum() | np.generic():
            content = _encode_value(inputs).encode()
        case _:
            raise TypeError(f"inputs of type {type(inputs).__name__} have no fingerprint")
    return hashlib.blake2b(content, digest_size=16).hexdigest()


def _encode_value(value: object) -> str:
    match value:
        case Enum():
            return _encode_value(value.value)
        case np.generic():
            return repr(value.item())
        case str() | bytes() | int() | float() | None:
            return repr(value)
        case _:
            return repr(compute_fingerprint(value))


def reconcile_stage(
    conn: Connection,
    stage: str,
    supernova_ids: Sequence[int],
    derivations: Iterable[Derivation],
    executor: Executor | None = None,
) -> None:
    """Make ``derivations``, and no others, the stored results of ``stage`` for these supernovae.

    An ``executor`` may be given only for derivations that do not use ``conn``.
    """
    pending = {
        (
            derivation.supernova_id,
            derivation.key,
            compute_fingerprint(derivation.inputs),
        ): derivation
        for derivation in derivations
    }
    table = DerivationRow
    stored = conn.execute(
        select(table.derivation_id, table.supernova_id, table.key, table.fingerprint).where(
            table.stage == stage, table.supernova_id.in_(supernova_ids)
        )
    )
    stale_ids = [row[0] for row in stored if not pending.pop((row[1], row[2], row[3]), None)]
    results = list((executor.map if executor else map)(_compute_safely, pending.values()))

    if stale_ids:
        conn.execute(delete(table).where(table.derivation_id.in_(stale_ids)))
    records = [
        {"supernova_id": supernova_id, "stage": stage, "key": key, "fingerprint": fingerprint}
        | {"subject": derivation.subject, **_describe_problem(result.problem)}
        for ((supernova_id, key, fingerprint), derivation), result in zip(
            pending.items(), results, strict=True
        )
    ]
    derived_rows: dict[type[Model], list[Record]] = defaultdict(list)
    for id_, result in zip(insert_returning_ids(conn, table, records), results, strict=True):
        for model, rows in result.rows.items():
            derived_rows[model] += [{"derivation_id": id_, **row} for row in rows]
    for model, rows in derived_rows.items():
        insert_records(conn, model, rows)


def _compute_safely(derivation: Derivation) -> DerivedRows:
    try:
        return derivation.compute()
    except CannotDerive as problem:
        return DerivedRows(problem=problem)
    except (*DATABASE_ERRORS, MemoryError):
        raise
    except Exception as error:
        # A bug triggered by one spectrum must not block the rest of its supernova's data.
        log.exception(
            "Deriving %s of supernova %s crashed", derivation.key, derivation.supernova_id
        )
        return DerivedRows(problem=error)


def _describe_problem(problem: Exception | None) -> dict[str, str | None]:
    match problem:
        case None:
            return {"state": "done", "reason": None}
        case MissingInput():
            return {"state": "waiting", "reason": str(problem)}
        case CannotDerive():
            return {"state": "impossible", "reason": str(problem)}
        case _:
            return {"state": "crashed", "reason": f"A fault in Chandlery: {problem!r}"}
