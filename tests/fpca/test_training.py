from pathlib import Path

import numpy as np
import pytest

from chandlery_pipelines.errors import CannotDerive, ChandleryError
from chandlery_pipelines.fpca.basis import Basis
from chandlery_pipelines.fpca.settings import BasisKind
from chandlery_pipelines.fpca.splines import build_spline_space
from chandlery_pipelines.fpca.training.low_rank import Penalties, fit_functions
from chandlery_pipelines.fpca.training.moments import AlignedCurve, compute_second_moments
from chandlery_pipelines.fpca.training.published import read_published_basis
from chandlery_pipelines.fpca.training.train import estimate_basis_priors, train_basis
from tests.fpca.synthetic import (
    FUNCTIONS,
    PHASES,
    SCORE_SD,
    assert_shape_constraints,
    draw_curve,
    write_tables,
)


def simulate_curves(count, bands="B", seed=1, **options):
    rng = np.random.default_rng(seed)
    return [draw_curve(rng, f"sn{i}", band, **options)[0] for i in range(count) for band in bands]


def compute_overlaps(left, right):
    return np.trapezoid(left[:, 1:, None] * right[:, None, 1:], PHASES, axis=0)


@pytest.fixture(scope="module")
def trained_template():
    return train_basis(simulate_curves(250)).templates["B"]


def test_training_on_sparse_curves_recovers_the_mean_the_components_and_their_spread(
    trained_template,
):
    functions = trained_template.evaluate_functions(PHASES)
    assert np.abs(functions[:, 0] - FUNCTIONS[:, 0]).max() < 0.04
    assert np.all(
        np.abs(compute_overlaps(functions, FUNCTIONS).diagonal()) > [0.995, 0.98, 0.9, 0.9]
    )
    assert np.sqrt(trained_template.score_cov.diagonal()) == pytest.approx(SCORE_SD, rel=0.2)
    assert trained_template.scatter < 0.012


def test_components_are_orthonormal_and_zero_and_flat_at_the_peak(trained_template):
    functions = trained_template.evaluate_functions(PHASES)
    assert compute_overlaps(functions, functions) == pytest.approx(np.eye(4), abs=1e-3)
    assert trained_template.evaluate_functions(0.0) == pytest.approx(np.zeros(5), abs=1e-12)
    assert trained_template.evaluate_functions(0.0, derivative=1) == pytest.approx(
        np.zeros(5), abs=1e-12
    )


def test_roughness_is_the_integral_of_the_squared_curvature(trained_template):
    curvature = trained_template.evaluate_functions(PHASES, derivative=2)
    assert trained_template.roughness == pytest.approx(
        compute_overlaps(curvature, curvature), rel=0.02, abs=1e-6
    )


@pytest.mark.parametrize("seed", range(2, 8))
def test_a_minimal_training_set_gives_a_valid_mean_and_a_first_score_that_declines_faster(seed):
    template = train_basis(simulate_curves(34, seed=seed, n_points=11)).templates["B"]
    assert_shape_constraints(template, np.zeros(4))
    assert compute_overlaps(template.evaluate_functions(PHASES), FUNCTIONS)[0, 0] > 0.95
    assert np.all(template.at_day_15 > 0)


def test_neither_the_order_of_the_light_curves_nor_the_thread_count_changes_the_basis():
    curves = simulate_curves(40)
    assert train_basis(curves).to_json() == train_basis(curves[::-1], thread_count=3).to_json()


def test_a_basis_written_by_the_first_release_is_read_and_rewritten_identically():
    released_json = Path(__file__).with_name("basis_format_1.json").read_text()
    basis = Basis.from_json(released_json)
    assert basis.to_json() == released_json
    assert basis.templates["B"].n_curves == 39
    assert compute_overlaps(basis.templates["B"].evaluate_functions(PHASES), FUNCTIONS)[0, 0] > 0.95


def test_a_basis_in_a_newer_format_is_refused():
    with pytest.raises(ChandleryError, match="format version 2"):
        Basis.from_json('{"format_version": 2}')


def test_a_basis_round_trips_through_json(trained_template):
    stored = Basis.from_json(
        Basis(BasisKind.SPECIFIC, {"B": trained_template}).to_json()
    ).templates["B"]
    assert np.array_equal(stored.polynomials, trained_template.polynomials)
    assert np.array_equal(stored.score_precision, trained_template.score_precision)
    assert stored.scatter == trained_template.scatter


def test_a_filter_vague_basis_pools_the_bands():
    basis = train_basis(simulate_curves(15, "BVRI"), BasisKind.VAGUE)
    assert basis.templates["I"] is basis.templates["B"]
    assert basis.templates["B"].n_curves > 50


def test_a_sparse_band_is_left_out_but_too_few_in_b_is_an_error():
    assert list(train_basis(simulate_curves(40) + simulate_curves(10, "V")).templates) == ["B"]
    with pytest.raises(CannotDerive, match=r"needs 30 light curves.* there are 10"):
        train_basis(simulate_curves(10))


def test_the_factorised_solver_meets_the_nuclear_norm_conditions_for_an_optimum():
    space, rng = build_spline_space(50.0), np.random.default_rng(3)
    drawn = [draw_curve(rng) for _ in range(60)]
    aligned = [
        AlignedCurve(curve.name, curve.compute_phase(truth[0]), curve.mag, curve.mag_err)
        for curve, truth in drawn
    ]
    moments = compute_second_moments(aligned, space, 0.0)
    roughness, penalties = (
        space.peak_basis.T @ space.roughness @ space.peak_basis,
        Penalties(300.0, 600.0),
    )
    functions = fit_functions(moments, penalties, None, 300)

    mean, components = functions[:, 0], functions[:, 1:]
    grams = moments[:, :-1, :-1] + penalties.roughness * roughness
    normal_rhs = moments[:, :-1, -1] - moments[:, :-1, :-1] @ mean
    ridge = components.T @ grams @ components + penalties.nuclear / 2 * np.eye(4)
    curves = components @ np.linalg.solve(ridge, (normal_rhs @ components)[..., None])
    gradient = 2 * ((grams @ curves)[..., 0] - normal_rhs)
    # At the convex problem's optimum, the gradient's largest singular value is the penalty.
    assert np.linalg.norm(gradient, 2) == pytest.approx(penalties.nuclear, rel=0.01)


def test_published_functions_keep_their_scale_and_get_the_prior_of_the_survey(tmp_path):
    basis = estimate_basis_priors(
        read_published_basis(write_tables(tmp_path)), simulate_curves(300)
    )
    template = basis.templates["B"]
    # The third component bends sharply at the first phase, where an import straightens it.
    assert compute_overlaps(template.evaluate_functions(PHASES), FUNCTIONS) == pytest.approx(
        np.eye(4), abs=0.04
    )
    assert template.evaluate_functions(PHASES)[:, 0] == pytest.approx(FUNCTIONS[:, 0], abs=0.001)
    assert np.sqrt(template.score_cov.diagonal()) == pytest.approx(SCORE_SD, rel=0.2)
    assert basis.templates["V"].n_curves == 0


def test_the_published_filter_vague_functions_end_where_their_table_does(tmp_path):
    basis = estimate_basis_priors(
        read_published_basis(write_tables(tmp_path), BasisKind.VAGUE), simulate_curves(5, "BV")
    )
    assert basis.templates["R"].phase_max == 40
    assert basis.templates["R"].n_curves == 10


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("phase mean\n-10 1\n50 2\n", "a number for each of"),
        ("header\n-10 1 0 0 0 0\n20 1 0 0 0 0\n", "should ascend"),
        ("header\n-10 one 0 0 0 0\n", "cannot read"),
    ],
)
def test_a_damaged_template_table_is_refused_with_its_name(tmp_path, text, reason):
    (write_tables(tmp_path) / "bandSpecific_V.txt").write_text(text)
    with pytest.raises(ChandleryError, match=reason) as error:
        read_published_basis(tmp_path)
    assert "bandSpecific_V.txt" in str(error.value)
