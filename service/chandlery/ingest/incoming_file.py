"""One file during ingest: hashed, parsed, and checked for what the survey requires."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from chandlery.ingest.option_scope import NO_USER_OPTIONS, UserOptions
from chandlery.ingest.read_options import deserialize_read_options, serialize_read_options
from chandlery.results.text import replace_control_characters
from chandlery_pipelines.errors import BadFile, ChandleryError
from chandlery_pipelines.lightcurves.salt.model import load_model
from chandlery_pipelines.names import make_name_key
from chandlery_pipelines.readers.registry import read_file
from chandlery_pipelines.readers.source import SourceFile
from chandlery_pipelines.readers.versions import get_reader_version
from chandlery_pipelines.records import Claim, Reading

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class IncomingFile:
    source: SourceFile
    sha256: str
    options: dict[str, Any]
    """The serialized read options."""
    scopes: dict[str, int]
    """The `OptionScope` of each option."""
    notes: Sequence[str] = ()
    reading: Reading | None = None
    refusal: str | None = None
    required_option: str | None = None

    @property
    def file_name(self) -> str:
        return replace_control_characters(self.source.name)

    @property
    def is_parsed(self) -> bool:
        return self.reading is not None or self.refusal is not None

    @property
    def needs_calibration(self) -> bool:
        photometry = self.reading.photometry if self.reading else ()
        return any(curve.coded_bands for curve in photometry)

    def refuse(self, reason: str, required_option: str | None = None) -> IncomingFile:
        refusal = replace_control_characters(reason)
        return replace(self, reading=None, refusal=refusal, required_option=required_option)

    def to_reading_columns(self) -> dict[str, Any]:
        """Return the columns of ``store.reading`` that parsing determines."""
        format_name = self.reading.format if self.reading else None
        return {
            "format": format_name,
            "description": self.reading.description if self.reading else None,
            "refusal": self.refusal,
            "needs_calibration": self.needs_calibration,
            "reader_version": get_reader_version(format_name),
        }


def receive_file(source: SourceFile, user_options: UserOptions = NO_USER_OPTIONS) -> IncomingFile:
    # References do not affect the reading, so a new one must not have the file parsed again.
    options = serialize_read_options(replace(source.options, reference=None))
    scopes = {option: user_options.get_scope(source, option).value for option in options}
    return IncomingFile(source, hashlib.sha256(source.content).hexdigest(), options, scopes)


def parse_file(file: IncomingFile) -> IncomingFile:
    """Return ``file`` with its reading or its refusal."""
    source = replace(file.source, options=deserialize_read_options(file.options))
    try:
        reading = read_file(source)
        _validate_reading(reading)
    except BadFile as error:
        return file.refuse(str(error), error.option)
    except ChandleryError as error:
        return file.refuse(str(error))
    except Exception as error:
        log.exception("Reading %s crashed", source.path)
        return file.refuse(f"A fault in Chandlery: {error!r}")
    return replace(file, reading=_add_missing_claims(reading))


def _validate_reading(reading: Reading) -> None:
    for spectrum in reading.spectra:
        if spectrum.name is None:
            raise BadFile(
                "the file does not name its supernova: give it with --object "
                "(or --band, if this is a throughput curve)",
                option="object",
            )
        if spectrum.mjd is None:
            raise BadFile(
                f"the spectrum needs a time: give it with --mjd. Read: {reading.description}",
                option="mjd",
            )
    if reading.model:
        load_model(reading.model)  # raises if the model is incomplete or damaged


def _add_missing_claims(reading: Reading) -> Reading:
    """Add an empty claim for each name without one: only a claim creates a supernova."""
    claimed_keys = {
        make_name_key(name) for claim in reading.claims for name in (claim.name, *claim.aliases)
    }
    names = {spectrum.name for spectrum in reading.spectra if spectrum.name}
    names |= {curve.name for curve in reading.photometry}
    names |= {value.name for value in reading.published}
    claims = [Claim(name) for name in sorted(names) if make_name_key(name) not in claimed_keys]
    return replace(reading, claims=(*reading.claims, *claims))
