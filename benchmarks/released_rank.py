"""Run by `benchmarks.rank` with the code of commit 8209137: WARM_UP.npz SAMPLE.npz OUTPUT.npz."""

import sys
import time
from pathlib import Path

import numpy as np

from chandlery_pipelines.ranking.run import rank
from chandlery_pipelines.ranking.sample import Sample

if __name__ == "__main__":
    warm_up_path, sample_path, output_path = map(Path, sys.argv[1:])
    rank(Sample.from_bytes(warm_up_path.read_bytes()))
    sample = Sample.from_bytes(sample_path.read_bytes())
    start = time.perf_counter()
    rankings = rank(sample).rankings
    np.savez(
        output_path,
        seconds=time.perf_counter() - start,
        scores=[ranking.scores for ranking in rankings],
        nested_residuals=[ranking.nested.residuals for ranking in rankings],
    )
