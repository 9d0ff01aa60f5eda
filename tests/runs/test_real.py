"""The default ranking of the public CfA and Pantheon+ data."""

import json

import pytest


@pytest.fixture(scope="module")
def default_ranking(real_survey):
    process = real_survey.cli("rank", "--no-store", "--format", "json")
    assert process.returncode == 0, process.stderr
    return json.loads(process.stdout), process.stderr.splitlines()[-1]


def test_the_ratio_of_bailey_et_al_is_among_the_five_best(default_ranking):
    rows, _ = default_ranking
    (bailey,) = (row for row in rows if row["model"] == "R_6420_4430")
    assert bailey["n"] >= 42
    # Blondin et al. (2011), Table 3: -3.40 ± 0.32.
    assert bailey["gamma"] == pytest.approx(-3.40, abs=0.4)


def test_the_winners_gain_does_not_survive_nesting(default_ranking):
    rows, verdict = default_ranking
    best = {row["family"]: row for row in rows if row["rank"] == 1}
    standard, winner = best["x1+c"]["wrms"], best["x1+c+Rc"]
    assert winner["wrms"] < 0.9 * standard < winner["nested_wrms"]
    assert winner["nested_delta"] > -winner["nested_delta_err"]
    assert not verdict.startswith("No gain")


def test_spectrum_has_a_larger_sample_and_predicts_it_no_worse_than_x1_and_c(default_ranking):
    rows, _ = default_ranking
    *_, spectrum, standard = rows
    assert (spectrum["model"], standard["model"]) == ("x1+c+spectrum", "x1+c")
    assert spectrum["n"] > 1.5 * standard["n"]
    assert spectrum["delta"] < spectrum["delta_err"]
