"""Verifying a bundle, with no database. Nothing in it is executed."""

from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path

from chandlery.publishing.bundles.archive import Archive, compute_checksum, read_archive
from chandlery.publishing.bundles.comparison import (
    Comparison,
    compare_candidates,
    compare_documents,
    compare_tables,
)
from chandlery.publishing.bundles.contents import (
    CANDIDATES_NAME,
    FINGERPRINTS_NAME,
    RECORD_NAME,
    RESIDUALS_NAME,
    Contents,
    compute_input_fingerprint,
    deserialize_contents,
    dump_record,
    get_input_name,
    parse_csv,
)
from chandlery.publishing.bundles.derived_files import build_derived_files
from chandlery.publishing.bundles.recomputation import recompute_contents
from chandlery.publishing.record import RunRecord
from chandlery.ranking.runs.verification import TOLERANCE
from chandlery.results.formats import OutputFormat, render_table
from chandlery.results.table import ResultTable
from chandlery.samples.screening import parse_screening_note
from chandlery_pipelines.errors import ChandleryError

_DESCRIPTIONS = {
    "file": "The file in the bundle",
    "same": "It is intact, and agrees with the new computation",
    "largest_difference": "Absolute, or relative for values above one",
    "fault": "What is wrong with it",
}

_KEYS_SINCE_FIRST_RELEASE = (
    *("nested_repeats", "gain_limit", "p_value", "required_n", "attempts", "adjusted_p_value"),
)


def verify_bundle(path: Path) -> ResultTable:
    """Return a row for each file, whose ``same`` should be true.

    Raises ChandleryError if the bundle is too damaged to be computed again.
    """
    archive = read_archive(path)
    contents = deserialize_contents(archive.files)
    try:
        comparisons = dict(_compare_contents(archive, contents))
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise ChandleryError(
            f"The files of {path.name} contradict each other: {error!r}"
        ) from error
    rows = []
    for name in sorted({*comparisons, *archive.files, *archive.checksums}):
        comparison = comparisons.get(name, Comparison())
        fault = comparison.fault or _check_integrity(archive, name, name in comparisons)
        rows.append((name, fault is None, comparison.largest_difference, fault))
    notes = _describe_outcome(archive, contents.record, sum(not row[1] for row in rows))
    return ResultTable(list(_DESCRIPTIONS), rows, notes=notes, descriptions=_DESCRIPTIONS)


def _compare_contents(archive: Archive, contents: Contents) -> Iterator[tuple[str, Comparison]]:
    """Check the primary files within the tolerance, and the others against the primary ones.

    A printed number is thus never compared with one that another processor has rounded.
    """
    yield FINGERPRINTS_NAME, Comparison()
    fingerprints = archive.files.get(FINGERPRINTS_NAME, b"").split()
    for run_id, inputs in contents.inputs.items():
        is_same = compute_input_fingerprint(inputs).encode() in fingerprints
        fault = None if is_same else "Its values differ from those that were exported."
        yield get_input_name(run_id), Comparison(fault=fault)
    expected = recompute_contents(contents)
    optional_keys = _KEYS_SINCE_FIRST_RELEASE if contents.record.is_from_first_release else ()
    comparison = compare_documents(
        dump_record(contents.record), dump_record(expected.record), optional_keys
    )
    yield (
        RECORD_NAME,
        comparison if comparison.fault else _check_counts(contents.record, comparison),
    )
    yield CANDIDATES_NAME, compare_candidates(contents.candidates, expected.candidates)
    # Names pass through CSV on both sides, since it prefixes those that look like formulas.
    residuals = parse_csv(render_table(expected.residuals, OutputFormat.CSV), RESIDUALS_NAME)
    key_columns = ("run_id", "family", "name")
    yield RESIDUALS_NAME, compare_tables(contents.residuals, residuals, key_columns)
    for name, content in build_derived_files(contents).items():
        yield name, _compare_file(name, archive.files.get(name, content), content)


def _check_counts(record: RunRecord, comparison: Comparison) -> Comparison:
    for part in record.parts:
        counts = parse_screening_note(part.screening)
        remaining_count = counts.total_count - sum(counts.removed.values())
        if not remaining_count == counts.member_count == part.n + len(part.left_out):
            return Comparison(fault=f"The counts of the cuts of run {part.run_id} do not add up.")
    return comparison


def _compare_file(name: str, stated: bytes, expected: bytes) -> Comparison:
    if stated == expected:
        return Comparison()
    if name.endswith(".csv"):
        return compare_tables(parse_csv(stated, name), parse_csv(expected, name))
    stated_words, expected_words = (
        [*item.decode(errors="replace").split(), "nothing"] for item in (stated, expected)
    )
    for stated_word, expected_word in zip(stated_words, expected_words, strict=False):
        if stated_word != expected_word:
            return Comparison(fault=f"It has {stated_word:.40} in place of {expected_word:.40}")
    return Comparison()


def _check_integrity(archive: Archive, name: str, is_expected: bool) -> str | None:
    if name not in archive.files:
        return "It is missing."
    if name not in archive.checksums or not (is_expected or name.startswith("figures/")):
        return "It is not part of the bundle."
    if compute_checksum(archive.files[name]) != archive.checksums[name]:
        return "Its checksum differs from the manifest's."
    return None


def _describe_outcome(archive: Archive, record: RunRecord, fault_count: int) -> list[str]:
    if not fault_count:
        return [
            f"Run {record.run_id} gives the same numbers from the bundle's inputs, within "
            f"{TOLERANCE:g}. The figures were checked only by their checksums."
        ]
    return [
        f"The bundle does not verify: {fault_count} of its files failed. Run {record.run_id} was "
        f"computed by version {record.version}, and this is version {version('chandlery')}."
    ]
