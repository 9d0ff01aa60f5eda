"""The absorption features of a Type Ia spectrum near maximum light, and their search windows.

The windows follow Silverman et al. (2012) and Folatelli et al. (2013), but that of Ca II H&K
excludes Si II 4130, and that of Si II 6355 excludes the host's Hα. Each feature is named after its
strongest line or, for the two iron blends, after its trough (Blondin et al. 2011).
"""

from dataclasses import dataclass

from chandlery_pipelines.errors import ChandleryError

type Span = tuple[float, float]

DEFAULT_PHASES = (-15.0, 14.0)


@dataclass(frozen=True, slots=True)
class Feature:
    name: str
    label: str
    blue: Span
    """The search window of the blue end point, in rest-frame Å."""
    red: Span
    line: float | None
    """The gf-weighted wavelength that velocities refer to, in Å. A blend has none."""
    phases: Span = DEFAULT_PHASES
    """Days from B maximum over which the windows are valid and the named ion dominates."""
    has_pew: bool = True


# After ten days S II has faded and Na I D has replaced Si II 5972.
_EARLY_PHASES = (-15.0, 10.0)

FEATURES = {
    feature.name: feature
    for feature in (
        Feature("ca3945", "Ca II H&K", (3450, 3800), (3830, 4010), 3945.28),
        Feature("si4130", "Si II 4130", (3850, 4000), (4000, 4150), 4129.73, _EARLY_PHASES),
        Feature("fe4300", "Mg II and Fe II 4300", (3900, 4150), (4400, 4700), None),
        Feature("fe4800", "Fe II 4800", (4400, 4700), (5050, 5350), None),
        Feature("s5500", "S II W", (5080, 5300), (5470, 5700), None, _EARLY_PHASES),
        Feature(
            "s5454", "S II 5454", (5080, 5280), (5280, 5450), 5454.0, _EARLY_PHASES, has_pew=False
        ),
        Feature(
            "s5640", "S II 5640", (5280, 5450), (5470, 5700), 5640.0, _EARLY_PHASES, has_pew=False
        ),
        Feature("si5972", "Si II 5972", (5470, 5720), (5750, 6000), 5971.85, _EARLY_PHASES),
        Feature("si6355", "Si II 6355", (5720, 6060), (6180, 6520), 6355.21),
        Feature("o7773", "O I 7773", (7000, 7450), (7600, 8000), 7773.37),
        Feature("ca8579", "Ca II triplet", (7500, 8100), (8300, 8900), 8578.75),
    )
}

_END_POINT_MARGIN = 300.0
"""Å by which a curated end point may lie outside the windows; beyond is another feature."""


def get_feature(name: str) -> Feature:
    if name not in FEATURES:
        raise ChandleryError(f"there is no feature {name!r}: choose from {', '.join(FEATURES)}")
    return FEATURES[name]


def check_end_points(name: str, blue: float, red: float) -> None:
    """Raise ChandleryError unless ``blue`` and ``red`` (rest-frame Å) suit the feature."""
    feature = get_feature(name)
    min_wave = max(feature.blue[0] - _END_POINT_MARGIN, 3300)
    max_wave = feature.red[1] + _END_POINT_MARGIN
    if not min_wave <= blue <= red - 30 <= max_wave - 30:
        raise ChandleryError(
            f"the end points of {feature.label} must lie from {min_wave:g} to {max_wave:g} Å in "
            f"the rest frame, blue first and at least 30 Å apart, not at {blue:g} and {red:g}"
        )
