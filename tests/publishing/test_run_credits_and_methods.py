import re
from importlib.resources import files

import pytest
from astropy.table import Table

from chandlery import Survey
from tests.publishing.runs import RANK_OPTIONS, SPECTRA_BIBCODE

TABLE = files("chandlery.demo") / "blondin2011_table1.csv"
DOI = "10.5281/zenodo.1_2"


def list_run_files(survey, role):
    query = f"SELECT file_name FROM run_file WHERE run_id = 2 AND role = '{role}'"
    return set(survey.sql(query)["file_name"])


def test_a_run_records_the_files_of_its_members_only(ranked_survey):
    members = ranked_survey.sample(wave_min=6600, wave_max=7060, exclude=["sim0001"])
    spectrum_ids = ", ".join(str(id_) for ids in members["spectrum_ids"] for id_ in ids)
    spectra = ranked_survey.sql(f"SELECT * FROM spectrum WHERE spectrum_id IN ({spectrum_ids})")
    assert len(members) < 30
    assert list_run_files(ranked_survey, "spectra") == set(spectra["file_name"])
    assert list_run_files(ranked_survey, "photometry") == {f"{n}.csv" for n in members["name"]}


def test_bibtex_names_the_data_without_a_reference_until_one_is_added(ranked_survey):
    bibtex = ranked_survey.run_references(2)
    assert f"@article{{{SPECTRA_BIBCODE}," in bibtex
    assert "% No reference for photometry" in bibtex
    assert "% No reference for SALT model" in bibtex
    assert "No reference for spectra" not in bibtex
    ranked_survey.add_reference(DOI, file="sim*.csv")
    assert "No reference for photometry" not in ranked_survey.run_references(2)
    assert f"photometry (doi:{DOI})" in ranked_survey.run_methods(2)


def test_the_paragraph_has_the_stored_counts_and_the_sample_of_the_verdict(ranked_survey):
    runs = ranked_survey.sql("SELECT * FROM cv_run WHERE run_id <= 2 ORDER BY sigma DESC")
    text = ranked_survey.run_methods(2)
    assert ranked_survey.run_methods(1) == text
    for run in runs:
        assert f"which leaves {run['n']}." in text
        assert all(f" {count} " in text for count in re.findall(r": (\d+)", run["screening"]))
    best = runs[0]
    assert best["best_family"] == best["joint_family"]
    verdict = re.search(r"[^.]*improves on x1\+c.*?σ", text)[0]
    assert best["best_family"] in verdict
    assert f"on the sample of {best['n']} supernovae ({abs(best['sigma']):.1f}σ" in verdict
    assert "5-fold cross-validation, repeated 2 times (seed 0)" in text
    assert "negative by 2.0σ, a one-sided test at 5%, with a Bonferroni correction for 2" in text


def test_the_paragraph_of_a_scan_that_is_not_nested_draws_no_verdict(ranked_survey):
    ranked_survey.rank("c+Rc", nested=False, **RANK_OPTIONS | {"folds": "loo"})
    text = ranked_survey.run_methods()
    assert "by leave-one-out cross-validation" in text
    assert "so we draw no verdict" in text
    assert "each training set chose" not in text


def test_a_comparison_of_light_curve_models_credits_no_spectra(ranked_survey):
    ranked_survey.compare("c", where="x1 > -1.5", in_sample=True)
    text = ranked_survey.run_methods()
    assert "that fail the condition x1 > -1.5" in text
    assert "without cross-validation" in text
    assert "spectr" not in text
    assert SPECTRA_BIBCODE not in ranked_survey.run_references()


def test_the_paragraph_of_a_table_claims_no_cuts_or_fits(run_cli, tmp_path):
    methods, bibtex = tmp_path / "methods.tex", tmp_path / "references.bib"
    arguments = ["--table", TABLE, "--folds", "loo", "--methods", methods, "--bibtex", bibtex]
    assert run_cli("compare", "c+Rc_6420_5290", *arguments).code == 0
    text = " ".join(methods.read_text().split())
    assert text.startswith(
        "We took 26 supernovae, with their light-curve parameters, from a table."
    )
    assert "SALT" not in text
    assert "Guy" not in bibtex.read_text()
    assert all(f"{{{key}," in bibtex.read_text() for key in re.findall(r"citep\{(.*?)\}", text))


def test_a_printed_ranking_has_only_the_nested_delta(ranked_survey, run_cli):
    latex = run_cli("runs", "show", 2, "--format", "latex").out
    assert re.findall(r"& ([\w ]*)\$\\Delta\$", latex) == ["Nested "]


@pytest.mark.parametrize("command", ["runs show 2", "sample", "distances 2", "runs residuals 2"])
def test_commands_write_both_print_formats(ranked_survey, run_cli, command):
    mrt, csv = (
        Table.read(run_cli(*command.split(), "--format", name).out, format=f"ascii.{name}")
        for name in ("mrt", "csv")
    )
    numeric_names = [name for name in csv.colnames if csv[name].dtype.kind == "f"]
    assert [mrt[name].tolist() for name in numeric_names] == [
        csv[n].tolist() for n in numeric_names
    ]
    latex = run_cli(*command.split(), "--format", "latex").out
    assert latex.count(r"\begin{tabular}") == 1 + len(csv) // 50
    assert r" \pm " in latex


def test_an_mrt_of_a_query_describes_only_the_columns_of_views(ranked_survey, run_cli):
    query = "SELECT ra, 1 AS c FROM supernova"
    table = Table.read(run_cli("sql", query, "--format", "mrt").out, format="ascii.mrt")
    assert table["ra"].unit == "deg"
    assert table["ra"].description.startswith("Right ascension")
    assert table["c"].description == "Computed by the query"


def test_a_collaborator_gets_the_same_paragraph_and_references(ranked_survey, run_cli):
    output = run_cli("users", "add", "referee", "--format", "json").out
    with Survey(re.search(r'postgresql://[^"]+', output)[0]) as collaborator:
        assert collaborator.run_methods(2) == ranked_survey.run_methods(2)
        assert collaborator.run_references(2) == ranked_survey.run_references(2)


def test_a_run_still_credits_a_file_that_was_retracted(ranked_survey, run_cli):
    bibtex = ranked_survey.run_references(2)
    file_name = min(list_run_files(ranked_survey, "spectra"))
    assert run_cli("curate", "retract", file_name, "--why", "It is a test.").code == 0
    assert file_name in list_run_files(ranked_survey, "spectra")
    assert ranked_survey.run_references(2) == bibtex
