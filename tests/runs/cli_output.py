"""Parsing the output of commands."""

import json


def parse_records(result):
    """Assert that a command run with ``--format json`` succeeded, and return its rows."""
    assert result.code == 0, result.err
    return json.loads(result.out)
