"""The README's commands, and the comparison of shown and printed output."""

from itertools import chain

import pytest

from tests.fixtures.transcripts import (
    ROOT,
    Shell,
    assert_step_matches,
    find_mismatch,
    parse_transcript,
)


def test_each_command_of_the_readme_succeeds(scratch_home, new_home):
    shell = Shell(scratch_home(), new_home().home)
    steps = list(chain(*parse_transcript(ROOT / "README.md").values()))
    processes = [shell.run(step.command) for step in steps]  # the last stops the servers
    assert steps[0].command == "make demo"
    assert "found the planted feature" in processes[0].stdout
    for step, process in zip(steps, processes, strict=True):
        assert_step_matches(step, process)


@pytest.mark.parametrize(
    ("expected_output", "is_match"),
    [
        ("R_6420_4430 100\n0.144±0.014 ... Too small.", True),
        ("R_6420_4430 101 0.146±0.016", True),
        ("R_6420_4430 103", False),
        ("0.149±0.014", False),
        ("-0.144±0.014", False),
        ("R_6420_4431", False),
        ("Too small ... R_6420_4430", False),
    ],
)
def test_output_matches_only_in_order_and_within_the_tolerance(expected_output, is_match):
    actual_output = "R_6420_4430   100  0.144±0.014  0.2\nToo small.\n"
    assert (find_mismatch(expected_output, actual_output) is None) == is_match
