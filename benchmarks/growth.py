"""The main commands on simulated surveys of 5,000 and 50,000 supernovae, or of the sizes given."""

import sys
import tempfile
from functools import partial
from pathlib import Path

from sqlalchemy import text

from benchmarks.harness import format_duration, format_goal, print_header, print_row
from benchmarks.resources import measure_usage
from benchmarks.surveys import NewFileWriter, create_temporary_survey, open_programme

MAX_EXCESS_GROWTH = 1.2
"""The limit on the growth of a time, relative to that of the survey."""
MAX_ARRIVAL_GROWTH = 1.5
MAX_MEGABYTES = 4096
NEW_SPECTRUM = "One new spectrum"


def list_steps(bench, programme, directory):
    """Yield each step's label, its operation, and the number of timings to take the best of."""
    yield "`ingest`", partial(bench.ingest_programme, programme), 1
    query = text("SELECT name, t0 FROM survey.salt_fit WHERE name = 'sim0007'")
    writer = NewFileWriter(directory, *bench.backend.read(lambda conn: conn.execute(query).one()))
    yield NEW_SPECTRUM, lambda: bench.run_cli("ingest", writer.write_spectrum()), 4
    yield "`sample`", partial(bench.run_cli, "sample", "--format=csv"), 2
    for command in ("power --gain 0.3 --size 400 --trials 10", "rank --repeats 1"):
        yield f"`{command}`", partial(bench.run_cli, *command.split()), 1
    yield "`backup`", partial(bench.run_cli, "backup", directory / "backup"), 1
    (directory / "backup").unlink(missing_ok=True)
    outdate_files = text("UPDATE store.reading SET reader_version = 0 WHERE file_id % 50 = 0")
    bench.backend.write(lambda conn: conn.execute(outdate_files))
    yield "`migrate`, with 2% of the files outdated", partial(bench.run_cli, "migrate"), 1


def measure_steps(size, previous_size, previous_times):
    """Print a row for each step, and return the time of each, or None if it failed."""
    times = {}
    with (
        open_programme(size) as programme,
        create_temporary_survey() as bench,
        tempfile.TemporaryDirectory() as directory,
    ):
        for label, operation, repeats in list_steps(bench, programme, Path(directory)):
            bench.wait_until_idle()
            try:
                usages = [measure_usage([bench], operation) for _ in range(repeats)]
            except Exception as error:
                print(f"{label} failed at {size:,} supernovae: {error}", file=sys.stderr)
                times[label] = None
                continue
            usage = min(usages, key=lambda usage: usage.seconds)
            times[label] = usage.seconds
            growth_cells = "", ""
            if previous_seconds := previous_times.get(label):
                growth, limit = usage.seconds / previous_seconds, MAX_ARRIVAL_GROWTH
                if label != NEW_SPECTRUM:
                    limit = MAX_EXCESS_GROWTH * size / previous_size
                growth_cells = f"{growth:.1f}×", format_goal(limit, growth <= limit)
            print_row(
                label,
                f"{size:,}",
                format_duration(usage.seconds),
                *growth_cells,
                _describe_largest_process(usage),
            )
    return times


def _describe_largest_process(usage):
    role, megabytes = next(
        item for item in usage.peak_megabytes.most_common() if item[0] != "Python"
    )
    return f"{megabytes:,} MB ({role}){': **over the limit**' * (megabytes > MAX_MEGABYTES)}"


def main():
    print_header("Work", "Supernovae", "Time", "Growth", "Goal", "Largest process")
    previous_size, times, has_failed = None, {}, False
    for size in map(int, sys.argv[1:] or (5000, 50_000)):
        times, previous_size = measure_steps(size, previous_size, times), size
        has_failed |= None in times.values()
    sys.exit(has_failed)


if __name__ == "__main__":
    main()
