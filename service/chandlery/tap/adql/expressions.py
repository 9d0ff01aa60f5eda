"""The translation of ADQL's names, values and conditions."""

import re
from collections.abc import Callable
from typing import Any

from lark import Token, v_args
from lark.visitors import Transformer_NonRecursive
from psycopg import sql

from chandlery.access.errors import QueryError
from chandlery.tap.adql.functions import translate_call
from chandlery.tap.adql.geometry import Containment, Distance
from chandlery.tap.adql.parser import STRING_PATTERN

_MAX_IDENTIFIER_BYTES = 63
"""PostgreSQL truncates longer ones."""


class ColumnReference(str):
    """The SQL of a column reference."""


def build_template_rule(template: str) -> Callable[..., str]:
    """Return a transformer method that formats a rule's children with ``template``."""
    return lambda _, *children: template.format(*children)


def build_list_rule(template: str) -> Callable[..., str]:
    """Return a transformer method that formats the comma-separated children with ``template``."""
    return lambda _, *children: template.format(", ".join(map(str, children)))


def quote_identifier(identifier: str) -> str:
    """Quote a token. A regular identifier is folded to lower case, as in PostgreSQL."""
    if not isinstance(identifier, Token):
        return identifier
    is_delimited = identifier.startswith('"')
    name = identifier[1:-1].replace('""', '"') if is_delimited else identifier.lower()
    if not 0 < len(name.encode()) <= _MAX_IDENTIFIER_BYTES:
        raise QueryError(f"A name must have 1 to {_MAX_IDENTIFIER_BYTES} bytes; got {name[:80]!r}.")
    return sql.Identifier(name).as_string()


def _quote_string(literal: str) -> str:
    return sql.quote(literal[1:-1].replace("''", "'"))


@v_args(inline=True)
class ExpressionTranslator(Transformer_NonRecursive[Token, Any]):
    """Each method is named after a rule of the grammar, and returns an object whose str is SQL.

    The tree has no parentheses, so every operation gets its own.
    """

    def __default__(self, rule: str, children: list[Any], meta: object) -> Any:
        raise QueryError(f"The ADQL construct {rule} is not supported.")

    # Numbers keep their text, so they have the types and the precision that they have in SQL.
    number_literal = build_template_rule("{}")
    null_literal = build_template_rule("NULL")
    true_literal = build_template_rule("TRUE")
    false_literal = build_template_rule("FALSE")
    add = build_template_rule("({} + {})")
    sub = build_template_rule("({} - {})")
    mul = build_template_rule("({} * {})")
    div = build_template_rule("({} / {})")
    neg = build_template_rule("(- {})")
    pos = build_template_rule("(+ {})")
    concat = build_template_rule("({} || {})")
    and_ = build_template_rule("({} AND {})")
    or_ = build_template_rule("({} OR {})")
    not_ = build_template_rule("(NOT {})")
    scalar_subquery = in_subquery = build_template_rule("({})")
    exists_predicate = build_template_rule("EXISTS ({})")
    in_predicate_value = build_template_rule("({})")
    in_value_list = build_list_rule("{}")
    coalesce_expression = build_list_rule("COALESCE({})")
    cast_specification = build_template_rule("CAST({} AS {})")
    # A cast to PostgreSQL's TIMESTAMP would discard a time zone offset.
    datetime_cast_type = build_template_rule("timestamptz")
    distinct = build_template_rule("DISTINCT")
    all_ = build_template_rule("ALL")
    star_select = build_template_rule("*")

    def column_name(self, identifier: Token) -> str:
        return quote_identifier(identifier)

    correlated_name = query_name = column_name

    def column_reference(self, *identifiers: str) -> ColumnReference:
        names = list(map(quote_identifier, identifiers))
        if len(names) == 3 and names[0].lower() == '"tap_schema"':
            del names[0]  # Its tables are subqueries, which have no schema.
        return ColumnReference(".".join(names))

    def string_literal(self, literal: Token) -> str:
        return _quote_string(literal)

    def literal_list(self, literals: Token) -> str:
        return re.sub(STRING_PATTERN, lambda match: _quote_string(match[0]), literals)

    def numeric_cast_type(self, *words: Token) -> str:
        return " ".join(words)

    def string_cast_type(self, name: Token, length: Token | None = None) -> str:
        return f"{name}({length})" if length else "text"  # PostgreSQL's CHAR keeps one character.

    def arg_list(self, *arguments: object) -> list[object]:
        return list(arguments)

    def function_call(self, name: str, *children: Any) -> object:
        quantifier = children[0] if children and children[0] in ("DISTINCT", "ALL") else ""
        arguments = children[-1] if len(children) > bool(quantifier) else []
        return translate_call(name.strip('"'), quantifier, list(arguments))

    def comparison_predicate(self, left: object, operator: Token, right: object) -> str:
        match left, operator, right:
            case (Containment(condition), "=", "1") | ("1", "=", Containment(condition)):
                return condition
            case (Distance() as distance, "<" | "<=", radius) | (
                radius,
                ">" | ">=",
                Distance() as distance,
            ):
                return distance.build_upper_bound(radius, inclusive="=" in operator)
            case ColumnReference(), "=" | "<>" | "!=", "0" | "1":
                # ADQL has no boolean literals. Quoted, 0 and 1 take the type of the column.
                return f"({left} {operator} '{right}')"
        return f"({left} {operator} {right})"

    def between_predicate(self, *children: object) -> str:
        operand, *negation, low, high = map(str, children)
        return f"({operand} {''.join(negation)} BETWEEN {low} AND {high})"

    def in_predicate(self, *children: object) -> str:
        operand, *negation, candidates = map(str, children)
        return f"({operand} {''.join(negation)} IN {candidates})"

    def like_predicate(self, *children: object) -> str:
        # In ADQL a backslash is an ordinary character.
        return f"({' '.join(map(str, children))} ESCAPE '')"

    def null_predicate(self, operand: object, negation: str = "") -> str:
        return f"({operand} IS {negation} NULL)"
