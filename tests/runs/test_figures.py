"""The figures of a run show the numbers of its tables, under labels that are true."""

import numpy as np
import pytest
from astropy.cosmology import FlatLambdaCDM

from chandlery.plots.figure_types import build_figure

SCORING = {"saved": "red", "repeats": 1, "folds": 4}


def load_figure(survey, name, **options):
    return survey.backend.read(build_figure, name, **options)


def list_texts(figure):
    axes = [figure.x_axis, *(panel.y_axis for panel in figure.panels)]
    names = [getattr(layer, "name", "") for layer in figure.layers]
    return [figure.title, figure.caption, *(axis.title for axis in axes), *names]


def test_the_hubble_diagram_uses_the_corrected_redshift(growing_survey):
    survey = growing_survey.survey
    names = growing_survey.add_supernovae(2)
    for name, velocity in zip(names, (900, -900), strict=True):
        survey.set(name, v_pec=velocity, why="flow model")
    survey.compare("c", correct_velocities=True, **SCORING)
    residuals = survey.residuals(family="c")
    assert set(names) <= set(residuals["name"])
    cosmology = FlatLambdaCDM(H0=70, Om0=0.27)
    points = load_figure(survey, "hubble").layers[0]
    plotted_residuals = points.y - cosmology.distmod(points.x).value
    assert plotted_residuals == pytest.approx(np.array(residuals["residual"]), abs=1e-5)
    assert points.links.ids == list(residuals["name"])
    assert [layer.x for layer in load_figure(survey, "residuals").layers[:2]] == [points.x] * 2

    for name in ("selection", "history", "hubble", "residuals"):
        text = " ".join(list_texts(load_figure(survey, name))).lower()
        assert "nested" not in text
        assert "held-out" not in text
    survey.compare("c", in_sample=True, **SCORING)
    assert load_figure(survey, "selection").x_axis.title == "In-sample WRMS (mag)"


def test_the_history_and_the_forward_figure_follow_a_growing_sample(growing_survey):
    survey = growing_survey.survey

    def run_ranking(**options):
        return survey.rank("c+Rc", **SCORING | options).meta["run_ids"][0]

    first_run = run_ranking()
    names = growing_survey.add_supernovae(8)
    summary = survey.forward(first_run)[0]
    figure = load_figure(survey, "forward", run=first_run)
    wrms, delta = (panel.layers[0] for panel in figure.panels)
    assert (wrms.y[-1], wrms.y_err[-1]) == (summary["wrms"], summary["wrms_err"])
    assert (delta.y[-1], delta.y_err[-1]) == (summary["delta"], summary["delta_err"])
    assert list(delta.x) == list(range(5, summary["n"] + 1))
    assert set(wrms.links.ids) <= set(names)
    assert f"since run {first_run}: {summary['n']}." in figure.caption

    largest_run = run_ranking()
    run_ranking(v_pec=150)
    survey.set(wrms.links.ids[0], sn_type="II", why="reclassified")
    survey.wait()
    last_run = run_ranking()
    nested = load_figure(survey, "history").layers[0]
    assert nested.name == "c+Rc (nested)"
    assert nested.links.ids == [first_run, last_run, largest_run]
    assert nested.y[0] == summary["nested_wrms"]


def test_the_command_and_python_write_the_same_pdf(growing_survey, run_cli, tmp_path):
    growing_survey.survey.compare("c", **SCORING)
    growing_survey.survey.save_plot(tmp_path / "python.pdf", "hubble", width="page")
    assert run_cli("plot", "hubble", "--width", "page", "-o", tmp_path / "command.pdf").code == 0
    assert (tmp_path / "command.pdf").read_bytes() == (tmp_path / "python.pdf").read_bytes()
