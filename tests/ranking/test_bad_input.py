"""Each invalid input raises an error that names its cause."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.ranking_samples import simulate_sample
from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.ranking.run import compare, rank
from chandlery_pipelines.ranking.sample import Predictor
from chandlery_pipelines.ranking.sample_table import build_sample_from_columns
from chandlery_pipelines.ranking.settings import Settings
from chandlery_pipelines.ranking.storage.sample_format import serialize_sample


@pytest.fixture(scope="module")
def sample():
    sample = simulate_sample(30)
    noise = np.random.default_rng(0).normal(size=30)
    columns = {"flat": np.full(30, 0.1), "stretch": 1 + 0.09 * sample.x1, "pew_si5972": noise}
    return replace(
        sample,
        predictors=tuple(
            Predictor(name, values, np.full(30, 0.01)) for name, values in columns.items()
        ),
    )


@pytest.fixture
def columns():
    sample = simulate_sample(30)
    errors = np.sqrt(sample.covariance.diagonal(axis1=1, axis2=2)).T
    numbers = {"z_cmb": sample.z_cmb, "mB": sample.mb, "x1": sample.x1, "c": sample.c}
    numbers |= dict(zip(("mB_err", "x1_err", "c_err"), errors, strict=True))
    text = {header: [repr(cell) for cell in column.tolist()] for header, column in numbers.items()}
    return {"name": [f"{1990 + row}ab" for row in range(30)], **text}


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("x1+c+pew_si5927", "unknown predictor pew_si5927.*did you mean pew_si5972"),
        ("X1+colour", "unknown predictor X1"),
        ("R_6630", "Flux ratios are written R_6630_4400"),
        ("R_7720_4370", "7720 Å is outside the sample's range"),
        ("R_9000_4370", "no bin at 9000 Å"),
        ("R_6630_6635", "both wavelengths lie in one bin"),
        ("R_6630_4400+R_6631_4400", "the same bins"),
        ("c+flat", "flat is constant"),
        ("x1+c+stretch", "x1 and stretch are collinear"),
        ("x1+stretch+R", "x1 and stretch are collinear"),
        ("x1+c+x1", "has x1 twice"),
        ("x1++c", "cannot read"),
        ("", "cannot read"),
        ("R(6630/4400)", "cannot read"),
        ("R+S", "mixes wildcards"),
        ("x1/c", "only indicators can be divided"),
        ("c+Q", "Q needs FPCA fits"),
        ("x1+c+mass_step", "no supernova has mass_step"),
        ("+".join(f"p{i}" for i in range(13)), "at most 12"),
    ],
)
def test_an_invalid_model_is_rejected(sample, model, message):
    with pytest.raises(ChandleryError, match=message):
        rank(sample, [model])


@pytest.mark.parametrize(
    ("n", "settings", "message"),
    [
        (0, {}, "the sample is empty"),
        (8, {}, "8 supernovae cannot fill 10 folds"),
        (7, {"folds": "loo"}, r"too few supernovae for x1\+c\+Rc.*needs 6.*has 5 of the 7"),
        (9, {"folds": 2}, r"too few supernovae for x1\+c:"),
        (1100, {"folds": "loo"}, "use 909 or fewer"),
        (30, {"folds": 1}, "folds must be 2 or more"),
        (30, {"repeats": 0}, "repeats must be from 1"),
        (30, {"v_pec": float("nan")}, "v_pec must be"),
        (30, {"standard": "c+Rc"}, "cannot be a family"),
        (30, {"in_sample": True}, "for named models"),
    ],
)
def test_infeasible_settings_are_rejected(n, settings, message):
    with pytest.raises(ChandleryError, match=message):
        rank(simulate_sample(n), ["x1+c+Rc"], Settings(**settings))


def test_compare_rejects_a_family(sample):
    with pytest.raises(ChandleryError, match="is a family"):
        compare(sample, ["c+Rc"])


def test_constant_and_collinear_candidates_are_shown_last_without_scores(sample):
    rows = rank(sample, ["x1+c+S"]).rankings[0].list_entries()
    assert [(row.model, row.rank, row.wins) for row in rows] == [
        ("x1+c+pew_si5972", 1, 100),
        ("x1+c+flat", None, 0),
        ("x1+c+stretch", None, 0),
    ]
    assert "collinear" in rows[-1].reason


@pytest.mark.parametrize(
    ("header", "cell", "message"),
    [
        ("name", "SN 1990AB", "1990ab is listed twice"),
        ("name", "", "is not a name"),
        ("mB", "", "1993ab has no mB"),
        ("mB", "bright", "mB of 1993ab is 'bright'"),
        ("z_cmb", "-99", "1993ab needs a redshift above 0"),
        ("c_err", "", "1993ab lacks an error"),
        ("x1_err", "-99", "x1_err of 1993ab is negative"),
    ],
)
def test_the_error_for_an_invalid_cell_names_its_supernova(columns, header, cell, message):
    columns[header][3] = cell
    with pytest.raises(ChandleryError, match=message):
        build_sample_from_columns(columns)


def test_headers_are_case_insensitive_and_required_inputs_are_checked(columns):
    uppercase_columns = {header.upper(): cells for header, cells in columns.items()}
    assert serialize_sample(build_sample_from_columns(uppercase_columns)) == serialize_sample(
        build_sample_from_columns(columns)
    )
    with pytest.raises(ChandleryError, match="needs a column pew"):
        compare(build_sample_from_columns(columns | {"pew": columns["c"]}), ["x1+pew"])
    with pytest.raises(ChandleryError, match="need binned spectra"):
        rank(build_sample_from_columns(columns))
    with pytest.raises(ChandleryError, match="covariance of mB, x1 and c"):
        build_sample_from_columns(columns | {"cov_mb_c": [1.0] * 30})
    del columns["x1_err"]
    with pytest.raises(ChandleryError, match="no column x1_err"):
        build_sample_from_columns(columns)


def test_a_masked_cell_of_a_predictor_is_missing(columns):
    pew = np.ma.masked_less(np.arange(30.0), 4)
    sample = build_sample_from_columns(
        columns | {"pew": pew, "pew_err": np.ones(30), "host": ["NGC"] * 30}
    )
    assert [row.n for row in compare(sample, ["x1+c+pew"]).rows()] == [26, 30]
