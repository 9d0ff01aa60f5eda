"""Parsing ADQL with the grammar of pyadql.

pyadql's own parser is bypassed, because it changes queries: it reads `notes = 1` as `NOT es = 1`,
NATURAL as an alias, `t.*` as `*`, and every integer as a float.
"""

import re
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from typing import Any

from lark import Lark, Token, Tree, UnexpectedEOF, UnexpectedToken
from lark.common import LexerConf
from lark.lexer import Lexer

from chandlery.access.errors import QueryError

MAX_TOKEN_COUNT = 2000
"""Bounds the parser's CPU time. A list of literals after IN is one token."""
STRING_PATTERN = r"'(?:[^']|'')*+'"

# These leave function names to `functions.py`, which also makes parsing faster; keep NATURAL in
# the tree; and accept `survey.supernova.*` and `WHERE preferred`.
_GRAMMAR_CHANGES = """
%override function_call: column_name "(" set_quantifier? (arg_list | star_select_argument)? ")"
star_select_argument: "*" -> star_select
%override ?cast_target: character_string_type | numeric_type | datetime_type
%override joined_table: natural_join? join_type? "JOIN"i table_ref_primary join_specification? \
    -> joined
natural_join: "NATURAL"i
%extend qualified_star: correlated_name "." correlated_name "." "*"
%extend in_predicate_value: LITERAL_LIST -> literal_list
%extend ?boolean_primary: column_reference
%declare LITERAL_LIST
"""

_NUMBER_PATTERN = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?(?![\w.])"
_LITERAL_PATTERN = rf"\s*+(?:{STRING_PATTERN}|[+-]?(?>{_NUMBER_PATTERN}))\s*+"
_LITERAL_LIST = re.compile(rf"\({_LITERAL_PATTERN}(?:,{_LITERAL_PATTERN})*+\)", re.ASCII)
_LEXEME = re.compile(
    rf"""
      (?P<ignored>\s+|--[^\r\n]*|;\s*\Z)
    | (?P<STRING>{STRING_PATTERN})
    | (?P<DELIMITED_IDENTIFIER>"(?:[^"]|"")*+")
    | (?P<SIGNED_NUMBER>(?>{_NUMBER_PATTERN}))
    | (?P<REGULAR_IDENTIFIER>[A-Za-z_][A-Za-z0-9_]*)
    | (?P<symbol>[0-9][\w.]*|<>|[<>!]=|\|\||.)
    """,
    re.VERBOSE,
)
_TERMINAL_PREFIX = "core__literals__"
"""Lark's namespace for the terminals that the grammar imports."""


def parse_query(query: str) -> Tree[Token]:
    """Return the parse tree of ``query``, or raise `QueryError`."""
    try:
        return _load_parser().parse(query)
    except UnexpectedEOF:
        raise QueryError("ADQL syntax error: the query is incomplete.") from None
    except UnexpectedToken as error:
        index = error.token.start_pos or 0
        hint = " Use SELECT TOP n instead of LIMIT n." if "limit" in query[:index].lower() else ""
        raise QueryError(
            f"ADQL syntax error at character {index + 1}: {query[index : index + 40]!r}.{hint}"
        ) from None


@cache
def _load_parser() -> Lark:
    path = files("pyadql") / "grammar" / "adql.lark"
    grammar = path.read_text(encoding="utf-8") + _GRAMMAR_CHANGES
    return Lark(grammar, source_path=str(path), lexer=_WordLexer, maybe_placeholders=False)


class _WordLexer(Lexer):
    """Matches keywords as whole words, and never as identifiers."""

    def __init__(self, configuration: LexerConf) -> None:
        self._keyword_patterns = {
            terminal.name: re.compile(terminal.pattern.to_regexp())
            for terminal in configuration.terminals
            if not terminal.name.endswith((*_LEXEME.groupindex, "UNSIGNED_INT"))
        }

    def lex(self, query: str) -> Iterator[Token]:  # type: ignore[override]
        tokens: list[Token] = []
        index = 0
        while match := self._match_lexeme(query, index, tokens):
            if match.lastgroup != "ignored":
                tokens.append(Token(self._get_terminal_name(match, tokens), match[0], index))
            if len(tokens) > MAX_TOKEN_COUNT:
                raise QueryError(f"The query has more than {MAX_TOKEN_COUNT} words and symbols.")
            index = match.end()
        return iter(tokens)

    def _match_lexeme(self, query: str, index: int, tokens: list[Token]) -> re.Match[str] | None:
        follows_in = tokens and tokens[-1].type == "IN"
        return (follows_in and _LITERAL_LIST.match(query, index)) or _LEXEME.match(query, index)

    def _get_terminal_name(self, match: re.Match[Any], tokens: list[Token]) -> str:
        if match.re is _LITERAL_LIST:
            return "LITERAL_LIST"
        if match.lastgroup == "SIGNED_NUMBER" and match[0].isdigit():
            match [token.upper() for token in tokens[-2:]]:
                case [*_, "TOP" | "OFFSET"]:
                    return "core__UNSIGNED_INT"
                case ["CHAR" | "VARCHAR", "("]:
                    return f"{_TERMINAL_PREFIX}UNSIGNED_INT"
        for name, pattern in self._keyword_patterns.items():
            if pattern.fullmatch(match[0]):
                return name
        return f"{_TERMINAL_PREFIX}{match.lastgroup}"
