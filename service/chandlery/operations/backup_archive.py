"""Reading the rows and sequence values out of a pg_dump archive, without running any of its SQL."""

import contextlib
import itertools
import re
import subprocess
import tempfile
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from chandlery.servers.executables import (
    CONDA_POSTGRES_VERSION,
    MIN_POSTGRES_VERSION,
    find_postgres_clients,
)
from chandlery.servers.home import Home
from chandlery.settings import Settings
from chandlery_pipelines.errors import ChandleryError

_MAGIC = b"PGDMP"
_MIN_CLIENT_VERSIONS = {(1, 14): MIN_POSTGRES_VERSION, (1, 15): 16, (1, 16): 17}
"""By the archive's format version, which depends on the pg_dump that wrote it."""

_COPY = re.compile(r"COPY \w+\.(.+?) (?:\((.*)\))? FROM stdin;")
_SETVAL = re.compile(r"SELECT pg_catalog\.setval\('store\.(\w+)', (\d+), (true|false)\);")
_ENCODING = re.compile(r"SET client_encoding = '(\w+)';")
_END_OF_ROWS = b"\\.\n"
_LISTED_OBJECT = re.compile(
    r"^\d+; \d+ \d+ (TABLE|VIEW|MATERIALIZED VIEW|FUNCTION|PROCEDURE) (?!DATA )(\S+) (.+) ",
    re.MULTILINE,
)


@dataclass(frozen=True, slots=True)
class TableData:
    name: str
    columns: list[str]
    encoding: str
    rows: Iterator[bytes]
    """Lines in the text format of COPY. They are valid until the next item is read."""


@dataclass(frozen=True, slots=True)
class SequenceValue:
    name: str
    last_value: int
    is_called: bool


class BackupArchive:
    """A file made by `chandlery backup`, on any supported version of PostgreSQL."""

    def __init__(self, settings: Settings, path: Path) -> None:
        with path.open("rb") as file:
            header = file.read(len(_MAGIC) + 2)
        if header[:-2] != _MAGIC:
            raise ChandleryError(f"{path} is not a file made by `chandlery backup`.")
        major = _MIN_CLIENT_VERSIONS.get((header[-2], header[-1]), CONDA_POSTGRES_VERSION)
        self._program = find_postgres_clients(settings, major) / "pg_restore"
        self._home = Home(settings.home)
        self._path = path

    def list_objects(self) -> list[tuple[str, str, str]]:
        """Return the type, schema and name of each table, view and function."""
        with self._run_pg_restore("--list") as output:
            return _LISTED_OBJECT.findall(output.read().decode(errors="replace"))

    def read_revision(self) -> str | None:
        """Return the schema revision, or None if the archive has none."""
        revisions = [
            row.decode(errors="replace").strip()
            for item in self._iter_items("--table=alembic_version")
            if isinstance(item, TableData)
            for row in item.rows
        ]
        return revisions[0] if len(revisions) == 1 else None

    def iter_data(self) -> Generator[TableData | SequenceValue]:
        """Yield the contents of the schema ``store``. Raises at the end if they are incomplete."""
        return self._iter_items("--schema=store")

    def _iter_items(self, selection: str) -> Generator[TableData | SequenceValue]:
        encoding = "UTF8"
        with self._run_pg_restore("--data-only", "--file=-", selection) as output:
            for line in output:
                statement = line.decode(errors="replace").rstrip()
                if match := _COPY.fullmatch(statement):
                    rows = itertools.takewhile(_is_complete_row, output)
                    columns = [name.strip('"') for name in (match[2] or "").split(", ")]
                    yield TableData(match[1].strip('"'), columns, encoding, rows)
                    for _ in rows:  # those that the caller skipped
                        pass
                elif match := _SETVAL.fullmatch(statement):
                    yield SequenceValue(match[1], int(match[2]), match[3] == "true")
                elif match := _ENCODING.fullmatch(statement):
                    encoding = match[1]

    @contextlib.contextmanager
    def _run_pg_restore(self, *arguments: str) -> Iterator[IO[bytes]]:
        """Yield the output of pg_restore, which has no connection and does not run as root."""
        with self._path.open("rb") as archive, tempfile.TemporaryFile() as stderr:
            with subprocess.Popen(
                [self._program, *arguments],
                stdin=archive,
                stdout=subprocess.PIPE,
                stderr=stderr,
                **self._home.get_process_options(),
            ) as process:
                assert process.stdout is not None
                yield process.stdout
            if process.returncode != 0:
                stderr.seek(0)
                reason = stderr.read().decode(errors="replace").strip()
                raise ChandleryError(f"{self._path} is damaged ({reason}).")


def _is_complete_row(line: bytes) -> bool:
    """The last line is incomplete if pg_restore has failed, which is the error to report."""
    return line != _END_OF_ROWS and line.endswith(b"\n")
