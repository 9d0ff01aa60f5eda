"""Each feature through each interface, on simulated surveys of 500 and 5,000 supernovae.

Two other sizes can be given as arguments.
"""

import random
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path

import psycopg

from benchmarks.features import INTERFACES, NAME, build_features, open_clients
from benchmarks.harness import format_duration, format_goal, print_header, print_row
from benchmarks.resources import measure_usage
from benchmarks.surveys import create_temporary_survey, open_programme
from chandlery.access import users

MAX_PAGE_GROWTH = 2
SAMPLE_PAGES = ("Sample",)
"""The features whose pages build a sample, and so may grow with it."""
PROCESS_ROLES = dict(zip(INTERFACES, ("command", "Python", "database", "web", "web"), strict=True))
"""The role of the process whose memory is reported for each interface."""
QUERIES = [
    f"SELECT * FROM survey.lookup('{NAME}')",
    "SELECT count(*) FROM survey.supernova",
    *(
        f"SELECT * FROM survey.{view} WHERE name = '{NAME}'"
        for view in ("photometry", "indicator", "salt_fit")
    ),
]


@contextmanager
def apply_query_load(bench):
    """Keep twenty clients querying during the block. An error in any ends the benchmark."""
    urls = [users.add_user(bench.backend, f"crowd{n}").connection_string for n in range(4)]
    stop_event = threading.Event()

    def run_client(number):
        query_count = 0
        with psycopg.connect(urls[number % len(urls)], autocommit=True) as conn:
            while not stop_event.wait(0.2):
                query_count += conn.execute(random.choice(QUERIES)).fetchall() is not None
        return query_count

    with ThreadPoolExecutor(20) as pool:
        counts = pool.map(run_client, range(20))
        try:
            yield
        finally:
            stop_event.set()
        print(f"Twenty clients had {sum(counts):,} queries answered during an ingest, no error.")


def measure_when_idle(bench, operation):
    """Return the usage of the best of two to seven calls, or None if the operation fails."""
    usages = []
    while len(usages) < 2 or (len(usages) < 7 and sum(u.seconds for u in usages) < 1):
        bench.wait_until_idle()
        try:
            usages.append(measure_usage([bench], operation))
        except Exception as error:
            print(f"Failed: {error}", file=sys.stderr)
            return None
    return min(usages, key=lambda usage: usage.seconds)


def measure_features(bench):
    """Yield each feature's label, and its usage by interface."""
    with open_clients(bench) as clients, tempfile.TemporaryDirectory() as directory:
        for label, operations in build_features(clients, Path(directory)).items():
            yield (
                label,
                {key: measure_when_idle(bench, call) for key, call in operations.items() if call},
            )


def measure_survey(size, has_query_load=False):
    with open_programme(size) as programme, create_temporary_survey() as bench:
        with apply_query_load(bench) if has_query_load else nullcontext():
            bench.ingest_programme(programme)
        bench.run_cli("rank", "--repeats=1")
        yield from measure_features(bench)


def format_cell(interface, small, large):
    if interface not in large:
        return ""
    if not (small[interface] and large[interface]):
        return "**failed**"
    durations = (format_duration(usages[interface].seconds) for usages in (small, large))
    return (
        f"{' → '.join(durations)}, {large[interface].peak_megabytes[PROCESS_ROLES[interface]]} MB"
    )


def main():
    small_size, large_size = map(int, sys.argv[1:] or (500, 5000))
    small, large = dict(measure_survey(small_size, has_query_load=True)), {}
    print(f"Each cell: the time at {small_size:,} → at {large_size:,} supernovae, and peak memory")
    print_header("Feature", *INTERFACES, "Page's growth", "Goal")
    with closing(measure_survey(large_size)) as results:
        for label, usages in results:
            large[label] = usages
            growth_cells = "", ""
            if usages.get("Web") and small[label]["Web"]:
                growth = usages["Web"].seconds / small[label]["Web"].seconds
                goal = format_goal(MAX_PAGE_GROWTH, growth <= MAX_PAGE_GROWTH)
                growth_cells = f"{growth:.1f}×", "" if label in SAMPLE_PAGES else goal
            cells = [format_cell(interface, small[label], usages) for interface in INTERFACES]
            print_row(label, *cells, *growth_cells)
    sys.exit(any(None in usages.values() for usages in (*small.values(), *large.values())))


if __name__ == "__main__":
    main()
