"""What the survey has already stored for a file."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from sqlalchemy import Connection, text

from chandlery.db.query import query_table
from chandlery.ingest.incoming_file import IncomingFile, parse_file
from chandlery.ingest.option_scope import OptionScope
from chandlery.results.table import ResultTable


@dataclass(frozen=True, slots=True)
class StoredFile:
    """A stored file with its current reading, or with its last one if none is current."""

    file_id: int
    reading_id: int
    file_name: str
    options: dict[str, Any]
    scopes: dict[str, int]
    past_options: list[dict[str, Any]]
    """The options of all its readings."""
    needs_calibration: bool
    format: str | None
    """None if no reader has ever accepted this reading."""
    description: str | None
    refusal: str | None
    is_retracted: bool

    def merge_stored_options(self, file: IncomingFile) -> IncomingFile:
        """Add the options of an accepted reading to those of ``file``, which take precedence."""
        if self.format is None:
            return file
        options, scopes, notes = dict(self.options), dict(self.scopes), []
        for name, value in file.options.items():
            if value == options.get(name):
                continue
            if name == "ignore":  # it accumulates, until an empty entry clears it
                entries = {*value} if "" in value else {*value, *options.get(name, ())}
                options[name], scopes[name] = sorted(entries - {""}), file.scopes[name]
            elif name == "column" and file.scopes[name] != OptionScope.MANIFEST:
                # The later of two assignments wins, and an empty one clears the earlier ones.
                earlier = [] if "" in value else options.get(name, [])
                options[name] = [*(entry for entry in earlier if entry not in value), *value]
                scopes[name] = max(file.scopes[name], scopes.get(name, 0))
            elif name == "flags" and file.scopes[name] != OptionScope.MANIFEST:
                options[name] = sorted({*value, *options.get(name, ())})
                scopes[name] = max(file.scopes[name], scopes.get(name, 0))
            elif self._was_corrected(name, value, file.scopes[name]):
                notes.append(
                    f"its {name} was corrected to {options[name]!r}, which is kept. "
                    f"To go back to {value!r}, give that for the file itself"
                )
            else:
                options[name], scopes[name] = value, file.scopes[name]
        return replace(file, options=options, scopes=scopes, notes=notes)

    def is_repeated_by(self, file: IncomingFile) -> bool:
        """Whether parsing ``file`` would only repeat what is stored."""
        changed = {name for name, value in file.options.items() if self.options.get(name) != value}
        if not self.needs_calibration:
            changed.discard("calibration")
        return self.is_retracted or not (self.refusal or changed)

    def _was_corrected(self, name: str, value: object, scope: int) -> bool:
        """Whether an earlier reading had ``value``, and an option of narrower scope replaced it."""
        was_used = any(options.get(name) == value for options in self.past_options)
        correction_scope = OptionScope(self.scopes.get(name, OptionScope.MANIFEST))
        return was_used and not OptionScope(scope).can_undo(correction_scope)


def load_stored_files(conn: Connection, files: Iterable[IncomingFile]) -> dict[str, StoredFile]:
    """Return those of ``files`` that are stored, by SHA-256."""
    rows = conn.execute(
        text("""
            SELECT DISTINCT ON (sha256) sha256, file_id, reading_id, file_name, options,
                   option_scopes, jsonb_agg(options) OVER (PARTITION BY file_id), needs_calibration,
                   format, description, refusal, file_id IN (TABLE store.retracted)
            FROM store.file JOIN store.reading USING (file_id)
            WHERE sha256 = ANY(:digests)
            ORDER BY sha256, is_current DESC, format IS NULL, reading_id DESC
        """),
        {"digests": [file.sha256 for file in files]},
    )
    return {sha256: StoredFile(*columns) for sha256, *columns in rows}


def parse_files(
    files: Iterable[IncomingFile], stored_files: Mapping[str, StoredFile], skip_known: bool
) -> Iterator[IncomingFile]:
    """Parse ``files`` with their stored options. With ``skip_known``, repeats stay unparsed."""
    for file in files:
        stored = stored_files.get(file.sha256)
        merged = stored.merge_stored_options(file) if stored else file
        is_skipped = skip_known and stored and stored.is_repeated_by(merged)
        yield file if is_skipped else parse_file(merged)


def list_recent_files(conn: Connection, count: int) -> ResultTable:
    """List the last ``count`` files, each with its supernova if it names exactly one."""
    return query_table(
        conn,
        """
        SELECT (
            SELECT min(supernova.name)
            FROM store.claim
            JOIN store.alias ON name_key = name_keys[1]
            JOIN store.supernova USING (supernova_id)
            WHERE reading_id = reading.reading_id HAVING count(DISTINCT supernova_id) = 1
        ) AS name, file_name, read_at AS received
        FROM store.reading ORDER BY reading_id DESC LIMIT :count
        """,
        count=count,
    )
