"""The manual's length and links, and its queries and code, run with a collaborator's login."""

import doctest
import inspect
import re
import shutil

import psycopg
import pytest
import typer

from chandlery import Survey
from chandlery.access import users
from chandlery.cli.main import app
from tests.fixtures.transcripts import ROOT

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(DOCS.rglob("*.md"))]
MAX_WORD_COUNT = 28_000


def extract_code_blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


@pytest.fixture(scope="module")
def root_command():
    return typer.main.get_command(app)


@pytest.fixture(scope="module")
def url(programme, reset_survey):
    backend = reset_survey()
    with Survey() as survey:
        survey.ingest(programme.model, programme.data)
        survey.add_alias("sim0001", "SN 2006ax", why="the manual's example")
        survey.fpca_train()
        survey.rank("R", repeats=1, nested=False)
    return users.add_user(backend, "reader", users.Role.READER).connection_string


@pytest.mark.parametrize(
    "query", extract_code_blocks("sql.md", "sql"), ids=lambda query: query[:50]
)
def test_each_query_of_the_cookbook_returns_rows(url, query):
    with psycopg.connect(url) as connection:
        assert connection.execute(query).fetchall()


def test_the_python_examples_run(url, monkeypatch):
    monkeypatch.setenv("SURVEY_URL", url)
    namespace = {}
    exec("\n".join(extract_code_blocks("python.md", "python")), namespace)
    namespace["survey"].close()
    assert abs(namespace["fitted"]["t0"] - namespace["fit"]["t0"]) < 3
    assert namespace["peaks"]["mb"].unit == "mag"


def test_the_examples_in_the_docstrings_run(url, programme, tmp_path, monkeypatch):
    shutil.copy(min(programme.data.rglob("sim0002*.txt")), tmp_path / "spectrum.txt")
    monkeypatch.chdir(tmp_path)
    documented = [Survey, *(method for _, method in inspect.getmembers(Survey, inspect.isfunction))]
    docstrings = "\n\n".join(inspect.getdoc(item) or "" for item in documented)
    examples = doctest.DocTestParser().get_examples(docstrings)
    assert len(examples) > 25
    namespace = {}
    for example in examples:
        exec(example.source, namespace)
    namespace["survey"].close()


def test_the_schema_reference_is_current(url, run_cli):
    expected = run_cli("schema").out
    assert (DOCS / "schema.md").read_text() == expected, "Run: chandlery schema > docs/schema.md"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_between_pages_have_existing_targets(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_each_command_that_a_page_shows_has_those_options(page, root_command):
    for line in re.findall(r"(?:^|`)chandlery ([a-z][^#`\n]*)", page.read_text(), re.MULTILINE):
        command, words = root_command, line.split()
        while words and hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        options = {name for p in command.params for name in (*p.opts, *p.secondary_opts)}
        assert {word for word in words if word.startswith("--")} <= {*options, "--help"}, line


def test_the_prose_is_within_its_word_limit():
    prose = [page.read_text() for page in PAGES if page.name != "schema.md"]
    assert sum(len(text.split()) for text in prose) < MAX_WORD_COUNT
