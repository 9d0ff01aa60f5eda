"""The calibration of the verdict and of the permutation test, on simulated samples.

python -m benchmarks.calibration [REPEATS]     100 seeds, 30 bins, the four default families
"""

import sys

import numpy as np
from scipy.stats import chisquare

from benchmarks.ranking_samples import get_range_around_signal, simulate_sample
from chandlery_pipelines.ranking.run import rank
from chandlery_pipelines.ranking.settings import Settings

SEEDS = range(100)
WAVE_RANGE = get_range_around_signal(30)
PERMUTATIONS = 19


def simulate_runs(n, gain, **settings):
    for seed in SEEDS:
        sample = simulate_sample(n, seed, gain, WAVE_RANGE)
        yield rank(sample, settings=Settings(seed=seed, **settings))


def report_result(label, result, target, is_met):
    print(f"{label}: {result} (target {target}: {'met' if is_met else 'MISSED'})", flush=True)


def measure_false_positives(repeats):
    gain_count = unnested_gain_count = 0
    for run in simulate_runs(47, 0.0, repeats=repeats):
        gain_count += run.verdict.gain
        unnested_gain_count += any(-row.delta > 1.645 * row.delta_err for row in run.rows(1)[:-1])
    report_result(
        "Gains claimed where there is none", f"{gain_count} of 100", "at most 5", gain_count <= 5
    )
    print(f"The same by the winners' own Δ at 5%, without nesting: {unnested_gain_count} of 100")


def measure_power(repeats):
    gain_count = sum(run.verdict.gain for run in simulate_runs(200, 0.3, repeats=repeats))
    report_result(
        "Gains of 30% found in 200 supernovae",
        f"{gain_count} of 100",
        "at least 90",
        gain_count >= 90,
    )


def measure_p_value_uniformity():
    permutation_runs = list(
        simulate_runs(47, 0.0, repeats=1, nested=False, permutations=PERMUTATIONS)
    )
    for rankings in zip(*(run.rankings for run in permutation_runs), strict=True):
        ranks = [round(ranking.p_value * (PERMUTATIONS + 1)) - 1 for ranking in rankings]
        quintile_counts = np.bincount(np.array(ranks) // 4, minlength=5)
        p = chisquare(quintile_counts).pvalue
        result = f"{quintile_counts.tolist()}, {ranks.count(0)} at 0.05; χ² test p = {p:.2f}"
        report_result(
            f"Permutation p-values of {rankings[0].family} by fifths", result, "p > 0.01", p > 0.01
        )


def main():
    # Fewer repeats than the default of ten are a stricter test, as the verdict is noisier.
    repeats = int(sys.argv[1]) if len(sys.argv) > 1 else 2
    measure_false_positives(repeats)
    measure_power(repeats)
    measure_p_value_uniformity()


if __name__ == "__main__":
    main()
