"""Figures in the Python API."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from chandlery.api.base import Api
from chandlery_pipelines.errors import ChandleryError

if TYPE_CHECKING:
    import plotly.graph_objects as go


class PlotsApi(Api):
    # The annotation is quoted because `help` and `inspect.signature` would evaluate it, and
    # Plotly is imported only on first use.
    def plot(self, figure: str, name: str | None = None, **options: Any) -> "go.Figure":  # noqa: UP037
        """Build one of the web site's figures.

        Parameters
        ----------
        figure : str
            The figure's name, such as ``"light-curve"`` or ``"hubble"``.
            ``chandlery plot --help`` lists them all.
        name : str, optional
            The supernova, for a figure of one supernova.
        **options
            Those options of ``chandlery plot`` that the figure takes: ``curve``, ``spectrum``,
            ``run``, ``family``, ``model``, ``band``, ``indicator``, ``scheme``, ``site``, ``when``
            or ``sample``.

        Returns
        -------
        plotly.graph_objects.Figure
            The figure, with units in its axis labels.

        Examples
        --------
        >>> figure = survey.plot("light-curve", "2006ax")
        """
        from chandlery.plots.figure_types import build_figure
        from chandlery.plots.renderers.screen import build_plotly_figure

        return build_plotly_figure(self.backend.read(build_figure, figure, name, **options))

    def save_plot(
        self,
        path: str | PathLike[str],
        figure: str,
        name: str | None = None,
        *,
        width: str | None = None,
        **options: Any,
    ) -> None:
        """Write a figure to a file, for print or for the screen.

        Parameters
        ----------
        path : str or path-like
            Its suffix is the format: ``.pdf``, ``.svg`` or ``.png`` for print, ``.html`` for a
            self-contained page, or ``.json`` for Plotly.
        figure : str
            The figure's name, as for `plot`.
        name : str, optional
            The supernova, for a figure of one supernova.
        width : {"column", "page"}, optional
            In print, 85 mm or 180 mm. The default suits the figure.
        **options
            As for `plot`.
        """
        from chandlery.plots.export import write_figure
        from chandlery.plots.figure import PrintWidth
        from chandlery.plots.figure_types import build_figure

        if width is not None and width not in PrintWidth:
            raise ChandleryError(f"width must be {' or '.join(PrintWidth)}; got {width!r}.")
        plot = self.backend.read(build_figure, figure, name, **options)
        write_figure(plot, Path(path), PrintWidth(width) if width else None)

    def report(self, run: int | None = None) -> str:
        """Render a run's verdict, leaderboards and figures as one HTML page.

        Parameters
        ----------
        run : int, optional
            The run's ID. The default is the latest finished run.

        Returns
        -------
        str
            A self-contained HTML document, which needs no server or network.
        """
        from chandlery.plots.reports.documents import render_run_report

        return self.backend.read(render_run_report, run).html
