"""The outcomes of full verdicts, and the errors of distances, on injected gains.

python -m benchmarks.verdicts [RUN]

It draws supernovae from the inputs of a stored default run and its companion, or else from
simulated samples. Unlike ``chandlery power``, it takes no shortcut in a verdict.
"""

import sys
from collections import Counter

import numpy as np

from benchmarks.calibration import report_result
from benchmarks.ranking_samples import simulate_sample
from chandlery.backend import Backend
from chandlery.ranking.runs.lookup import find_run, load_frozen_sample
from chandlery_pipelines.ranking.models import SPECTRUM_MODEL, parse_model
from chandlery_pipelines.ranking.power.population import Population
from chandlery_pipelines.ranking.power.trial import Trial
from chandlery_pipelines.ranking.run import compare, rank
from chandlery_pipelines.ranking.settings import Settings

TRIAL_COUNT = 100
NEW_SUPERNOVA_COUNT = 200


def load_samples(run_id):
    """Return the samples of the ratio families and of ``spectrum``."""
    if run_id is None:
        return simulate_sample(47).sort_by_name(), simulate_sample(150).sort_by_name()
    with Backend().open_snapshot() as conn:
        return [load_frozen_sample(conn, id_) for id_ in find_run(conn, run_id).run_ids]


def simulate_runs(sample, family, n, gain):
    """Yield a run on ``n`` supernovae, and new supernovae with the same injected gain."""
    standard, population = compare(sample, []).standard, Population(sample)
    sigma_pred = float(standard.scores["sigma_pred"][0])
    for seed in range(TRIAL_COUNT):
        # One permutation replaces the default number of ``spectrum``. They decide no outcome.
        settings = Settings(repeats=2, permutations=int(family == SPECTRUM_MODEL), seed=seed)
        rng = np.random.default_rng(seed)
        drawn = population.draw_sample(n + NEW_SUPERNOVA_COUNT, rng)
        trial = Trial(drawn, [parse_model(family)], settings, rng)
        injected = trial.inject_gain(standard.winner.model, sigma_pred, gain)
        is_training = np.arange(len(injected)) < n
        run = rank(injected.sort_by_name(is_training), [family], settings)
        yield run, injected.sort_by_name(~is_training)


def compute_reduced_chi2(model, sample):
    distances = model.predict(sample)
    return np.mean(distances.residual**2 / (distances.mu_err**2 + distances.mu_z_err**2))


def measure_outcomes(sample, family, n, gain):
    verdicts, chi2 = [], []
    for run, new_sample in simulate_runs(sample, family, n, gain):
        verdicts.append(run.verdict)
        models = run.rankings[0].winner.model, run.standard.winner.model
        chi2.append([compute_reduced_chi2(model, new_sample) for model in models])
    outcomes = Counter(str(verdict.outcome) for verdict in verdicts)
    sizes = [verdict.required_size for verdict in verdicts if verdict.required_size] or [np.nan]
    print(f"{family}, n = {n}, gain {gain}: {dict(outcomes)}; median size asked {np.median(sizes)}")
    if gain:
        count = sum(not verdict.gain and verdict.gain_limit < gain for verdict in verdicts)
        label = "  Verdicts that exclude the true gain"
    else:
        count, label = outcomes["gain"], "  Verdicts that claim a gain"
    report_result(label, f"{count} of {TRIAL_COUNT}", "at most 5%", count <= 0.05 * TRIAL_COUNT)
    for label, values in zip((family, "x1+c"), np.transpose(chi2), strict=True):
        low, high = np.percentile(values, [16, 84])
        result = f"{values.mean():.2f}, with 68% of trials from {low:.2f} to {high:.2f}"
        is_met = 0.8 < values.mean() < 1.25
        report_result(f"  χ²/n of new supernovae under {label}", result, "0.8 to 1.25", is_met)


def main():
    ratio_sample, spectrum_sample = load_samples(int(sys.argv[1]) if len(sys.argv) > 1 else None)
    for gain in 0.0, 0.3:
        measure_outcomes(ratio_sample, "x1+c+Rc", 47, gain)
        measure_outcomes(spectrum_sample, SPECTRUM_MODEL, 150, gain)


if __name__ == "__main__":
    main()
