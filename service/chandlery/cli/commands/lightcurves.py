"""``chandlery models``."""

from pathlib import Path
from typing import Annotated

import typer

from chandlery.cli.options import WaitOption
from chandlery.cli.output import print_result, wait_for_workers
from chandlery.cli.privileges import run_unprivileged
from chandlery.results.table import ResultTable

commands = typer.Typer()
models = typer.Typer(help="Add and choose SALT light-curve models.", no_args_is_help=True)
commands.add_typer(models, name="models")


@models.command("add")
@run_unprivileged("path", needs_servers=lambda _: True)
@print_result
def add_model(
    path: Annotated[Path, typer.Argument(help="A directory or archive.")],
    reference: Annotated[
        list[str] | None, typer.Option(help="Bibcode or DOI to cite; repeat for several.")
    ] = None,
    wait: WaitOption = True,
) -> ResultTable:
    """Add a SALT2 or SALT3 model. The first one added is used until you choose another."""
    from chandlery.backend import Backend
    from chandlery.lightcurves import model_ingest, salt_models

    backend = Backend()
    model_ingest.add_model(backend, path, reference or ())
    wait_for_workers(backend, wait)
    return backend.run_with_retry(salt_models.list_models)


@models.command("list")
@print_result
def list_models() -> ResultTable:
    """List the survey's models."""
    from chandlery.backend import Backend
    from chandlery.lightcurves import salt_models

    return Backend().read(salt_models.list_models)


@models.command("use")
@print_result
def use_model(name: str, wait: WaitOption = True) -> ResultTable:
    """Refit every light curve with another of the survey's models."""
    from chandlery.backend import Backend
    from chandlery.lightcurves import salt_models

    backend = Backend()
    backend.run_with_retry(lambda conn: salt_models.use_model(conn, name))
    wait_for_workers(backend, wait)
    return backend.run_with_retry(salt_models.list_models)
