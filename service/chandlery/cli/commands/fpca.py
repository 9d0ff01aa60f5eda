"""``chandlery fpca``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from chandlery.cli.commands.samples import SavedSampleOption, add_screening_options
from chandlery.cli.output import print_message, print_result, wait_for_workers
from chandlery.cli.privileges import run_unprivileged
from chandlery.results.table import ResultTable
from chandlery_pipelines.fpca.settings import COLOR_CUTS, BasisKind, ClassScheme

if TYPE_CHECKING:
    from chandlery.backend import Backend

commands = typer.Typer()
fpca = typer.Typer(help="Principal components of the light curves.", no_args_is_help=True)
commands.add_typer(fpca, name="fpca")

KindOption = Annotated[
    BasisKind, typer.Option(help="Functions specific to each band, or shared by all.")
]


@fpca.command("train")
@print_result
def train_basis(kind: KindOption = BasisKind.SPECIFIC) -> ResultTable:
    """Train a basis on the survey, and rescore every light curve."""
    from chandlery.fpca.basis_selection import select_trained_basis

    return _announce_basis(select_trained_basis(_create_backend(), kind, wait_for_workers))


@fpca.command("import")
@run_unprivileged("folder", needs_servers=lambda _: True)
@print_result
def import_basis(folder: Path, kind: KindOption = BasisKind.SPECIFIC) -> ResultTable:
    """Rescore with a folder of He, Wang & Huang (2018) templates."""
    from chandlery.fpca.basis_selection import select_published_basis

    return _announce_basis(
        select_published_basis(_create_backend(), folder, kind, wait_for_workers)
    )


@fpca.command("use")
@print_result
def use_basis(basis: int) -> ResultTable:
    """Rescore every light curve with a stored basis."""
    from chandlery.fpca.basis_selection import select_stored_basis

    return _announce_basis(select_stored_basis(_create_backend(), basis, wait_for_workers))


@fpca.command("bases")
@print_result
def show_bases() -> ResultTable:
    """List the stored bases."""
    from chandlery.fpca.listings import list_bases

    return _create_backend().read(list_bases)


@fpca.command("fits")
@print_result
def show_fits(
    name: Annotated[str | None, typer.Argument(help="A supernova.")] = None,
) -> ResultTable:
    """List peaks, decline rates and scores."""
    from chandlery.fpca.listings import list_fits

    return _create_backend().read(list_fits, name)


@fpca.command("models")
@print_result
@add_screening_options
def show_models(
    cuts: dict[str, Any],
    saved: SavedSampleOption = None,
    color_cut: Annotated[
        list[float] | None, typer.Option(help="Reddest B-V at maximum; repeat for several.")
    ] = None,
    run: Annotated[int | None, typer.Option(help="Show this stored run instead.")] = None,
) -> ResultTable:
    """Cross-validate the distance models M1-M4 and S1-S4.

    Here the cuts default to --z-min 0.01 --max-color inf --no-spectra.
    """
    from chandlery.fpca_analysis.listings import list_distance_models

    if run is not None:
        if cuts or saved or color_cut:
            raise typer.BadParameter("A stored run has its own cuts: give --run alone.")
        return _create_backend().read(list_distance_models, run)

    from chandlery.fpca_analysis.distance_models import evaluate_distance_models

    return evaluate_distance_models(
        _create_backend(), cuts, saved, color_cut or COLOR_CUTS, wait_for_workers
    )


@fpca.command("correlations")
@print_result
def show_correlations(
    indicators: Annotated[
        list[str] | None, typer.Argument(help="Default: nine pEWs and five ratios.")
    ] = None,
) -> ResultTable:
    """Correlate the scores with indicators near maximum."""
    from chandlery.fpca_analysis.correlations import tabulate_correlations

    return _create_backend().read(tabulate_correlations, indicators or ())


@fpca.command("curves")
@print_result
def show_curves(
    indicator: Annotated[str, typer.Argument()] = "pew_si5972",
    level: Annotated[
        list[float] | None, typer.Option(help="Repeat for several. Default: four that span it.")
    ] = None,
) -> ResultTable:
    """Tabulate the mean light curves at levels of an indicator."""
    from chandlery.fpca_analysis.correlations import tabulate_mean_curves

    return _create_backend().read(tabulate_mean_curves, indicator, level or ())


@fpca.command("classes")
@print_result
def show_classes(
    schemes: Annotated[list[ClassScheme] | None, typer.Argument(help="Default: all three.")] = None,
    predict: Annotated[
        bool, typer.Option("--predict", help="List each supernova's class.")
    ] = False,
    bands: Annotated[str, typer.Option(help="Use only these, such as BV.")] = "",
    published: Annotated[
        bool, typer.Option("--published", help="Learn the classes in survey.published.")
    ] = False,
) -> ResultTable:
    """Tell spectral classes from the scores, with the accuracy."""
    from chandlery.fpca_analysis.classification import classify_supernovae

    tables = _create_backend().read(classify_supernovae, schemes or (), bands, published)
    return tables.predictions if predict else tables.accuracy


def _create_backend() -> Backend:
    from chandlery.backend import Backend

    return Backend()


def _announce_basis(table: ResultTable) -> ResultTable:
    print_message(f"Basis {table['basis'][0]} is current, and every light curve is scored with it.")
    return table
