"""The colors, markers and dashes that all figures share."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto

# The palette of Okabe & Ito (2008), safe for color-blind readers.
BLUE, ORANGE, GREEN, RED, PURPLE, SKY, INK = (
    "#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#222529",
)  # fmt: skip
GREY = "#7b828c"
COLORS = (BLUE, ORANGE, INK, PURPLE, GREEN, SKY, RED)
"""Neighbors also differ in lightness."""

SEQUENTIAL_COLORS = ("#00224e", "#35456c", "#666970", "#948e77", "#c8b866", "#f5de3c")
"""From cividis (Nuñez et al. 2018), whose lightness rises steadily."""
DIVERGING_COLORS = (SKY, "#ffffff", ORANGE)
"""Light enough for text in each cell, which keeps the sign readable in grey."""
SHADING_OPACITY = 0.2


class Marker(Enum):
    CIRCLE = auto()
    SQUARE = auto()
    TRIANGLE_UP = auto()
    DIAMOND = auto()
    TRIANGLE_DOWN = auto()
    CROSS = auto()
    STAR = auto()
    X = auto()


class Dash(Enum):
    SOLID = auto()
    DASHED = auto()
    DOTTED = auto()
    DASH_DOT = auto()
    LONG_DASHED = auto()


@dataclass(frozen=True, slots=True)
class Style:
    color: str = BLUE
    marker: Marker = Marker.CIRCLE
    dash: Dash = Dash.SOLID
    is_open: bool = False
    """Markers are not filled."""
    size: float = 1.0
    """Of markers and line widths, relative to the default."""


def assign_styles[Key](keys: Iterable[Key]) -> dict[Key, Style]:
    """Assign each distinct key a style whose marker and dash repeat its color's coding."""
    markers, dashes = list(Marker), list(Dash)
    return {
        key: Style(
            COLORS[index % len(COLORS)],
            markers[index % len(markers)],
            dashes[index % len(dashes)],
            is_open=(index % 4 == 3) != (index // len(markers) % 2 == 1),
        )
        for index, key in enumerate(dict.fromkeys(keys))
    }
