"""The registry of figures, by the names that `chandlery plot` accepts."""

import inspect
from collections.abc import Callable
from typing import Any

from sqlalchemy import Connection

from chandlery.plots import airmass, fpca, light_curves, runs, spectra
from chandlery.plots.figure import Figure
from chandlery_pipelines.errors import ChandleryError

FIGURE_BUILDERS: dict[str, Callable[..., Figure]] = {
    "light-curve": light_curves.plot_salt_fit,
    "rest-light-curve": light_curves.plot_fpca_fit,
    "cmagic": light_curves.plot_cmagic,
    "spectra": spectra.plot_sequence,
    "features": spectra.plot_features,
    "selection": runs.plot_selection,
    "wrms-map": runs.plot_wrms_map,
    "pearson-map": runs.plot_pearson_map,
    "hubble": runs.plot_hubble_diagram,
    "residuals": runs.plot_residuals,
    "predictor": runs.plot_predictor,
    "weights": runs.plot_spectrum_weights,
    "history": runs.plot_history,
    "forward": runs.plot_forward_record,
    "components": fpca.plot_components,
    "delta": fpca.plot_delta,
    "correlations": fpca.plot_correlations,
    "mean-curves": fpca.plot_mean_curves,
    "classes": fpca.plot_classes,
    "airmass": airmass.plot_airmass,
}


def build_figure(
    connection: Connection, /, figure: str, name: str | None = None, **options: Any
) -> Figure:
    """Build the figure called ``figure``. ``name`` is the supernova, if it plots one."""
    if name:
        options = {"name": name, **options}
    if figure not in FIGURE_BUILDERS:
        raise ChandleryError(
            f"There is no figure {figure!r}. There are: {', '.join(FIGURE_BUILDERS)}."
        )
    signature = inspect.signature(FIGURE_BUILDERS[figure])
    try:
        signature.bind(connection, **options)
    except TypeError as error:
        parameter_names = ", ".join(list(signature.parameters)[1:]) or "nothing"
        raise ChandleryError(f"The figure {figure} takes {parameter_names}: {error}.") from None
    return FIGURE_BUILDERS[figure](connection, **options)


def try_build_figure(connection: Connection, figure: str, **options: Any) -> Figure | str:
    """Return the figure or its error message, so that one failure does not fail a whole page."""
    try:
        return build_figure(connection, figure, **options)
    except ChandleryError as error:
        return str(error)
