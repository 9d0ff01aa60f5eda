"""The survey against Table 1 of Blondin et al. (2011)."""

import numpy as np
import pytest
from astropy.stats import mad_std
from astropy.table import Table

from chandlery import Survey


@pytest.fixture(scope="module")
def table(real_data):
    return Table.read(real_data / "reference" / "blondin2011_table1.csv")


@pytest.fixture(scope="module")
def survey(real_survey):
    with Survey(home=real_survey.home) as opened_survey:
        yield opened_survey


def divide_by_published(survey, table, prefix, x, y):
    """For each supernova, from its well-calibrated spectra within 2.5 days of maximum."""
    means = survey.sql(f"""
        SELECT name, sum(ratio * weight) / sum(weight) AS ratio
        FROM survey.flux_ratio({x}, {y}, {prefix == "Rc"}), power(ratio / ratio_err, 2) AS weight
        WHERE abs(phase) <= 2.5 AND abs(delta_bv) < 0.1 GROUP BY name
    """)
    published = dict(table.iterrows("name", f"{prefix}_{x}_{y}"))
    return {name: ratio / published[name] for name, ratio in means.iterrows() if name in published}


def test_plain_ratio_matches_the_paper(survey, table):
    quotients = list(divide_by_published(survey, table, "R", 6630, 4400).values())
    assert len(quotients) >= 22
    assert np.median(quotients) == pytest.approx(1, abs=0.02)
    assert mad_std(quotients) <= 0.03


def test_color_corrected_ratio_matches_the_paper_even_for_red_supernovae(survey, table):
    quotients = divide_by_published(survey, table, "Rc", 6420, 5290)
    assert quotients.keys() >= {"1999gd", "2006gj", "2007ca"}
    assert list(quotients.values()) == pytest.approx([1] * len(quotients), abs=0.15)


def test_spectra_near_maximum_have_the_colors_of_their_light_curves(survey):
    deltas = survey.sql("""
        SELECT delta_bv FROM survey.spectrum WHERE phase BETWEEN -5 AND 10 AND delta_bv IS NOT NULL
    """)["delta_bv"]
    assert len(deltas) > 500
    assert np.median(deltas) == pytest.approx(0, abs=0.04)
