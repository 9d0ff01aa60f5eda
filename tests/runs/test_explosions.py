import numpy as np
import pytest
from scipy.stats import pearsonr

from chandlery.api.survey import Survey
from chandlery_pipelines.spectra.grid import EDGES, find_bin

WAVE = np.arange(3000.0, 9000.0, 5.0)
MAGNITUDES = np.array([0.0, 0.3, 0.5, 1.1])
STEPS = np.array([1.0, 1.3, 1.4, 2.1])


@pytest.fixture
def model_directory(tmp_path):
    """Flat spectra with a step in the red, where it leaves B alone."""
    for index, (magnitude, step) in enumerate(zip(MAGNITUDES, STEPS, strict=True)):
        flux = 10 ** (-0.4 * magnitude) * np.where(EDGES[find_bin(6200)] < WAVE, step, 1.0)
        np.savetxt(tmp_path / f"model{index}.dat", np.column_stack([WAVE, flux]))
    return tmp_path


def test_a_ratio_across_the_step_has_the_simulated_correlation(model_directory):
    table = Survey.explosion_map(model_directory)
    assert len(table) == 9506
    (row,) = table[(table["x_wave"] == 6630) & (table["y_wave"] == 4400)]
    assert row["pearson"] == pytest.approx(pearsonr(STEPS, MAGNITUDES).statistic, abs=1e-6)
    assert row["slope"] == pytest.approx(np.polyfit(STEPS, MAGNITUDES, 1)[0], rel=1e-6)


def test_too_few_models_and_a_corrupt_file_are_rejected(model_directory, run_cli):
    assert "needs 3" in run_cli("explosion-map", *sorted(model_directory.iterdir())[:2]).err
    (model_directory / "broken.dat").write_text("4000 1\n4005 oops\n")
    code, _, err = run_cli("explosion-map", model_directory)
    assert code == 1
    assert "broken.dat" in err


def test_real_models_have_their_published_magnitudes(real_data):
    table = Survey.explosion_map(real_data / "explosion-models", parsecs=1000)
    brightest, faintest = table.meta["comments"][0].rstrip(".").split()[-3::2]
    assert float(brightest) == pytest.approx(-19.4, abs=0.06)
    assert float(faintest) == pytest.approx(-19.2, abs=0.06)
