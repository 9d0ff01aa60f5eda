"""The cause for each supernova that is out of a sample, and the gain of each single change."""

import csv

import pytest

from chandlery import Survey


@pytest.fixture(scope="module")
def names(programme):
    return [truth.name for truth in programme.truths]


@pytest.fixture(scope="module")
def survey(programme, reset_survey, names, tmp_path_factory):
    """The first 8 supernovae lack photometry, the next a redshift, and the next its E(B-V)."""
    reset_survey()
    records = list(csv.DictReader(programme.catalog.read_text().splitlines()))
    for key in records[0]:
        if key.startswith("z"):
            records[8][key] = ""
        if "ebv" in key:
            records[9][key] = ""
    catalog = tmp_path_factory.mktemp("catalog") / "catalog.csv"
    with catalog.open("w") as file:
        writer = csv.DictWriter(file, records[0])
        writer.writeheader()
        writer.writerows(records)
    curves = [programme.photometry / f"{name}.csv" for name in names[8:20]]
    spectra = [programme.spectra / f"{name}-1.txt" for name in names[:19]]
    with Survey() as survey:
        survey.ingest(programme.model, catalog, *curves, *spectra)
        yield survey


def test_a_missing_fit_is_attributed_to_the_missing_input(survey, names):
    cuts = {row["name"]: row["cut"] for row in survey.sample(everyone=True, exclude_types=None)}
    assert [cuts[name] for name in names[7:10]] == ["no photometry", "no redshift", "no E(B-V)"]
    assert survey.why(names[0]) == "It has no photometry."
    assert survey.why(names[8]) == "The fit needs a heliocentric redshift."


def test_a_missing_spectrum_is_told_from_one_at_another_age(survey, names):
    options = {"age": 40, "z_min": None, "max_color": None}
    (phase,) = survey.sql(f"SELECT phase FROM spectrum WHERE name = '{names[18]}'")["phase"]
    assert survey.why(names[18], **options).endswith(f"The nearest is at {phase:.1f} d.")
    assert survey.why(names[19], **options).endswith("It has none at any age.")


def test_the_gain_of_a_cut_is_that_of_applying_the_change(survey):
    cuts = {"z_max": 0.05, "max_color": 0.05, "window": 1.0}
    size = len(survey.sample(**cuts))
    added = {row["change"]: row["added"] for row in survey.sample_changes(**cuts) if row["exact"]}
    changes = {
        "--z-max inf": {"z_max": None},
        "--max-color inf": {"max_color": None},
        "--window 2": {"window": 2},
    }
    expected = {key: len(survey.sample(**cuts | change)) - size for key, change in changes.items()}
    assert any(expected.values())
    assert {key: added.get(key, 0) for key in changes} == expected


def test_the_gain_of_missing_photometry_is_estimated_from_the_rest(survey, programme, run_cli):
    best = survey.sample_changes(spectra=False, z_min=None)[0]
    assert (best["change"], best["at_most"]) == ("ingest the missing photometry", 18)
    pass_rate = len(survey.sample(spectra=False, z_min=None)) / 10
    assert best["added"] == round(18 * pass_rate)
    # Only the first 8 have a spectrum.
    assert survey.sample_changes(z_min=None)[0]["at_most"] == 8
    assert "would add most: ingest the missing photometry" in run_cli("sample").err
