"""Function names start with a verb from ``verbs.txt``. Run with ``-s`` to list the others."""

import ast
import re
from pathlib import Path

REPOSITORY = Path(__file__).parents[2]
CODE_DIRECTORIES = ("pipelines", "service", "workers", "tests", "benchmarks")
MIN_VERB_FRACTION = 0.95
VERBS = frozenset(Path(__file__).with_name("verbs.txt").read_text().split())

EXEMPT_DECORATORS = {"property", "cached_property", "setter", "fixture", "override"}
EXEMPT_NAME = re.compile(r"test_.*|pytest_.*|__\w+__|_missing_|main")
"""Test cases, and names that Python or pytest prescribes."""


def find_functions(node, scope=()):
    """Yield each function under ``node``, with the names of its enclosing definitions."""
    for child in ast.iter_child_nodes(node):
        is_function = isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef)
        if is_function:
            yield child, scope
        is_scope = is_function or isinstance(child, ast.ClassDef)
        yield from find_functions(child, (*scope, child.name) if is_scope else scope)


def is_exempt(function, scope):
    decorators = {
        ast.unparse(decorator).partition("(")[0].rpartition(".")[2]
        for decorator in function.decorator_list
    }
    # Users' documentation fixes the names of commands and of the public methods of `Survey`.
    is_survey_method = len(scope) == 1 and scope[0].endswith(("Api", "Survey"))
    is_documented = "command" in decorators or (is_survey_method and function.name[0] != "_")
    return bool(
        is_documented or decorators & EXEMPT_DECORATORS or EXEMPT_NAME.fullmatch(function.name)
    )


def has_leading_verb(name):
    return name.lstrip("_").partition("_")[0] in VERBS


def test_only_functions_that_are_free_to_rename_are_checked():
    module = ast.parse("""
class SpectraApi:
    def spectra(self): ...
    def _status(self): ...
    @functools.cached_property
    def engine(self): ...

@pytest.fixture(scope="module")
def survey():
    def rows_of(): ...

def test_case(): ...
def _get_status(): ...
""")
    assert {
        function.name: has_leading_verb(function.name)
        for function, scope in find_functions(module)
        if not is_exempt(function, scope)
    } == {"_status": False, "rows_of": False, "_get_status": True}


def test_function_names_start_with_a_verb():
    functions = [
        (path.relative_to(REPOSITORY), function)
        for directory in CODE_DIRECTORIES
        for path in sorted((REPOSITORY / directory).rglob("*.py"))
        for function, scope in find_functions(ast.parse(path.read_bytes()))
        if not is_exempt(function, scope)
    ]
    violations = [
        f"{path}:{function.lineno}: {function.name}"
        for path, function in functions
        if not has_leading_verb(function.name)
    ]
    verb_fraction = 1 - len(violations) / len(functions)
    summary = f"{verb_fraction:.1%} of {len(functions):,} functions start with a verb."
    print("", *violations, summary, sep="\n")
    assert verb_fraction >= MIN_VERB_FRACTION, summary
