"""Frozen runs, as the survey changes after them."""

import numpy as np
import pytest
from sqlalchemy import text

from chandlery.ranking.forward.predictions import update_forward_records
from tests.runs.cli_output import parse_records


def rank_saved_sample(survey):
    return survey.rank("x1+c+Rc", saved="red", repeats=2)


def execute_sql(survey, statement):
    with survey.backend.begin() as conn:
        conn.execute(text(statement))


def test_an_old_run_verifies_and_its_diff_lists_the_data_changes(growing_survey, cli):
    survey = growing_survey.survey
    old_run = rank_saved_sample(survey)
    original_distances = survey.distances()
    new_names = growing_survey.add_supernovae(3, wait=False)
    survey.retract("sim0002-1.txt", why="test")
    survey.set(
        "sim0003", z_helio=growing_survey.programme.truths[2].params.z_helio + 0.001, why="test"
    )
    new_run = rank_saved_sample(survey)
    assert new_run["n"][0] == old_run["n"][0] + 2

    verification = parse_records(cli("runs", "verify", 1, "--format", "json"))
    assert [(row["ranks_moved"], row["largest_difference"]) for row in verification] == [(0, 0)] * 2
    assert list(survey.distances(1, frozen=True)["mu"]) == list(original_distances["mu"])

    changes = parse_records(cli("runs", "diff", 1, 2, "--format", "json"))
    members = [(row["change"], row["subject"]) for row in changes if row["family"] is None]
    assert members == [
        *(("came", name) for name in new_names),
        ("remeasured", "sim0003"),
        ("went", "sim0002"),
    ]
    ranks = {row["subject"]: (row["rank_before"], row["rank_after"]) for row in changes}
    assert ranks[old_run["model"][0]][0] == ranks[new_run["model"][0]][1] == 1
    assert list(survey.runs("red")["n"]) == [old_run["n"][0], new_run["n"][0]]

    execute_sql(survey, "UPDATE store.run_scores SET wrms[1] = wrms[1] + 0.001 WHERE place = 1")
    assert cli("runs", "verify", 1).code == 1


def test_verification_compares_status_codes_and_not_their_messages(growing_survey):
    survey = growing_survey.survey
    rank_saved_sample(survey)
    execute_sql(survey, "UPDATE store.run_scores SET reason[1] = 'reworded' WHERE place = 1")
    assert list(survey.verify_run()["same"]) == [True, True]
    execute_sql(survey, "UPDATE store.run_scores SET status[1] = 3 WHERE place = 1")
    assert list(survey.verify_run()["same"]) == [False, True]


def test_a_run_in_a_newer_format_is_rejected(growing_survey, cli):
    growing_survey.survey.compare("x1+c", folds="loo")
    execute_sql(growing_survey.survey, "UPDATE store.run SET format_version = format_version + 1")
    code, _, err = cli("runs", "show")
    assert code == 1
    assert "Run 1 has format version 2" in err


def test_new_members_are_predicted_with_the_frozen_coefficients(growing_survey, cli, rows):
    survey = growing_survey.survey
    rank_saved_sample(survey)
    survey.add_alias("sim0001", "2031abc", why="classified")
    assert len(survey.forward()) == 0

    new_names = growing_survey.add_supernovae(2) + growing_survey.add_supernovae(4)
    predictions = survey.forward(each=True)
    standard = predictions[predictions["family"] == "x1+c"]
    peaks = {truth.name: truth.params.t0 for truth in growing_survey.programme.truths}
    assert list(standard["name"]) == sorted(new_names, key=peaks.get)
    expected = dict(
        rows("""
            SELECT name, mb - absolute_magnitude + coefficients[1] * x1 - coefficients[2] * c
            FROM survey.salt_fit, survey.run_family WHERE preferred AND is_standard
        """)
    )
    assert list(standard["mu"]) == pytest.approx([expected[name] for name in standard["name"]])

    weights = 1 / (standard["residual_err"] ** 2 + survey.run()["sigma_pred"][-1] ** 2)
    running = np.sqrt(np.cumsum(weights * standard["residual"] ** 2) / np.cumsum(weights))
    assert list(standard["running_wrms"]) == pytest.approx(list(running))
    winner, baseline = parse_records(cli("forward", "--format", "json"))
    assert (winner["n"], baseline["n"]) == (6, 6)
    assert winner["standard_wrms"] == pytest.approx(baseline["wrms"]) == running[-1]

    survey.retract(f"{new_names[0]}-1.txt", why="test")
    assert list(survey.forward()["n"]) == [5, 5]


def test_updates_for_single_supernovae_give_the_record_of_a_full_update(growing_survey):
    survey = growing_survey.survey
    rank_saved_sample(survey)
    names = growing_survey.add_supernovae(2)

    def assert_record_is_complete(expected_count):
        updated = survey.forward(each=True)
        with survey.backend.begin() as conn:
            assert conn.scalar(text("SELECT digest FROM store.forward")) is None
            update_forward_records(conn, [0])
        expected = survey.forward(each=True)
        assert len(updated) == 2 * expected_count
        assert [tuple(row) for row in updated] == [pytest.approx(tuple(row)) for row in expected]

    survey.forward()
    names += growing_survey.add_supernovae(1)
    assert_record_is_complete(3)
    survey.set(names[0], z_helio=0.05, why="test")
    assert_record_is_complete(3)
    survey.add_alias("sim0001", "2031abc", why="classified")
    assert_record_is_complete(3)
    survey.add_alias(names[1], "2031abd", why="classified")
    assert_record_is_complete(3)
    survey.retract(f"{names[2]}-1.txt", why="test")
    assert_record_is_complete(2)


def test_a_supernova_whose_only_file_is_retracted_leaves_the_record(growing_survey, tmp_path):
    survey, programme = growing_survey.survey, growing_survey.programme
    survey.compare("x1+c", folds="loo", spectra=False)
    truth = programme.truths[growing_survey.size]
    header = f"# z_helio: {truth.params.z_helio}\n# mw_ebv: 0.02\n# ra: 10.0\n# dec: 10.0\n"
    points = (programme.photometry / f"{truth.name}.csv").read_text()
    path = tmp_path / "new.csv"
    path.write_text(header + points.replace("name,", "").replace(f"{truth.name},", ""))
    survey.ingest(path, object="2031abc")
    assert list(survey.forward(each=True)["name"]) == ["2031abc"]
    survey.retract(path, why="test")
    assert len(survey.forward(each=True)) == 0


def test_a_supernova_that_the_run_left_out_is_not_a_new_member(growing_survey, tmp_path):
    survey, hosts_path = growing_survey.survey, tmp_path / "hosts.csv"
    lines = [f"sim{number:04},{9.5 + number % 2}" for number in range(2, 15)]
    hosts_path.write_text("\n".join(["name,host_log_mass", *lines]))
    survey.ingest(hosts_path)
    assert list(survey.compare("x1+c+mass_step", folds="loo")["n"]) == [13, 13]

    new_names = growing_survey.add_supernovae(1)
    assert list(survey.forward(each=True)["name"]) == new_names


def test_frozen_coefficients_are_not_applied_after_a_provenance_change(growing_survey, cli):
    survey = growing_survey.survey
    rank_saved_sample(survey)
    growing_survey.add_supernovae(1)
    recorded = survey.forward()
    survey.configure(dust="sfd98-ccm89")
    growing_survey.add_supernovae(1)
    halted = survey.forward()
    assert list(halted["wrms"]) == list(recorded["wrms"])
    assert "dust law" in halted.meta["comments"][-1]
    refused = cli("distances")
    assert refused.code == 1
    assert "dust law has changed" in refused.err
    assert cli("distances", "--frozen").code == 0

    survey.configure(dust="sf11-f99")
    assert list(survey.forward()["n"]) == [2, 2]
