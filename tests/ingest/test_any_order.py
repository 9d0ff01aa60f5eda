"""The survey depends on its current inputs, and not on the order in which they came."""

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from chandlery.curation import audit_log, supernovae
from chandlery.curation import files as curate_file
from chandlery.ingest.pipeline import ingest_paths
from chandlery_pipelines.options import ReadOptions
from chandlery_pipelines.simulation.design import Design
from chandlery_pipelines.simulation.files import write_programme
from tests.fixtures.survey import fetch_survey_state

NOTE = audit_log.CurationNote("curator", "a reason")
NAMES = st.sampled_from(["sim0001", "sim0002", "sim0003"])
# Each example loads a survey, so there are few, and they are not shrunk.
few_examples = settings(
    max_examples=5, phases=[Phase.generate], suppress_health_check=list(HealthCheck)
)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """A model, catalogs that overlap, light curves (one under another name), spectra and junk."""
    directory = tmp_path_factory.mktemp("order")
    programme = write_programme(directory, Design(supernovae=3, spectra=2))
    first, second, _ = programme.truths
    (programme.data / "second-opinion.csv").write_text(
        "name,ra,dec,z_helio,z_err\n"
        f"PTF1abc,{first.ra},{first.dec},{first.params.z_helio + 1e-4},1e-5\n"
        f"{second.name},{second.ra},{second.dec},{second.params.z_helio * 1.2},\n"
    )
    curve = programme.photometry / f"{first.name}.csv"
    curve.write_text(curve.read_text().replace(first.name, "PTF1abc"))
    (programme.data / "junk.txt").write_text("3500 1e-15\n3510 oops\n")
    return [programme.model, *sorted(p for p in programme.data.rglob("*") if p.is_file())]


def load_files(backend, *batches):
    for paths in batches:
        ingest_paths(backend, paths, ReadOptions())
    backend.wait_for_workers()
    return backend


def test_any_order_of_files_and_repeats_gives_the_same_survey(files, reset_survey):
    expected = fetch_survey_state(load_files(reset_survey(), files))
    assert len(expected["salt_fit"]) == 3

    @few_examples
    @given(st.lists(st.sampled_from(files), max_size=4), st.randoms(use_true_random=True))
    def check_survey(repeats, random):
        backend = reset_survey()
        for path in random.sample([*files, *repeats], len(files) + len(repeats)):
            ingest_paths(backend, [path], ReadOptions())
            if random.random() < 0.5:
                backend.wait_for_workers()
        assert fetch_survey_state(load_files(backend)) == expected

    check_survey()


corrections = st.tuples(
    st.just(supernovae.set_properties),
    st.tuples(NAMES),
    st.sampled_from([{"z_helio": 0.05}, {"mw_ebv": 0.2}, {"sn_type": "Ia-91bg"}]),
) | st.tuples(st.just(supernovae.merge_supernovae), st.just(("sim0002", "sim0003")), st.just({}))


def test_after_corrections_and_retractions_the_survey_equals_a_rebuild(files, reset_survey):
    def apply_correction(backend, action, *arguments, **properties):
        with backend.begin() as conn:
            return action(conn, NOTE, *arguments, **properties)

    retractable = [path for path in files[1:] if path.name != "catalog.csv"]

    @few_examples
    @given(
        st.lists(
            st.tuples(corrections, st.booleans()),
            min_size=2,
            max_size=4,
            unique_by=lambda c: str(c[0]),
        ),
        st.dictionaries(st.sampled_from(retractable), st.booleans(), min_size=2, max_size=4),
    )
    def check_survey(edits, retractions):
        backend = load_files(reset_survey(), files)
        steps = [(action, *names, values, is_kept) for (action, names, values), is_kept in edits]
        steps += [
            (curate_file.retract_file, path.name, {}, is_kept)
            for path, is_kept in retractions.items()
        ]
        to_undo = []
        for *call, values, is_kept in steps:
            curation_id = apply_correction(backend, *call, **values)
            to_undo += [] if is_kept else [curation_id]
            backend.wait_for_workers()
        for curation_id in to_undo:
            apply_correction(backend, audit_log.undo_correction, curation_id)
        corrected = fetch_survey_state(load_files(backend))

        rebuilt = reset_survey()
        ingest_paths(rebuilt, [path for path in files if not retractions.get(path)], ReadOptions())
        for (action, names, values), is_kept in edits:
            if is_kept:
                apply_correction(rebuilt, action, *names, **values)
        assert corrected == fetch_survey_state(load_files(rebuilt))

    check_survey()
