"""An analytic model spectrum, and its indicators computed by brute force on a fine grid."""

from dataclasses import replace

import numpy as np

from chandlery_pipelines.lines.measure import measure_lines
from chandlery_pipelines.spectra.grid import compute_tilt
from chandlery_pipelines.spectra.prepare import RestSpectrum

SPEED_OF_LIGHT = 299_792.458
WAVE = np.arange(3400, 9200, 1.5)
SILICON = ("v_abs_si6355", "pew_si6355", "pew_si5972")

# Centre, σ and relative size, near those of a normal supernova at maximum.
TROUGHS = [
    *((3760, 55, 0.6), (3990, 24, 0.2), (4330, 80, 0.4), (4880, 110, 0.35), (5290, 35, 0.25)),
    *((5460, 35, 0.3), (5770, 42, 0.18), (6120, 60, 0.5), (6060, 70, 0.15), (7500, 80, 0.3)),
    (8200, 100, 0.4),
]
PEAKS = [
    *((3630, 50, 0.1), (3930, 40, 0.1), (4080, 50, 0.12), (4580, 60, 0.15), (5170, 50, 0.12)),
    *((5600, 50, 0.12), (5920, 50, 0.1), (6340, 70, 0.15), (7280, 80, 0.15), (7780, 80, 0.15)),
    (8550, 100, 0.2),
]
# The approximate wavelengths of each feature's two peaks, and its line's rest wavelength.
FEATURES = {
    "ca3945": (3600, 3920, 3945.28),
    "si4130": (3920, 4070, 4129.73),
    "fe4300": (4070, 4570, None),
    "fe4800": (4570, 5160, None),
    "s5500": (5160, 5600, None),
    "s5454": (5160, 5375, 5454.0),
    "s5640": (5375, 5600, 5640.0),
    "si5972": (5600, 5890, 5971.85),
    "si6355": (5890, 6330, 6355.21),
    "o7773": (7270, 7770, 7773.37),
    "ca8579": (7770, 8540, 8578.75),
}


def evaluate_gaussian(wave, centre, sigma):
    return np.exp(-0.5 * ((wave - centre) / sigma) ** 2)


def evaluate_model(wave=WAVE):
    flux = (wave / 5000) ** -2
    for centre, sigma, amplitude in PEAKS + [(c, s, -depth) for c, s, depth in TROUGHS]:
        flux = flux * (1 + amplitude * evaluate_gaussian(wave, centre, sigma))
    return flux


def evaluate_double_trough(depth_ratio, blue_sigma, red_sigma):
    """A Ca II triplet whose high-velocity trough is ``depth_ratio`` times as deep as the other."""
    blue, red = evaluate_gaussian(WAVE, 8000, blue_sigma), evaluate_gaussian(WAVE, 8300, red_sigma)
    peaks = evaluate_gaussian(WAVE, 7800, 60) + evaluate_gaussian(WAVE, 8600, 80)
    return 1 + 0.1 * peaks - 0.45 * (depth_ratio * blue + red)


def compute_velocity(wave, line):
    return SPEED_OF_LIGHT * np.tanh(np.log(wave / line))


def compute_true_indicators(model=evaluate_model, features=FEATURES):
    """Compute the indicators of ``features`` in ``model``, a function of wavelength."""
    wave = np.arange(3400, 9200, 0.02)
    flux, expected = model(wave), {}

    def find_peak_near(guess):
        return np.where(abs(wave - guess) < 40, flux, 0).argmax()

    def integrate_flux(blue, red):
        return flux[(blue <= wave) & (wave < red)].sum()

    for name, (*guesses, line) in features.items():
        blue, red = map(find_peak_near, guesses)
        feature_wave, feature_flux = wave[blue:red], flux[blue:red]
        depths = 1 - feature_flux / np.linspace(
            feature_flux[0], feature_flux[-1], len(feature_flux)
        )
        expected |= {f"h_blue_{name}": feature_flux[0], f"h_peak_{name}": feature_flux[-1]}
        if name not in ("s5454", "s5640"):
            expected[f"pew_{name}"] = np.trapezoid(depths, feature_wave)
        if line:
            expected[f"v_abs_{name}"] = compute_velocity(feature_wave[feature_flux.argmin()], line)
            expected[f"v_peak_{name}"] = compute_velocity(feature_wave[-1], line)
            expected[f"d_abs_{name}"] = depths.max()
            expected[f"fwhm_{name}"] = np.ptp(feature_wave[depths > depths.max() / 2])
    if features is not FEATURES:
        return expected
    return expected | {
        "r_ca": expected["h_peak_ca3945"] / expected["h_blue_ca3945"],
        "r_cas": integrate_flux(3887, 4012) / integrate_flux(3620, 3716),
        "r_si": expected["d_abs_si5972"] / expected["d_abs_si6355"],
        "r_sis": expected["h_peak_si6355"] / expected["h_peak_s5640"],
        "r_siss": integrate_flux(5500, 5700) / integrate_flux(6200, 6450),
        "r_s_si": expected["pew_s5500"] / expected["pew_si5972"],
        "r_si_fe": expected["pew_si5972"] / expected["pew_fe4800"],
        "r_si_pew": expected["pew_si5972"] / expected["pew_si6355"],
    }


def simulate_spectrum(flux, snr, rng=None, wave=WAVE, z=0.02):
    """Simulate ``snr`` per Å. Without ``rng``, errors are stated but no noise is added."""
    error = np.abs(flux) / (snr * np.sqrt(np.gradient(wave).min()))
    noise = error * rng.standard_normal(len(wave)) if rng else 0
    return RestSpectrum(wave, flux + noise, error, z)


def add_systematics(flux, rng):
    """Draw host rotation of 150 km/s, a tilt of 0.07 and 0.1 mag in B-V, and 5% of host light."""
    flux = np.interp(WAVE * (1 + rng.normal(0, 150) / SPEED_OF_LIGHT), WAVE, flux)
    flux *= np.exp(rng.normal(0, np.hypot(0.07, 0.1)) * compute_tilt(WAVE))
    return flux + rng.normal(0, 0.05) * np.median(flux)


def correlate_noise(spectrum, true_flux):
    """Each pixel keeps its stated error, but shares half of its noise with the next."""
    noise = np.convolve(spectrum.flux - true_flux, np.full(2, 0.5**0.5), "same")
    return replace(spectrum, flux=true_flux + noise)


def measure_indicators(spectrum, *arguments, **options):
    return measure_lines(spectrum, *arguments, **options).indicators


def write_spectrum(path, wave, flux, *header):
    np.savetxt(path, np.column_stack((wave, flux)), header="\n".join(header))
    return path
