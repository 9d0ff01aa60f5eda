"""Runs on two workers against one, and their size in the database."""

from sqlalchemy import text

from benchmarks.harness import measure_best_time, report_speedup
from benchmarks.ranking_samples import simulate_sample
from benchmarks.surveys import create_temporary_survey
from chandlery.ranking.execution import chunks
from chandlery.ranking.request import RunRequest, RunType, build_selection
from chandlery.ranking.runs.leaderboard import load_leaderboard_table
from chandlery.ranking.runs.storage import FrozenRequest, create_run
from chandlery.samples.cuts import Cuts
from chandlery_pipelines.ranking.models import DEFAULT_FAMILIES

SAMPLE_SIZES = (200, 1000)
TABLE_SIZES = text("""
    SELECT sum(pg_total_relation_size(oid)) FILTER (WHERE relname <> 'run_input'),
           sum(pg_total_relation_size(oid)) FILTER (WHERE relname = 'run_input')
    FROM pg_class WHERE relnamespace = CAST('store' AS regnamespace) AND relkind = 'r'
      AND relname ~ '^run' AND relname <> 'run_piece'
""")


def run_on_workers(backend, sample, **scoring_options):
    request = RunRequest(build_selection(RunType.RANK, DEFAULT_FAMILIES, scoring_options), Cuts())
    with backend.begin() as conn:
        run_id = create_run(conn, FrozenRequest(request, sample, {}, "Simulated.", ()))
        chunks.advance_runs(conn, [run_id])
    chunks.wait_for_runs(backend, [run_id], lambda completed_count, total_count: None)


def measure_run(sample, workers):
    with create_temporary_survey(workers=workers) as bench:
        backend = bench.backend
        # A warm-up run, so that each worker has loaded the kernels.
        run_on_workers(backend, simulate_sample(30), repeats=1)
        initial_sizes = backend.run_with_retry(lambda conn: conn.execute(TABLE_SIZES).one())
        seconds, _ = measure_best_time(lambda: run_on_workers(backend, sample), repeats=1)
        with backend.open_snapshot() as conn:
            sizes = [
                b - a for a, b in zip(initial_sizes, conn.execute(TABLE_SIZES).one(), strict=True)
            ]
            return seconds, load_leaderboard_table(conn, top=10_000).rows, sizes


def main():
    for sample in map(simulate_sample, SAMPLE_SIZES):
        serial_seconds, serial_rows, sizes = measure_run(sample, workers=1)
        parallel_seconds, parallel_rows, _ = measure_run(sample, workers=2)
        assert parallel_rows == serial_rows
        label = f"Default run of {len(sample):,} supernovae on two workers"
        report_speedup(label, parallel_seconds, "one worker", serial_seconds, 1.7)
        results, inputs = (float(size) / 1e6 for size in sizes)
        print(f"Its results take {results:.2f} MB, its inputs {inputs:.2f} MB")


if __name__ == "__main__":
    main()
