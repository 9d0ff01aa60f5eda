"""The tutorial's commands, on the public data."""

from itertools import chain

from tests.fixtures.transcripts import ROOT, assert_step_matches, parse_transcript

SIGNATURES = {
    "light-curve.html": b"<",
    "spectra.html": b"<",
    "selection.png": b"\x89PNG",
    "hubble.pdf": b"%PDF",
    "distances.csv": b"name,",
}


def test_each_command_of_the_tutorial_prints_what_it_shows(real_survey):
    shell = real_survey.tutorial_shell
    for step in chain(*parse_transcript(ROOT / "docs/tutorial.md").values()):
        process = real_survey.tutorial_processes.get(step) or shell.run(step.command)
        assert_step_matches(step, process)
    for file_name, signature in SIGNATURES.items():
        assert (shell.directory / file_name).read_bytes().startswith(signature), file_name
