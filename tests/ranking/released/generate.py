"""Write the files of this directory from invented data, with commit 8209137 installed.

python tests/ranking/released/generate.py
"""

import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
from chandlery_pipelines.ranking.job import Job, Piece

from chandlery_pipelines.ranking.run import train
from chandlery_pipelines.ranking.sample import Predictor, Sample, Shape, Spectra
from chandlery_pipelines.ranking.settings import Settings
from chandlery_pipelines.spectra.grid import N_BINS, TILT

N = 24
OUTPUT_DIRECTORY = Path(__file__).parent


def build_sample():
    rng = np.random.default_rng(0)
    names = np.array([f"sim{index:02d}" for index in range(N)])
    z, x1, c = rng.uniform(0.02, 0.06, N), rng.normal(size=N), rng.normal(0, 0.1, N)
    mb = 23.9 + 5 * np.log10(z) - 0.14 * x1 + 3 * c + rng.normal(0, 0.15, N)
    flux = rng.uniform(1, 2, (N, N_BINS))
    spectra = Spectra(
        owner=names,
        phase=rng.uniform(-1, 4, N),
        flux=flux,
        corrected=flux * np.exp(-np.outer(c, TILT)),
        relative_err=np.full((N, N_BINS), 0.01),
        color_slope=-TILT,
        tilt_err=np.full(N, 0.03),
        age=1.5,
        wave_range=(6420, 6550),
    )
    # With more than ten predictors, the archive's keys do not sort as their indices do.
    predictors = [Predictor(f"line{i:02d}", rng.normal(size=N), np.full(N, 0.1)) for i in range(11)]
    return Sample(
        names,
        z,
        mb,
        x1,
        c,
        covariance=np.tile(np.diag([0.02, 0.1, 0.015]) ** 2, (N, 1, 1)),
        z_err=np.full(N, 1e-4),
        v_pec=np.full(N, 50.0),
        v_pec_err=np.full(N, 150.0),
        host_log_mass=np.full(N, 10.5),
        spectra=spectra,
        predictors=(Predictor("dm15", rng.random(N), np.full(N, 0.05), False), *predictors),
        shape=Shape(rng.normal(size=(N, 2)), np.tile(np.eye(2) / 100, (N, 1, 1)), np.diag([1, 9])),
    )


def main():
    sample = build_sample()
    settings = Settings(folds=6, repeats=2, seed=3, h0=68.0, correct_drift=True)
    chunk = Piece("c+Rc", 2, 5, cells=(0, 7))
    model = train(sample, "Q+Rc_6420_6550", settings)
    documents = {
        "settings": asdict(settings),
        "chunk": asdict(chunk),
        "model": json.loads(model.to_json()),
        "mu": model.predict(sample).mu.tolist(),
    }
    result = Job(sample, ["c+Rc"], settings).compute(chunk)
    (OUTPUT_DIRECTORY / "documents.json").write_text(json.dumps(documents) + "\n")
    (OUTPUT_DIRECTORY / "sample.npz").write_bytes(sample.to_bytes())
    (OUTPUT_DIRECTORY / "chunk_result.npz").write_bytes(result.to_bytes())


if __name__ == "__main__":
    main()
