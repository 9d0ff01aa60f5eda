"""What ``--help`` shows."""

import typer

from chandlery.cli.main import app


def iterate_group_paths(command, path=()):
    if subcommands := getattr(command, "commands", None):
        yield path
        for name, subcommand in subcommands.items():
            yield from iterate_group_paths(subcommand, (*path, name))


def test_no_command_summary_is_truncated_at_80_columns(run_cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    for path in iterate_group_paths(typer.main.get_command(app)):
        _, command_list = run_cli(*path, "--help").out.split("Commands:")
        assert "..." not in command_list
