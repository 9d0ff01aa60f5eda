import io
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.salt import (
    build_sncosmo_inputs,
    build_sncosmo_model,
    do_fits_agree,
    fit_with_sncosmo,
    simulate_cases,
)
from chandlery.work.derivation import compute_fingerprint
from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.lightcurves.bands import load_bessell_band
from chandlery_pipelines.lightcurves.salt import predict
from chandlery_pipelines.lightcurves.salt.model import SaltModel, build_sncosmo_source, load_model
from chandlery_pipelines.records import ZERO_POINT, ModelFiles
from chandlery_pipelines.simulation.model import build_toy_model

PARAMS = predict.SaltParameters(t0=55000.0, x0=0.004, x1=-1.2, c=0.3, z_helio=0.05, mw_ebv=0.2)


def format_surface(surface):
    phase, wave = np.meshgrid(np.arange(-20, 51.0), np.arange(2800, 9501.0, 100), indexing="ij")
    text = io.BytesIO()
    np.savetxt(text, np.column_stack([a.ravel() for a in (phase, wave, surface(phase, wave))]))
    return text.getvalue()


@pytest.fixture(scope="module", params=["salt2", "salt3"])
def files(request):
    """The toy model, with a scatter that depends on phase, wavelength and x1."""
    toy, kind = build_sncosmo_source(build_toy_model()), request.param

    def compute_m0(phase, wave):
        return 1e12 * toy.flux(phase[:, 0], wave[0])

    def format_variance(size):
        def surface(phase, wave):
            relative = size * (1 + (phase / 20) ** 2) * (5000 / wave) ** 2
            return relative * compute_m0(phase, wave) ** 2 if kind == "salt3" else relative

        return format_surface(surface)

    prefix = "lc_relative" if kind == "salt2" else "lc"
    parts = {name[6:-4]: content for name, content in build_toy_model().files.items()} | {
        "lc_dispersion_scaling": format_surface(lambda phase, wave: 1.2 + phase / 100),
        f"{prefix}_variance_0": format_variance(4e-4),
        f"{prefix}_variance_1": format_variance(2e-4),
        f"{prefix}_covariance_01": format_variance(-1e-4),
    }
    return ModelFiles(kind, {f"{kind}_{name}.dat": content for name, content in parts.items()})


@pytest.fixture(scope="module")
def reference():
    model = build_sncosmo_model(
        build_sncosmo_source(build_toy_model()), PARAMS.z_helio, PARAMS.mw_ebv
    )
    model.set(t0=PARAMS.t0, x0=PARAMS.x0, x1=PARAMS.x1, c=PARAMS.c)
    return model


def test_fits_with_model_covariance_match_sncosmo(files):
    model, source = load_model(files), build_sncosmo_source(files)
    agreement = []
    for case in simulate_cases(model, 6):
        actual = case.fit(model)
        expected_fit = fit_with_sncosmo(*build_sncosmo_inputs(source, case, actual.bands))
        agreement.append(do_fits_agree(actual, expected_fit))
        assert (actual.chi2, actual.ndof) == (
            pytest.approx(expected_fit[0].chisq, rel=0.02),
            expected_fit[0].ndof,
        )
    # Minuit estimates the Hessian from its own steps, and is occasionally off by over 5%.
    assert sum(agreement) >= 5


@pytest.mark.parametrize("c", [-0.3, 0.0, 2.0])
@pytest.mark.parametrize("letter", "UBVRI")
def test_observed_fluxes_match_sncosmo(toy_salt, reference, letter, c):
    mjd, band = PARAMS.t0 + np.arange(-10.3, 45, 5), load_bessell_band(letter)
    reference.set(c=c)
    expected = reference.bandflux(band.name, mjd, zp=ZERO_POINT, zpsys="ab")
    reference.set(c=PARAMS.c)
    actual = predict.predict_observed_flux(toy_salt, replace(PARAMS, c=c), band, mjd)
    assert actual == pytest.approx(expected, rel=2e-3)


def test_rest_frame_quantities_match_sncosmo(toy_salt, reference):
    source, wave = reference.source, np.arange(3500.0, 8500.0, 250)
    b_minus_v = source.bandmag("bessellb", "ab", 7.5) - source.bandmag("bessellv", "ab", 7.5)
    peak = source.peakphase("bessellb", sampling=0.1)
    dm15 = np.diff(source.bandmag("bessellb", "ab", [peak, peak + 15]))[0]
    b, v = (predict.predict_rest_magnitude(toy_salt, PARAMS, letter, 7.5) for letter in "BV")
    assert b - v == pytest.approx(b_minus_v + 0.112, abs=2e-3)
    assert predict.compute_decline_rate(toy_salt, PARAMS) == pytest.approx(dm15, abs=0.01)
    ratio = predict.predict_rest_flux(toy_salt, PARAMS, 3.3, wave) / source.flux(3.3, wave)
    assert ratio == pytest.approx(1, rel=1e-3)
    assert toy_salt.interpolate_color_law(wave) == pytest.approx(source.colorlaw(wave), abs=1e-4)


def test_nothing_is_predicted_outside_the_model(toy_salt):
    assert np.isnan(predict.predict_rest_magnitude(toy_salt, PARAMS, "B", 51.0))
    assert np.isnan(
        predict.predict_observed_flux(toy_salt, PARAMS, load_bessell_band("B"), [54900, np.nan])
    ).all()
    far = replace(PARAMS, z_helio=0.6)
    assert np.isnan(
        predict.predict_observed_flux(toy_salt, far, load_bessell_band("B"), [55000])
    ).all()


def test_serialization_round_trips(toy_salt):
    restored = SaltModel.from_bytes(toy_salt.to_bytes())
    assert (restored.name, restored.kind) == ("toy-hsiao", "salt2")
    assert all(map(np.array_equal, restored.arrays, toy_salt.arrays, strict=True))


def write_npz(**entries):
    buffer = io.BytesIO()
    np.savez(buffer, **entries)
    return buffer.getvalue()


def test_an_archive_of_the_first_release_is_read_with_its_arrays_in_digest_order():
    keys = ("phases", "wave", "components", "color_curve", "color_dispersion", "variance")
    arrays = {key: np.full(2, float(index)) for index, key in enumerate(keys)}
    model = SaltModel.from_bytes(write_npz(name="released", kind="salt3", **arrays))
    assert (model.name, model.kind) == ("released", "salt3")
    assert [array[0] for array in model.arrays] == [0, 1, 2, 3, 4, 5]
    # The digest that release 8209137 computes for these arrays.
    assert compute_fingerprint(model.arrays) == "a239f96fc180b2dbadd9b1223ac49579"


def test_an_archive_in_a_newer_format_is_refused():
    with pytest.raises(ChandleryError, match="has format 2"):
        SaltModel.from_bytes(write_npz(format_version=2))


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (None, "lacks salt2_template_1.dat"),
        (b"0 3000 1\n0 30", "damaged"),
        (b"\xff\x00", "damaged"),
    ],
)
def test_an_incomplete_or_damaged_model_is_refused(content, reason):
    files = {**build_toy_model().files, "salt2_template_1.dat": content}
    with pytest.raises(ChandleryError, match=reason):
        load_model(ModelFiles("bad", {name: text for name, text in files.items() if text}))
