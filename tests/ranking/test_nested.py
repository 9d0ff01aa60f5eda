"""Nested cross-validation, against doing each selection separately."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.ranking_samples import SIGNAL_BIN, get_range_around_signal, simulate_sample
from benchmarks.scan_baselines import build_design, scan_with_numpy
from chandlery_pipelines.ranking.run import rank, train_model
from chandlery_pipelines.ranking.settings import Settings
from chandlery_pipelines.ranking.validation.folds import Partitions, assign_folds
from chandlery_pipelines.ranking.validation.scoring import score_residuals
from chandlery_pipelines.spectra.grid import NAMES


def predict_held_out(sample, rows, model):
    """Return the residuals of ``rows`` under a model trained on the others."""
    return (
        train_model(sample.sort_by_name(~rows), model).predict(sample.sort_by_name(rows)).residual
    )


@pytest.mark.parametrize(("n", "folds"), [(32, 2), (32, 10), (32, "loo"), (400, 10)])
def test_sharing_fits_between_folds_matches_separate_scans(n, folds):
    sample = simulate_sample(n, 1, gain=0.2, wave_range=get_range_around_signal(5)).sort_by_name()
    settings = Settings(folds, repeats=1)
    [ranking] = rank(sample, ["c+Rc"], settings).rankings
    partitions, pairs, bins = (
        Partitions(sample.names, settings),
        ranking.candidates,
        sample.spectra.bins,
    )
    residuals, standard, wins = np.empty(n), np.empty(n), np.zeros(len(pairs))
    for fold in range(partitions.shape[1]):
        rows = partitions.outer[0] == fold
        inner = np.unique(partitions.inner[0, ~rows], return_inverse=True)[1]
        arrays = build_design(
            sample.sort_by_name(~rows), "c+Rc", bins[pairs.left], bins[pairs.right]
        )
        with np.errstate(all="ignore"):
            winner = np.lexsort(scan_with_numpy(*arrays, [inner]))[0]
        wins[winner] += 1
        residuals[rows] = predict_held_out(sample, rows, pairs.get_name(winner))
        standard[rows] = predict_held_out(sample, rows, "x1+c")
    expected = score_residuals(
        residuals, train_model(sample, "x1+c").predict(sample).noise, standard
    )
    nested = ranking.nested
    assert ranking.scores["wins"].tolist() == wins.tolist()
    assert nested.selections == wins.sum()
    assert nested.residuals == pytest.approx(residuals, abs=1e-4)
    for metric in "wrms", "wrms_err", "delta", "delta_err":
        assert getattr(nested, metric) == pytest.approx(getattr(expected, metric), abs=1e-4)


def test_both_ratios_are_chosen_inside_each_training_set():
    """Nested leave-one-out equals a leave-one-out ranking of each training set."""
    sample = simulate_sample(14, 2, gain=0.3, wave_range=get_range_around_signal(4)).sort_by_name()
    loo = Settings("loo")
    first, second = rank(sample, ["R", "R+R"], loo).rankings
    winners = []
    for name in sample.names:
        training_sample = sample.sort_by_name(sample.names != name)
        first_ratio = rank(training_sample, ["R"], replace(loo, nested=False)).rows()[0].model
        winners.append(
            rank(training_sample, [f"{first_ratio}+R"], replace(loo, nested=False)).rows()[0].model
        )
    residuals = [
        predict_held_out(sample, sample.names == name, winner)[0]
        for name, winner in zip(sample.names, winners, strict=True)
    ]
    assert len({winner.split("+")[0] for winner in winners}) > 1
    assert second.nested.residuals == pytest.approx(residuals, abs=1e-3)
    assert second.list_entries()[0].model.startswith(first.list_entries()[0].model + "+R_")
    counts = Counter(winners)
    assert all(row.wins == counts[row.model] for row in second.list_entries())


def test_a_ratio_added_to_itself_is_shown_as_unscored():
    sample = simulate_sample(30, wave_range=get_range_around_signal(4))
    rows = rank(sample, ["c+Rc+Rc"], Settings(repeats=1)).rankings[0].list_entries()
    [duplicate_row] = [row for row in rows if len(set(row.model.split("+"))) == 2]
    assert (duplicate_row.rank, duplicate_row.wrms) == (None, None)
    assert "collinear" in duplicate_row.reason


def test_the_best_of_many_uninformative_ratios_gains_only_without_nesting():
    run = rank(simulate_sample(47, 5), ["x1+c+Rc"], Settings(repeats=2))
    winner, standard = run.rows(1)
    assert winner.wrms + 0.005 < standard.wrms < winner.nested_wrms - 0.005
    assert not run.verdict.gain


def test_an_injected_signal_wins_with_and_without_nesting():
    run = rank(
        simulate_sample(150, gain=0.5, wave_range=get_range_around_signal(12)),
        settings=Settings(repeats=2),
    )
    winner = run.rankings[-1].list_entries()[0]
    assert str(NAMES[SIGNAL_BIN]) in winner.model
    assert winner.nested_wrms == pytest.approx(winner.wrms, abs=0.005)
    assert run.verdict.gain
    assert run.verdict.text.startswith("x1+c+Rc beats x1+c")


def test_folds_are_balanced_and_depend_only_on_the_names_and_the_seed():
    names = np.array([f"sn{index}" for index in range(47)])
    folds = assign_folds(names, 10, repeats=3, seed=4)
    assert all(sorted(np.bincount(row)) == [4] * 3 + [5] * 7 for row in folds)
    assert (assign_folds(names[::-1], 10, repeats=3, seed=4)[:, ::-1] == folds).all()
    assert (folds[0] != folds[1]).any()
    assert (assign_folds(names, 10, seed=5) != folds[0]).any()
    assert sorted(*assign_folds(names, "loo", repeats=3)) == list(range(47))
