"""Classified spectra, with the templates that match them best."""

from collections.abc import Sequence

import numpy as np

from chandlery.plots.figure import Annotation, Axis, Curve, Figure, Layer, Panel, PrintWidth
from chandlery.plots.style import INK, ORANGE, Style
from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.matching.classification import Classification
from chandlery_pipelines.matching.flattening import EDGES, FlatSpectra

_MAX_SPECTRUM_COUNT = 20
_MATCH_COUNT = 3
_ROW_OFFSET = 2.3
"""In ln(flux / continuum)."""
_CENTRES = np.sqrt(EDGES[:-1] * EDGES[1:])
_SPECTRUM_STYLE, _TEMPLATE_STYLE = Style(INK, size=0.6), Style(ORANGE, size=1.4)


def plot_best_matches(classifications: Sequence[tuple[str, Classification]]) -> Figure:
    """Plot each of the first 20 spectra over each of its three best matches."""
    if not classifications:
        raise ChandleryError("There is no spectrum to plot.")
    curves: list[Curve] = []
    labels: list[tuple[str, float, bool]] = []
    offset = 0.0
    for name, classification in classifications[:_MAX_SPECTRUM_COUNT]:
        labels.append((f"{name}: {classification.describe()}", offset + 1.55, True))
        for match in classification.best_matches[:_MATCH_COUNT] or (None,):
            if match:
                label = f"{match.label.describe()}, z = {match.z:.4f}, ρ = {match.correlation:.2f}"
                labels.append((label, offset + 0.95, False))
                curves.append(_build_curve(match.template, match.z, offset, _TEMPLATE_STYLE))
            curves.append(_build_curve(classification.spectrum, 0, offset, _SPECTRUM_STYLE))
            offset -= _ROW_OFFSET
        offset -= _ROW_OFFSET / 3
    wavelengths = np.concatenate([np.asarray(c.x)[np.isfinite(c.y)] for c in curves])
    left = wavelengths.min() if wavelengths.size else _CENTRES[0]
    layers: list[Layer] = [
        Annotation(text, left, y, is_bold=is_bold) for text, y, is_bold in labels
    ]
    y_axis = Axis("ln(flux / continuum) + offset", limits=(offset + 1.7, 2.1), ticks={})
    return Figure(
        "Best matches",
        "Each spectrum (thin, black) and its best templates, divided by their continua.",
        Axis("Observed wavelength", "Å"),
        [Panel(y_axis, [*curves, *layers])],
        height=0.2 - 0.15 * offset,
        print_width=PrintWidth.PAGE,
    )


def _build_curve(spectrum: FlatSpectra, z: float, offset: float, style: Style) -> Curve:
    features = np.where(spectrum.weight[0] > 0, spectrum.features[0], np.nan)
    return Curve(_CENTRES * (1 + z), features + offset, style)
