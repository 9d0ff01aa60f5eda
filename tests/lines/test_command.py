"""``chandlery measure``, which needs no survey."""

import csv
import io

import numpy as np
import pytest

from tests.lines.synthetic import (
    WAVE,
    compute_true_indicators,
    evaluate_gaussian,
    evaluate_model,
    simulate_spectrum,
    write_spectrum,
)

NOISY_FLUX = simulate_spectrum(evaluate_model(), 40, np.random.default_rng(0)).flux


@pytest.fixture
def run_measure(run_cli):
    def run_command(*arguments, code=0):
        result = run_cli("measure", *arguments, "--format", "csv")
        assert result.code == code, result.err
        return {row["indicator"]: row for row in csv.DictReader(io.StringIO(result.out))}

    return run_command


def test_a_two_column_file_is_measured_at_the_given_redshift(run_measure, tmp_path):
    rows = run_measure(write_spectrum(tmp_path / "a.txt", WAVE * 1.03, NOISY_FLUX), "--z", 0.03)
    row = rows["v_abs_si6355"]
    assert (row["file_name"], row["unit"], row["reason"]) == ("a.txt", "km / s", "")
    assert float(row["measured"]) == pytest.approx(
        compute_true_indicators()["v_abs_si6355"], abs=float(row["measured_err"])
    )


def test_angstroms_nanometres_and_microns_give_the_same_measurements(run_measure, tmp_path):
    results = []
    for unit, angstroms_per_unit in (("angstrom", 1), ("nm", 10), ("um", 1e4)):
        path = write_spectrum(tmp_path / "a.txt", WAVE / angstroms_per_unit, NOISY_FLUX)
        row = run_measure(path, "--z", 0, "--wave-unit", unit)["pew_si6355"]
        results.append([float(row["measured"]), float(row["measured_err"])])
    assert results[1] == pytest.approx(results[0]) == results[2]


@pytest.mark.parametrize(
    ("header", "options"),
    [
        ((), ("--z", 0.03, "--frame", "rest")),
        ((), ("--frame", "rest")),
        (("FRAME: rest", "REDSHIFT: 0.03"), ()),
        (("FRAME: rest", "REDSHIFT: 0.03"), ("--z", 0.03)),
        (("FRAME: rest", "REDSHIFT: 0.03"), ("--z", 0)),
        (("OBJECT: 2011fe", "FRAME: rest", "REDSHIFT: 0.03"), ("--z", 0)),
    ],
)
def test_a_rest_frame_file_is_not_de_redshifted_twice(run_measure, tmp_path, header, options):
    path = write_spectrum(
        tmp_path / "a.txt", WAVE, 1 - 0.5 * evaluate_gaussian(WAVE, 6150, 60), *header
    )
    assert float(run_measure(path, *options)["v_abs_si6355"]["measured"]) == pytest.approx(
        -9830, abs=15
    )


@pytest.mark.parametrize(
    ("span", "options"), [((5900, 6300), ("--ends", "si6355=5900:6300")), ((5500, 6600), ())]
)
def test_a_triangular_dip_has_the_width_of_its_area(run_measure, tmp_path, span, options):
    wave = np.arange(span[0], span[1] + 1.0)
    flux = (2 - (wave - 5900) / 400) * (1 - 0.5 * np.clip(1 - abs(wave - 6000) / 100, 0, 1))

    def measure_pew(wave, flux):
        path = write_spectrum(tmp_path / "a.txt", wave, flux)
        return run_measure(path, "--z", 0, *options)["pew_si6355"]

    one_nan, no_core = (
        np.where(abs(wave - 6000) < half_width, np.nan, flux) for half_width in (0.5, 40)
    )
    for arrays in ((wave, flux), (wave[::-1], flux[::-1]), (wave, one_nan)):
        assert float(measure_pew(*arrays)["measured"]) == pytest.approx(50, abs=0.5)
    row = measure_pew(wave, no_core)
    assert (row["measured"], row["reason"]) == ("", "falls in a gap of the spectrum")


def test_phase_option_flags_indicators_outside_their_phases(run_measure, tmp_path):
    rows = run_measure(
        write_spectrum(tmp_path / "a.txt", WAVE, NOISY_FLUX), "--z", 0, "--phase", 12
    )
    flags = [rows[name]["phase_ok"].lower() for name in ("pew_si6355", "pew_si5972", "r_si")]
    assert flags == ["true", "false", "false"]


def test_galactic_dust_is_corrected_if_given_and_reported_if_not(run_cli, run_measure, tmp_path):
    path = write_spectrum(tmp_path / "a.txt", WAVE, NOISY_FLUX)
    assert "dust is left in" in run_cli("measure", path, "--z", 0).err
    plain, dereddened = (run_measure(path, "--z", 0, "--mw-ebv", ebv)["r_sis"] for ebv in (0, 0.3))
    # A(5600 Å) - A(6330 Å) is 0.5 E(B-V).
    ratio = float(dereddened["measured"]) / float(plain["measured"])
    assert ratio == pytest.approx(10 ** (-0.4 * 0.5 * 0.3), rel=0.02)


def test_a_bad_file_is_named_and_the_others_are_measured(run_cli, tmp_path):
    valid_path = write_spectrum(tmp_path / "good.txt", WAVE, NOISY_FLUX)
    (tmp_path / "bad.txt").write_text("no spectrum here\n")
    result = run_cli(
        "measure", tmp_path / "bad.txt", tmp_path / "absent.txt", valid_path, "--z", 0.01
    )
    assert result.code == 1
    assert "good.txt" in result.out
    assert "bad.txt" in result.err
    assert "absent.txt" in result.err


@pytest.mark.parametrize(
    ("options", "code", "message"),
    [
        (("--z", -99), 1, "must lie"),
        (("--z", "nan"), 1, "must lie"),
        (("--z", 0, "--indicator", "pew_si6335"), 1, "Did you mean pew_si6355"),
        (("--z", 0, "--ends", "si6355"), 2, "FEATURE=BLUE:RED"),
    ],
)
def test_invalid_options_are_explained(run_cli, tmp_path, options, code, message):
    result = run_cli("measure", write_spectrum(tmp_path / "a.txt", WAVE, NOISY_FLUX), *options)
    assert result.code == code
    assert message in result.err
