"""The description of a figure, from which both screen and print are rendered.

All text is plain Unicode. Each renderer escapes whatever its library would interpret.
"""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from enum import Enum, StrEnum, auto
from typing import TYPE_CHECKING, Any

from chandlery.plots.style import GREY, SEQUENTIAL_COLORS, Dash, Style

if TYPE_CHECKING:
    from chandlery_pipelines.arrays import Floats

type Values = Sequence[Any] | Floats
"""Numbers, or naive datetimes on a time axis. None and NaN are not drawn."""


class PrintWidth(StrEnum):
    """One column of a journal's page (85 mm), or both (180 mm)."""

    COLUMN = "column"
    PAGE = "page"


class Scale(Enum):
    LINEAR = auto()
    LOG = auto()
    TIME = auto()


@dataclass(frozen=True, slots=True)
class Axis:
    label: str = ""
    unit: str = ""
    _: KW_ONLY
    scale: Scale = Scale.LINEAR
    limits: tuple[Any, Any] | None = None
    """The minimum and the maximum. None fits the data."""
    is_reversed: bool = False
    ticks: Mapping[float, str] | None = None
    """The label at each position. None is automatic."""

    @property
    def title(self) -> str:
        return f"{self.label} ({self.unit})" if self.unit else self.label


class LinkKind(StrEnum):
    """What the id of a clicked point identifies."""

    SUPERNOVA = "supernova"
    POINT = "point"
    MODEL = "model"
    RUN = "run"


@dataclass(frozen=True, slots=True)
class Links:
    kind: LinkKind
    ids: Sequence[str | int]
    """One for each point."""


@dataclass(frozen=True, slots=True, eq=False)
class Points:
    x: Values
    y: Values
    style: Style
    _: KW_ONLY
    name: str = ""
    """The legend entry, if any."""
    x_err: Values | None = None
    y_err: Values | None = None
    is_connected: bool = False
    tooltips: Sequence[str] | None = None
    links: Links | None = None

    @property
    def has_caps(self) -> bool:
        """Connected series share their x values, so only caps show where each error bar ends."""
        return self.is_connected


@dataclass(frozen=True, slots=True, eq=False)
class Curve:
    x: Values
    y: Values
    style: Style
    _: KW_ONLY
    name: str = ""
    """The legend entry, if any."""
    group: str = ""
    """The legend entry that also hides this curve on screen."""
    supernova: str = ""
    """The name of the supernova that the whole curve links to."""


@dataclass(frozen=True, slots=True, eq=False)
class ErrorBand:
    x: Floats
    y: Floats
    y_err: Floats
    color: str
    group: str = ""
    """The legend entry that also hides this band on screen."""


@dataclass(frozen=True, slots=True, eq=False)
class HeatMap:
    x: Values
    y: Values
    z: Floats
    """Of shape (y, x). NaN is left blank."""
    color_axis: Axis
    _: KW_ONLY
    colors: Sequence[str] = SEQUENTIAL_COLORS
    shows_values: bool = False
    tooltips: Sequence[Sequence[str]] | None = None
    model_template: str = ""
    """The name of the model that a cell links to, with the placeholders {x} and {y}."""


@dataclass(frozen=True, slots=True)
class HorizontalLine:
    y: float
    dash: Dash = Dash.SOLID
    color: str = GREY


@dataclass(frozen=True, slots=True)
class ShadedInterval:
    """A range of x, over the panel's whole height."""

    start: Any
    end: Any


@dataclass(frozen=True, slots=True)
class Annotation:
    """Text that starts at (x, y), and runs to the right or upward."""

    text: str
    x: float
    y: float
    _: KW_ONLY
    is_vertical: bool = False
    is_bold: bool = False


type Layer = Points | Curve | ErrorBand | HeatMap | HorizontalLine | ShadedInterval | Annotation


@dataclass(frozen=True, slots=True)
class Panel:
    y_axis: Axis
    layers: Sequence[Layer]
    """In drawing order."""


@dataclass(frozen=True, slots=True)
class Figure:
    """One or more panels, from top to bottom, which share the x axis.

    Print omits ``title`` and ``caption``, because a journal typesets them.
    """

    title: str
    caption: str
    x_axis: Axis
    panels: Sequence[Panel]
    _: KW_ONLY
    legend_title: str = ""
    height: float = 1.0
    """Relative to that of a typical figure."""
    print_width: PrintWidth = PrintWidth.COLUMN

    @property
    def layers(self) -> list[Layer]:
        return [layer for panel in self.panels for layer in panel.layers]

    @property
    def selection_kinds(self) -> set[LinkKind]:
        """The kinds of object that a click can select."""
        kinds = set()
        for layer in self.layers:
            match layer:
                case Points(links=Links(kind)):
                    kinds.add(kind)
                case Curve() if layer.supernova:
                    kinds.add(LinkKind.SUPERNOVA)
                case HeatMap() if layer.model_template:
                    kinds.add(LinkKind.MODEL)
        return kinds

    def to_json(self) -> str:
        """Return Plotly's JSON, which is safe inside a script element."""
        from chandlery.plots.renderers.screen import render_plotly_json

        return render_plotly_json(self)
