"""The report of an ingest."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from sqlalchemy import Connection, text

from chandlery.ingest.result import FileResult, FileStatus, IngestResult
from chandlery.results.table import ResultTable


def summarize_ingest(conn: Connection, result: IngestResult) -> ResultTable:
    """Count what is new, known, waiting and refused, with notes on all that needs attention."""
    new, known, refused, skipped = map(result.select_files, FileStatus)
    stored = [*new, *known]
    spectra, curves, points = zip(
        _count_contents(conn, new), _count_contents(conn, known), strict=True
    )
    repeat_count = sum(file.repeats.identical for file in new if file.repeats)
    refused_point_count = sum(file.refused_point_count for file in refused)
    refused_file_count = sum(not file.refused_point_count for file in refused)
    supernova_ids = _find_supernovae(conn, stored)
    new_count = len(set(result.new_supernovae) & set(supernova_ids))
    problems = conn.execute(
        text("""
            SELECT supernova_id, subject, stage, state, reason FROM survey.problem
            WHERE supernova_id = ANY(:ids) AND state NOT IN ('impossible', 'refused')
            ORDER BY subject, reason
        """),
        {"ids": supernova_ids},
    ).all()
    waiting = [(row.subject, row.reason) for row in problems if row.state == "waiting"]
    conflicts = [f"{row.subject}: {row.reason}" for row in problems if row.state != "waiting"]
    waiting_spectrum_count, waiting_curve_count = _count_waiting(conn, stored)

    rows = [
        ("files", len(new), len(known), None, refused_file_count),
        ("supernovae", new_count, len(supernova_ids) - new_count, None, None),
        ("spectra", *spectra, waiting_spectrum_count, None),
        ("light curves", *curves, waiting_curve_count, None),
        (
            "points",
            points[0] - repeat_count,
            points[1] + repeat_count,
            None,
            refused_point_count or None,
        ),
    ]
    notes = [
        *_group_notes("Read", ((file.name, f"{file.format}; {file.detail}") for file in new)),
        *_group_notes("Note on", ((f.name, note) for f in stored for note in _iter_notes(f))),
        *_group_notes("Skipped", ((file.name, file.detail) for file in skipped)),
        *_truncate_lines(
            [*result.notes, *_describe_possible_corrections(conn, new, supernova_ids)]
        ),
        *_group_notes("Waiting", waiting, "items"),
        *_describe_failed_dust_download(conn, new),
        *_truncate_lines(conflicts, 3),
        *(f"Refused {file.path}: {file.detail}" for file in refused),
    ]
    rows = [row for row in rows if row[0] == "files" or any(row[1:])]
    return ResultTable(("what", "new", "known", "waiting", "refused"), rows, notes=notes)


def tabulate_files(result: IngestResult) -> ResultTable:
    rows = [
        (file.path, file.state.value, file.format, "; ".join([file.detail, *_iter_notes(file)]))
        for file in result.files
    ]
    return ResultTable(("file", "state", "format", "detail"), rows, notes=result.notes)


def _iter_notes(file: FileResult) -> Iterator[str]:
    yield from file.notes
    if file.repeats and file.repeats.corrected:
        yield f"Points that correct those of an earlier file: {file.repeats.corrected}."


def _describe_possible_corrections(
    conn: Connection, files: Sequence[FileResult], supernova_ids: Sequence[int]
) -> Sequence[str]:
    """Report how each file that may or may not correct an earlier one was interpreted."""
    query = text("""
        SELECT string_agg(file_name, ' and ' ORDER BY file_name) || ' have one date and no time of '
               'day, so each is kept as an exposure. Retract any that is an older reduction.'
        FROM store.spectrum JOIN store.reading USING (reading_id) JOIN store.alias USING (name_key)
        WHERE spectrum.is_current AND 2 * mjd = floor(2 * mjd) AND supernova_id = ANY(:ids)
        GROUP BY supernova_id, mjd
        HAVING count(DISTINCT file_id) > 1
           AND bool_or(reading_id = ANY(CAST(:reading_ids AS bigint[])))
           AND min(wave_max) - max(wave_min) > 0.8 * (max(wave_max) - min(wave_min))
        UNION ALL
        SELECT new.file_name || CASE WHEN new.file_id IN (SELECT file_id FROM store.file_version)
            THEN ' is a new version of an earlier file. Where both give a property of a '
                 'supernova, it corrects that file; the rest of that file still applies.'
            ELSE ' has the name of an earlier file but repeats under half of its rows, so the '
                 'claims of both apply. If it replaces that file, run `chandlery curate retract '
                 || max(old.file_id) || '`.' END
        FROM store.reading AS new JOIN store.reading AS old USING (file_name, format)
        WHERE new.reading_id = ANY(:reading_ids) AND old.is_current
          AND old.file_id < new.file_id AND format = 'catalog'
        GROUP BY new.reading_id
    """)
    return conn.scalars(query, _get_reading_ids(files) | {"ids": supernova_ids}).all()


def _describe_failed_dust_download(conn: Connection, files: Sequence[FileResult]) -> Sequence[str]:
    """Report only an attempt that followed ``files``, so that later ingests do not repeat it."""
    query = text("""
        SELECT reason FROM store.missing_dust_map
        WHERE tried_at >= (SELECT min(read_at) FROM store.reading
                           WHERE reading_id = ANY(:reading_ids))
    """)
    return conn.scalars(query, _get_reading_ids(files)).all()


def _count_contents(conn: Connection, files: Sequence[FileResult]) -> Sequence[int]:
    """Count the spectra, light curves and accepted points of ``files``."""
    query = text("""
        SELECT (SELECT count(*) FROM store.spectrum WHERE reading_id = ANY(:reading_ids)),
               count(*),
               coalesce(sum((SELECT max(line) + 1 FROM store.point
                             WHERE light_curve_id = light_curve.light_curve_id)), 0)
               - (SELECT CAST(coalesce(sum(points), 0) AS bigint) FROM store.refused_points
                  WHERE reading_id = ANY(:reading_ids))
        FROM store.light_curve WHERE reading_id = ANY(:reading_ids)
    """)
    return conn.execute(query, _get_reading_ids(files)).one()


def _count_waiting(conn: Connection, files: Sequence[FileResult]) -> Sequence[int]:
    """Count the spectra and the light curves of ``files`` that lack an input."""
    query = text("""
        SELECT count(*) FILTER (WHERE stage = 'spectra'), count(*) FILTER (WHERE stage = 'salt')
        FROM (
            SELECT supernova_id, 'spectra' AS stage, file_name AS subject
            FROM store.current_spectrum WHERE reading_id = ANY(:reading_ids)
            UNION ALL
            SELECT supernova_id, 'salt', btrim(instrument || ' ' || dataset)
            FROM store.current_light_curve WHERE reading_id = ANY(:reading_ids)
        ) AS item
        WHERE EXISTS (
            SELECT FROM store.derivation
            WHERE (supernova_id, stage, subject, state)
                = (item.supernova_id, item.stage, item.subject, 'waiting'))
    """)
    return conn.execute(query, _get_reading_ids(files)).one()


def _find_supernovae(conn: Connection, files: Sequence[FileResult]) -> Sequence[int]:
    query = text("""
        SELECT DISTINCT supernova_id FROM store.claim JOIN store.alias ON name_key = name_keys[1]
        WHERE reading_id = ANY(:reading_ids)
    """)
    return conn.scalars(query, _get_reading_ids(files)).all()


def _get_reading_ids(files: Sequence[FileResult]) -> dict[str, list[int | None]]:
    return {"reading_ids": [file.reading_id for file in files]}


def _group_notes(prefix: str, notes: Iterable[tuple[str, str]], plural: str = "files") -> list[str]:
    """Format one line for all the subjects that share a note, the most frequent note first."""
    subjects_by_note = defaultdict(list)
    for subject, note in notes:
        subjects_by_note[note].append(subject)
    return _truncate_lines(
        [
            f"{prefix} {group[0] if len(group) == 1 else f'{len(group):,} {plural}'}: {note}"
            for note, group in sorted(subjects_by_note.items(), key=lambda item: -len(item[1]))
        ]
    )


def _truncate_lines(lines: Sequence[str], max_count: int = 8) -> list[str]:
    if len(lines) <= max_count + 1:
        return list(lines)
    ellipsis = f"... and {len(lines) - max_count} more: see `--by-file` or `chandlery problems`."
    return [*lines[:max_count], ellipsis]
