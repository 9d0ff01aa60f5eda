"""The airmass of a night's targets."""

from datetime import datetime

from sqlalchemy import Connection

from chandlery.plots.figure import (
    Axis,
    Curve,
    Figure,
    HorizontalLine,
    Layer,
    Panel,
    PrintWidth,
    Scale,
    ShadedInterval,
)
from chandlery.plots.style import GREY, Dash, Style, assign_styles
from chandlery.targets.listing import convert_mjd, describe_night
from chandlery.targets.plan import Plan, build_plan
from chandlery_pipelines.arrays import Floats
from chandlery_pipelines.errors import ChandleryError

_STEP_MINUTES = 5
_MOON_STYLE = Style(GREY, dash=Dash.DOTTED, size=2)


def plot_airmass(
    connection: Connection, site: str, when: str | float | None = None, sample: str | None = None
) -> Figure:
    return plot_plan(build_plan(connection, saved=sample, when=when, site=site))


def plot_plan(plan: Plan) -> Figure:
    """Plot the observable targets and the Moon from sunset to sunrise, with twilight shaded."""
    # astropy.coordinates is slow to import
    from chandlery_pipelines.observing import SUNSET_ALTITUDE, Interval, compute_airmass

    if plan.night is None:
        raise ChandleryError("The airmass plot needs a site.")
    site, sky, dark = plan.night.site, plan.night.sky, plan.night.dark
    span = sky.find_dark_interval(SUNSET_ALTITUDE) or Interval(sky.mjd[0], sky.mjd[-1])
    times = [_convert_time(mjd) for mjd in sky.mjd[::_STEP_MINUTES]]

    def compute_airmasses(direction: Floats) -> Floats:
        return compute_airmass(sky.compute_altitude(direction))[::_STEP_MINUTES].round(3)

    targets = [entry.target for entry in plan.select_observable_entries()]
    styles = assign_styles(target.name for target in targets)
    layers: list[Layer] = [
        Curve(
            times,
            compute_airmasses(sky.compute_direction(target.ra or 0, target.dec or 0)),
            styles[target.name],
            name=target.name,
            supernova=target.name,
        )
        for target in targets
    ]
    layers.append(Curve(times, compute_airmasses(sky.moon), _MOON_STYLE, name="Moon"))
    layers.append(HorizontalLine(site.max_airmass, Dash.DASHED))
    twilight = (
        [(span.start, dark.start), (dark.end, span.end)] if dark else [(span.start, span.end)]
    )
    layers += [ShadedInterval(_convert_time(start), _convert_time(end)) for start, end in twilight]
    time_limits = _convert_time(span.start), _convert_time(span.end)
    y_axis = Axis("Airmass, sec z", limits=(0.97, site.max_airmass + 0.5), is_reversed=True)
    return Figure(
        f"Airmass at {site.name}",
        " ".join(describe_night(plan.night)),
        Axis(f"Time from {time_limits[0]:%Y-%m-%d}", "UTC", scale=Scale.TIME, limits=time_limits),
        [Panel(y_axis, layers)],
        legend_title=site.name,
        height=1.25,
        print_width=PrintWidth.PAGE,
    )


def _convert_time(mjd: float) -> datetime:
    return convert_mjd(mjd).replace(tzinfo=None)
