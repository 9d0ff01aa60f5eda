"""``chandlery rank`` and ``compare``, and the correlations that go with them."""

from collections.abc import Callable, Sequence
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from chandlery.cli.commands.plots import FIGURE_FILE_HELP, check_figure_option, save_figure
from chandlery.cli.commands.samples import (
    SavedSampleOption,
    add_cut_options,
    drop_privileges_for_columns,
)
from chandlery.cli.options import add_dataclass_options
from chandlery.cli.output import (
    check_output_path,
    print_result,
    print_text,
    show_progress,
    wait_for_workers,
)
from chandlery.cli.privileges import run_unprivileged
from chandlery.ranking.options import DEFAULT_TRIAL_COUNT, ScoringOptions, SearchOptions
from chandlery.results.formats import OutputFormat, infer_format
from chandlery.results.table import ResultTable

if TYPE_CHECKING:
    from chandlery.ranking.request import RunType
from chandlery_pipelines.spectra.defaults import DEFAULT_RANGE

commands = typer.Typer()

FamiliesOption = Annotated[
    list[str] | None,
    typer.Option(
        "--family",
        help="Such as R, c+Rc, R+R (a second ratio) or x1+c+S (line indicators). Repeat it for "
        "several.  [default: R, x1+R, c+Rc, x1+c+Rc, x1+c+spectrum]",
    ),
]
TableOption = Annotated[
    Path | None,
    typer.Option(help="Use this file, not the survey: name, z_cmb, mB, x1, c and so on."),
]
MethodsOption = Annotated[
    Path | None,
    typer.Option(
        dir_okay=False, help="With --table, write the methods paragraph to FILE.txt or FILE.tex."
    ),
]
BibtexOption = Annotated[
    Path | None, typer.Option(dir_okay=False, help="With --table, write its references here.")
]
TopOption = Annotated[int, typer.Option(min=1, help="How many of each family to show.")]
StoreOption = Annotated[bool, typer.Option(help="Store the run.")]

_POWER_OPTION_NAMES = [
    field.name for field in fields(ScoringOptions) if field.name != "permutations"
]


@commands.command()
@run_unprivileged("table", output_parameters=("output", "methods", "bibtex"))
@drop_privileges_for_columns
@print_result
@add_cut_options
@add_dataclass_options(SearchOptions, parameter="scoring_options")
def rank(
    cuts: dict[str, Any],
    scoring_options: dict[str, Any],
    families: FamiliesOption = None,
    top: TopOption = 5,
    table: TableOption = None,
    ages: Annotated[
        str | None, typer.Option(help="Rank at each of these ages, such as -2.5,0,2.5,5,7.5.")
    ] = None,
    saved: SavedSampleOption = None,
    workers: Annotated[bool, typer.Option("--workers", help="Split it over the workers.")] = False,
    wait: Annotated[bool, typer.Option(help="With --no-wait, leave it to the workers.")] = True,
    store: StoreOption = True,
    methods: MethodsOption = None,
    bibtex: BibtexOption = None,
) -> ResultTable:
    """Scan families of models, and say if any really beats x1+c."""
    from chandlery.ranking.request import RunType

    if table:
        if saved or ages or workers or not wait:
            raise typer.BadParameter("--table excludes --sample, --ages, --workers and --no-wait.")
        options = cuts | scoring_options
        return _evaluate_file(table, RunType.RANK, families or (), options, top, methods, bibtex)
    _refuse_table_outputs(methods, bibtex)

    from chandlery.backend import Backend
    from chandlery.ranking.execution.evaluation import ExecutionMode, evaluate_models

    days = _parse_numbers(ages, float, "--ages takes comma-separated days")
    mode = ExecutionMode.WORKERS if workers else ExecutionMode.LOCAL
    wait_for_workers(backend := Backend())
    with show_progress("Ranking") as progress:
        return evaluate_models(
            backend,
            RunType.RANK,
            families or (),
            cuts | scoring_options,
            saved,
            ages=days,
            top=top,
            mode=mode if wait else ExecutionMode.BACKGROUND,
            store=store,
            progress=progress,
        ).table


@commands.command()
@run_unprivileged("table", output_parameters=("output", "methods", "bibtex"))
@drop_privileges_for_columns
@print_result
@add_cut_options
@add_dataclass_options(ScoringOptions, parameter="scoring_options")
def compare(
    models: Annotated[
        list[str], typer.Argument(help="Such as R_6630_4400, c+Rc_6420_5290 or x1+c+v_abs_si6355.")
    ],
    cuts: dict[str, Any],
    scoring_options: dict[str, Any],
    table: TableOption = None,
    in_sample: Annotated[
        bool, typer.Option("--in-sample", help="Fit and score on all, with no folds.")
    ] = False,
    saved: SavedSampleOption = None,
    store: StoreOption = True,
    methods: MethodsOption = None,
    bibtex: BibtexOption = None,
) -> ResultTable:
    """Cross-validate named models against x1+c."""
    from chandlery.ranking.request import RunType

    options = cuts | scoring_options | {"in_sample": in_sample}
    if table:
        if saved:
            raise typer.BadParameter("Give either --table or --sample.")
        return _evaluate_file(table, RunType.COMPARE, models, options, 1, methods, bibtex)
    _refuse_table_outputs(methods, bibtex)

    from chandlery.backend import Backend
    from chandlery.ranking.execution.evaluation import evaluate_models

    wait_for_workers(backend := Backend())
    return evaluate_models(backend, RunType.COMPARE, models, options, saved, store=store).table


@commands.command()
@print_result
@add_cut_options
@add_dataclass_options(ScoringOptions, parameter="scoring_options", field_names=_POWER_OPTION_NAMES)
def power(
    cuts: dict[str, Any],
    scoring_options: dict[str, Any],
    families: Annotated[
        list[str] | None,
        typer.Option(
            "--family",
            help="As for rank, or x1+c+spectrum alone.  [default: R, x1+R, c+Rc, x1+c+Rc]",
        ),
    ] = None,
    gain: Annotated[
        str | None,
        typer.Option(help="Fractions of σ_pred to remove.  [default: 0,0.15,0.3,0.5]"),
    ] = None,
    size: Annotated[
        str | None,
        typer.Option(help="Numbers of supernovae.  [default: 1, 3 and 9 times the sample's]"),
    ] = None,
    trials: Annotated[int, typer.Option(help="Samples of each size.")] = DEFAULT_TRIAL_COUNT,
    plot: Annotated[
        Path | None, typer.Option(dir_okay=False, help=f"Write the figure to {FIGURE_FILE_HELP}")
    ] = None,
    saved: SavedSampleOption = None,
) -> ResultTable:
    """Measure how often the verdict detects an injected gain."""
    from chandlery.backend import Backend
    from chandlery.plots.power import plot_detection_rates
    from chandlery.ranking.power import compute_power

    gains = _parse_numbers(gain, float, "--gain takes comma-separated fractions, such as 0,0.3")
    sizes = _parse_numbers(size, int, "--size takes comma-separated whole numbers")
    if plot:
        check_figure_option(plot)
    wait_for_workers(backend := Backend())
    with show_progress("Simulating") as progress:
        options = cuts | scoring_options
        table = compute_power(
            backend, families or (), options, saved, gains, sizes, trials, progress
        )
    if plot:
        save_figure(plot_detection_rates(table), plot)
    return table


def _evaluate_file(
    path: Path,
    run_type: RunType,
    models: Sequence[str],
    options: dict[str, Any],
    top: int,
    methods: Path | None,
    bibtex: Path | None,
) -> ResultTable:
    from chandlery.publishing.credits import write_bibtex
    from chandlery.publishing.methods import write_methods
    from chandlery.publishing.record import build_table_record
    from chandlery.ranking.execution.file_comparison import score_table
    from chandlery.ranking.runs.leaderboard import build_leaderboard

    for output in (methods, bibtex):
        check_output_path(output, {"table": path})
    selection, result = score_table(path.read_bytes(), run_type, models, options)
    record = build_table_record(selection, result)
    if methods:
        print_text(
            write_methods(record, latex=infer_format(methods) is OutputFormat.LATEX), methods
        )
    if bibtex:
        print_text(write_bibtex(record), bibtex)
    return build_leaderboard(result, selection, top).to_table()


def _refuse_table_outputs(methods: Path | None, bibtex: Path | None) -> None:
    if methods or bibtex:
        raise typer.BadParameter(
            "--methods and --bibtex need --table. For a stored run, use `chandlery runs methods` "
            "and `chandlery runs references`."
        )


def _parse_numbers[T](text: str | None, parse: Callable[[str], T], usage: str) -> list[T]:
    try:
        return [] if text is None else [parse(item) for item in text.split(",")]
    except ValueError:
        raise typer.BadParameter(f"{usage}; got {text!r}.") from None


@commands.command()
@print_result
@add_cut_options
def correlate(
    predictors: Annotated[list[str], typer.Argument(help="Such as R_6630_4400 or pew_si5972.")],
    cuts: dict[str, Any],
    saved: SavedSampleOption = None,
) -> ResultTable:
    """Correlate predictors with x1, c and the Hubble residuals."""
    from chandlery.backend import Backend
    from chandlery.ranking.correlations.predictors import correlate_predictors
    from chandlery.samples.snapshots import read_when_current

    wait_for_workers(backend := Backend())
    return read_when_current(backend, correlate_predictors, predictors, cuts, saved)


@commands.command()
@print_result
@add_cut_options
def magnitude_map(cuts: dict[str, Any], saved: SavedSampleOption = None) -> ResultTable:
    """Correlate every flux ratio with uncorrected magnitudes."""
    from chandlery.backend import Backend
    from chandlery.ranking.correlations.maps import compute_observed_magnitude_map
    from chandlery.samples.snapshots import read_when_current

    wait_for_workers(backend := Backend())
    return read_when_current(backend, compute_observed_magnitude_map, cuts, saved)


@commands.command()
@run_unprivileged("paths")
@print_result
def explosion_map(
    paths: Annotated[
        list[Path], typer.Argument(help="Files or directories of rest-frame spectra.")
    ],
    parsecs: Annotated[float, typer.Option(help="Distance at which the flux is given.")] = 10,
    wave_min: Annotated[float, typer.Option(help="Shortest wavelength, Å.")] = DEFAULT_RANGE[0],
    wave_max: Annotated[float, typer.Option(help="Longest wavelength, Å.")] = DEFAULT_RANGE[1],
) -> ResultTable:
    """Correlate every flux ratio with M_B in explosion models. Nothing is stored."""
    from chandlery.ranking.correlations.explosions import compute_explosion_map

    return compute_explosion_map(paths, parsecs, wave_min, wave_max)
