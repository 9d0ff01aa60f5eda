"""Start-up time of the quickest commands, against importing only their required libraries."""

import sys
from functools import partial

from benchmarks.harness import measure_best_time, report_slowdown
from benchmarks.surveys import create_temporary_survey

CASES = [
    (["--help"], "typer", "Usage"),
    (["status"], "typer, sqlalchemy, psycopg", "running"),
    (["sql", "SELECT 6 * 7"], "typer, sqlalchemy, psycopg", "42"),
]


def main():
    with create_temporary_survey() as survey:
        for arguments, imports, expected in CASES:
            seconds, output = measure_best_time(partial(survey.run_cli, *arguments), repeats=7)
            assert expected in output
            import_only = partial(survey.run_command, sys.executable, "-c", f"import {imports}")
            baseline, _ = measure_best_time(import_only, repeats=7)
            report_slowdown(
                f"chandlery {arguments[0]}", seconds, f"importing {imports}", baseline, limit=3
            )


if __name__ == "__main__":
    main()
