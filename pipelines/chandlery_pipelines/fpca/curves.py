"""The input of training and fitting: one rest-frame band of one light curve."""

from dataclasses import dataclass

from chandlery_pipelines.arrays import Floats


@dataclass(frozen=True, slots=True, eq=False)
class BandCurve:
    """Rest-frame Bessell Vega magnitudes, corrected for Galactic extinction."""

    name: str
    """The supernova's name. Its light curves share a fold in cross-validation."""
    band: str
    z_helio: float
    t0: float
    """Approximate MJD of B maximum: the initial value for this band's peak time."""
    mjd: Floats
    mag: Floats
    mag_err: Floats

    def compute_phase(self, t_peak: float) -> Floats:
        """Compute each point's phase, in rest-frame days since the MJD ``t_peak``."""
        return (self.mjd - t_peak) / (1 + self.z_helio)
