"""``chandlery ingest``."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from chandlery.cli.options import WaitOption, add_dataclass_options
from chandlery.cli.output import CommandFailed, print_result, show_progress, wait_for_workers
from chandlery.cli.privileges import run_unprivileged
from chandlery.results.table import ResultTable
from chandlery_pipelines.options import ReadOptions

commands = typer.Typer()


@commands.command()
@run_unprivileged("paths", needs_servers=lambda arguments: not arguments["dry_run"])
@print_result
@add_dataclass_options(ReadOptions, parameter="read_options")
def ingest(
    paths: Annotated[list[Path], typer.Argument(help="Files, directories or archives.")],
    read_options: dict[str, Any],
    wait: WaitOption = True,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show how each is read.")] = False,
    by_file: Annotated[bool, typer.Option("--by-file", help="Report each file.")] = False,
) -> ResultTable:
    """Store spectra, photometry, catalogs and calibrations.

    The options supply what a file does not state. Ingesting a file again with other options
    corrects how it is read.
    """
    from chandlery.backend import Backend
    from chandlery.ingest.pipeline import ingest_paths
    from chandlery.ingest.preview import preview_ingest
    from chandlery.ingest.report import summarize_ingest, tabulate_files
    from chandlery.ingest.result import FileStatus
    from chandlery.spectra.classification.report import describe_new_objects
    from chandlery_pipelines.readers.discovery.files import count_files

    options = ReadOptions(**read_options)
    if dry_run:
        table = preview_ingest(paths, options)
        has_refusals = FileStatus.REFUSED in table["state"]
    else:
        backend = Backend()
        with show_progress("Storing") as update_progress:
            file_count = count_files(paths)
            result = ingest_paths(backend, paths, options, lambda n: update_progress(n, file_count))
        if wait:
            wait_for_workers(backend)
        table = (
            tabulate_files(result)
            if by_file
            else backend.run_with_retry(lambda conn: summarize_ingest(conn, result))
        )
        quick_looks = [look.description for look in describe_new_objects(backend, result)]
        table = replace(table, notes=[*table.notes, *quick_looks])
        has_refusals = bool(result.select_files(FileStatus.REFUSED))
    if has_refusals:
        raise CommandFailed(table)
    return table
