"""Survey-wide settings that derived data depend on. Their names are documented, and stored."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass

from pydantic import TypeAdapter
from sqlalchemy import Connection, text

from chandlery.db.locks import lock_inputs
from chandlery.results.table import ResultTable
from chandlery.supernovae.invalidation import enqueue_all_supernovae
from chandlery.validation import translate_validation_errors
from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.lightcurves.dust import Dust

SITE_KEY_PREFIX = "site."
"""Marks the keys of observing sites, which are not part of `SurveyConfig`."""


@dataclass(frozen=True, slots=True)
class SurveyConfig:
    dust: Dust = Dust.SF11_F99


_ADAPTER = TypeAdapter(SurveyConfig)


def load_config(conn: Connection) -> SurveyConfig:
    rows = conn.execute(text("SELECT key, setting FROM survey.config"))
    return _ADAPTER.validate_python(dict(rows.all()))


def load_site_settings(conn: Connection) -> dict[str, str]:
    """Load each observing site as JSON, by its key."""
    rows = conn.execute(
        text("SELECT key, setting FROM survey.config WHERE starts_with(key, :prefix) ORDER BY key"),
        {"prefix": SITE_KEY_PREFIX},
    )
    return dict(rows.all())


def list_config(conn: Connection) -> ResultTable:
    rows = [(key, str(setting)) for key, setting in asdict(load_config(conn)).items()]
    return ResultTable(("key", "setting"), [*rows, *load_site_settings(conn).items()])


def update_config(conn: Connection, settings: Mapping[str, str]) -> None:
    """Store ``settings``, and enqueue every supernova if any of them changes a value."""
    lock_inputs(conn)
    old_settings = asdict(load_config(conn))
    if unknown_keys := settings.keys() - old_settings.keys():
        raise ChandleryError(
            f"There is no setting {min(unknown_keys)!r}. There are: {', '.join(old_settings)}."
        )
    with translate_validation_errors("The setting {}".format):
        new_settings = asdict(_ADAPTER.validate_python({**old_settings, **settings}))
    if new_settings != old_settings:
        conn.execute(
            text("""
                INSERT INTO store.config VALUES (:key, :setting)
                ON CONFLICT (key) DO UPDATE SET setting = :setting
            """),
            [{"key": key, "setting": str(new_settings[key])} for key in settings],
        )
        enqueue_all_supernovae(conn)
