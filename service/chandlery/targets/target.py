"""A live supernova, with what decides whether to observe it."""

import math
from dataclasses import dataclass

from chandlery.samples.cuts import Cuts


@dataclass(frozen=True, slots=True)
class Target:
    """One supernova for one sample at ``mjd``.

    The fields from ``supernova_id`` on are columns of ``survey.target``, ``survey.supernova`` and
    ``survey.forecast``, unless they are described here.
    """

    sample: str | None
    cuts: Cuts
    mjd: float
    supernova_id: int
    name: str
    ra: float | None
    dec: float | None
    z_helio: float | None
    phase: float | None
    phase_err: float | None
    provisional: bool | None
    expected_v: float | None
    opens_in: float | None
    days_left: float | None
    reason: str | None
    t0: float | None
    t0_err: float | None
    quality: str
    sun_separation: float | None
    observable: bool | None
    needed: bool
    cut: str | None
    z_cmb: float | None
    z_phase: float | None
    z_phase_err: float | None
    c: float | None
    reduced_chi2: float | None
    first_mjd: float | None
    last_mjd: float | None
    last_mag: float | None
    last_band: str | None
    forecast_reason: str | None
    """Why ``quality`` is poor or none."""
    has_salt_fit: bool
    window_spectrum_count: int
    """Spectra in the age window, usable or not."""
    last_spectrum_mjd: float | None

    @property
    def is_dated(self) -> bool:
        return self.quality in ("good", "provisional")

    @property
    def magnitude(self) -> float | None:
        """The predicted V magnitude or, without a reliable fit, that of the last detection."""
        return self.expected_v if self.is_dated and self.expected_v else self.last_mag

    @property
    def nights_left(self) -> int | None:
        """How many of the times ``mjd``, ``mjd`` + 1... are in the age window."""
        if not self.is_dated or self.days_left is None or self.opens_in is None:
            return None
        return max(math.ceil(self.days_left) - math.ceil(self.opens_in), 0)
