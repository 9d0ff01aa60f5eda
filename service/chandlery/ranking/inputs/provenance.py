"""The SALT model, dust law and FPCA basis behind a sample. Coefficients hold only for these."""

from collections.abc import Mapping

from sqlalchemy import Connection, text

from chandlery.config import load_config
from chandlery.ranking.inputs.requirements import InputRequirements

type Provenance = Mapping[str, str | int | None]
"""Stored with each run, so its keys are part of the run format."""

_LABELS = {"salt_digest": "SALT model", "dust": "dust law", "basis": "FPCA basis"}


def load_provenance(conn: Connection, requirements: InputRequirements) -> Provenance:
    row = conn.execute(
        text("""
            SELECT (SELECT model FROM survey.salt_model WHERE in_use) AS salt_model,
                   (SELECT digest FROM survey.salt_model WHERE in_use) AS salt_digest,
                   (SELECT max(basis) FROM survey.fpca_basis WHERE is_current) AS basis
        """)
    ).one()
    provenance = {
        "salt_model": row.salt_model,
        "salt_digest": row.salt_digest,
        "dust": load_config(conn).dust.value,
    }
    return provenance | {"basis": row.basis} if requirements.fpca else provenance


def describe_provenance_change(stored: Provenance, current: Provenance) -> str | None:
    """Name what differs, such as "SALT model". Return None if all common keys agree."""
    common_keys = [key for key in _LABELS if key in stored and key in current]
    return " and ".join(_LABELS[key] for key in common_keys if stored[key] != current[key]) or None
