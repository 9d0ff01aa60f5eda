"""Templates of known type, against which a spectrum is classified."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from chandlery_pipelines.matching.flattening import FlatSpectra
from chandlery_pipelines.matching.templates import build_hsiao_templates


@dataclass(frozen=True, slots=True)
class TemplateLabel:
    name: str
    """The supernova or the model."""
    sn_type: str
    """As in `Claim.sn_type`."""
    phase: float | None
    """Rest-frame days from B maximum."""
    is_model: bool = False

    @property
    def main_type(self) -> str:
        """``Ia`` for all its subtypes. Other types are kept as their source spells them."""
        return "Ia" if self.sn_type.startswith("Ia-") else self.sn_type

    def describe(self) -> str:
        phase = "" if self.phase is None else f", {self.phase:+.0f} d"
        return f"{self.name} ({self.sn_type}{phase})"


@dataclass(frozen=True, slots=True, eq=False)
class Library:
    """Rest-frame spectra, and a label for each. ``+`` concatenates two libraries."""

    spectra: FlatSpectra
    labels: Sequence[TemplateLabel]

    def __add__(self, other: Library) -> Library:
        features = np.vstack([self.spectra.features, other.spectra.features])
        weight = np.vstack([self.spectra.weight, other.spectra.weight])
        return Library(FlatSpectra(features, weight), [*self.labels, *other.labels])

    def exclude_supernova(self, name: str) -> Library:
        rows = [row for row, label in enumerate(self.labels) if label.name != name]
        return Library(self.spectra[rows], [self.labels[row] for row in rows])


@cache
def build_bundled_library() -> Library:
    """Build the templates of Hsiao et al. (2007), interpolated from steps of 5 d to 1 d."""
    hsiao = build_hsiao_templates()
    phases = np.arange(hsiao.phases[0], hsiao.phases[-1] + 1)
    interpolation = np.transpose(
        [np.interp(phases, hsiao.phases, row) for row in np.eye(len(hsiao.phases))]
    )
    return Library(
        FlatSpectra(interpolation @ hsiao.spectra.features, interpolation @ hsiao.spectra.weight),
        [TemplateLabel("Hsiao", "Ia", phase, is_model=True) for phase in phases.tolist()],
    )
