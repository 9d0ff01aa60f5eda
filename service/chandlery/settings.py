"""The location of a survey and the configuration of its servers.

Each field is read from the variable CHANDLERY_<FIELD>, then from `settings.env` in the home.
Choices that change results, such as the dust law, are in the database instead.
"""

import os
from pathlib import Path
from typing import Annotated, Any, Self

import platformdirs
from pydantic import AfterValidator, Field, PositiveFloat, PositiveInt, field_validator
from pydantic_settings import (
    BaseSettings,
    DotEnvSettingsSource,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
)

from chandlery.validation import translate_validation_errors

ENVIRONMENT_PREFIX = "CHANDLERY_"

type Directory = Annotated[Path, AfterValidator(lambda path: path.expanduser().resolve())]
type Host = Annotated[str, Field(pattern=r"^[\w.:-]+$")]
type Port = Annotated[int, Field(ge=1, le=65535)]


# Root's servers run as another user, who cannot traverse /root.
def _get_default_home() -> Path:
    is_root = os.geteuid() == 0
    return Path("/var/lib/chandlery") if is_root else platformdirs.user_data_path("chandlery")


def _get_default_cache() -> Path:
    is_root = os.geteuid() == 0
    return Path("/var/cache/chandlery") if is_root else platformdirs.user_cache_path("chandlery")


def _get_default_worker_count() -> int:
    """Return one per usable core, capped so as not to fill a large shared machine."""
    return min(os.process_cpu_count() or 1, 16)


class Settings(BaseSettings):
    """The settings of one survey's service. The manual shows each field's description."""

    model_config = SettingsConfigDict(
        env_prefix=ENVIRONMENT_PREFIX,
        env_ignore_empty=True,
        extra="ignore",
        frozen=True,
    )

    home: Directory = Field(
        default_factory=_get_default_home,
        description="The survey's directory: `~/.local/share/chandlery`, or for root "
        "`/var/lib/chandlery`.",
    )
    database_url: str | None = Field(
        default=None, repr=False, description="An existing PostgreSQL, in place of a private one."
    )
    broker_url: str | None = Field(
        default=None, repr=False, description="An existing Redis, in place of a private one."
    )
    workers: PositiveInt = Field(
        default_factory=_get_default_worker_count,
        description="Worker processes, each with one thread: one for each core, at most 16.",
    )
    downloads: bool = Field(
        default=True,
        description="Whether a missing band, model, standard star or dust map may be downloaded.",
    )

    cache: Directory = Field(
        default_factory=_get_default_cache,
        description="Where conda-forge's servers are installed: `~/.cache/chandlery`, or for root "
        "`/var/cache/chandlery`.",
    )
    machine_servers: bool = Field(
        default=True, description="If false, use conda-forge's servers instead of the machine's."
    )

    web_host: Host = Field(default="127.0.0.1", description="The web site's address.")
    web_port: Port | None = Field(
        default=None, description="The web site's port: the first free one from 8642."
    )
    sql_host: Host | None = Field(
        default=None, description="The address at which PostgreSQL accepts collaborators, if any."
    )
    sql_port: Port = Field(default=5432, description="The port at that address.")
    query_seconds: PositiveFloat = Field(
        default=120, description="The timeout of a user's query or transaction."
    )
    query_megabytes: PositiveInt = Field(
        default=1000, description="The memory limit of one login's sessions together."
    )
    idle_transaction_seconds: PositiveFloat = Field(
        default=60, description="The timeout of a user's idle transaction."
    )

    inbox: Directory | None = Field(
        default=None,
        description="The watched directory: `inbox/` in the home, or none with existing servers.",
    )
    inbox_settle_seconds: PositiveFloat = Field(
        default=60, description="How long a file must be unchanged before it is ingested."
    )

    def __init__(self, **values: Any) -> None:
        with translate_validation_errors(
            lambda field: f"The setting {ENVIRONMENT_PREFIX}{field.upper()}"
        ):
            super().__init__(**values)

    @property
    def embedded(self) -> bool:
        """Whether the survey has private servers under its home."""
        return self.database_url is None

    def copy_isolated(self, home: Path) -> Self:
        """Return settings for an embedded survey in `home` that shares no data, port or inbox."""
        return self.model_copy(
            update={"home": home.expanduser().resolve(), "web_host": "127.0.0.1"}
            | dict.fromkeys(["database_url", "broker_url", "web_port", "sql_host", "inbox"])
        )

    def to_environment(self) -> dict[str, str]:
        """Return the environment variables that pass these settings to another process."""
        fields = self.model_dump(exclude_none=True)
        return {ENVIRONMENT_PREFIX + name.upper(): str(value) for name, value in fields.items()}

    @field_validator("database_url")
    @classmethod
    def _normalize_database_url(cls, url: str | None) -> str | None:
        if url is None or ("=" in url and "://" not in url):  # psql's `host=... user=...`
            return url
        scheme, _, rest = url.partition("://")
        if scheme not in ("postgres", "postgresql", "postgresql+psycopg"):
            raise ValueError("It must have the form postgresql://USER:PASSWORD@HOST/DATABASE")
        return f"postgresql://{rest}"

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        home = Path(
            init_settings().get("home") or env_settings().get("home") or _get_default_home()
        )
        home_file_settings = DotEnvSettingsSource(settings_cls, env_file=home / "settings.env")
        return init_settings, env_settings, home_file_settings
