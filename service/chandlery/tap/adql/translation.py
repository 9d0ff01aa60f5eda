"""The translation of a whole ADQL query to one SELECT statement."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from lark import Token, v_args
from lark.exceptions import VisitError

from chandlery.access.errors import QueryError
from chandlery.tap.adql.expressions import (
    ExpressionTranslator,
    build_list_rule,
    build_template_rule,
    quote_identifier,
)
from chandlery.tap.adql.geometry import Shape
from chandlery.tap.adql.parser import parse_query

_JOIN_KEYWORDS = ("NATURAL", "INNER", "LEFT", "RIGHT", "FULL")


@dataclass(frozen=True, slots=True)
class Translation:
    statement: str
    xtypes: Mapping[str, str]
    """The DALI types of the geometries in select lists, by column name."""


def translate_query(query: str, build_metadata_query: Callable[[str], str]) -> Translation:
    """Translate ``query``. ``build_metadata_query`` gives the SQL of a table of TAP_SCHEMA."""
    if "\0" in query:
        raise QueryError("The query contains a NUL character.")
    tree = parse_query(query)
    cte_names = {
        quote_identifier(token)
        for name in tree.find_data("query_name")
        for token in name.scan_values(lambda _: True)
    }
    translator = _QueryTranslator(cte_names, build_metadata_query)
    try:
        return Translation(translator.transform(tree), translator.xtypes)
    except VisitError as error:
        raise error.orig_exc from None


@dataclass(frozen=True, slots=True)
class _Select:
    """TOP applies after the ORDER BY that follows its query, so its LIMIT is kept apart."""

    body: str
    limit: str = ""

    def __str__(self) -> str:
        return f"({self.body} {self.limit})"


def _build_set_rule(operator: str) -> Callable[..., str]:
    # Operands get no parentheses: the grammar's precedence for INTERSECT is not the standard's.
    return lambda _, left, *right: f"{left} {operator} {' '.join(map(str, right))}"


@v_args(inline=True)
class _QueryTranslator(ExpressionTranslator):
    def __init__(self, cte_names: set[str], build_metadata_query: Callable[[str], str]) -> None:
        super().__init__()
        self._cte_names, self._build_metadata_query = cte_names, build_metadata_query
        self.xtypes: dict[str, str] = {}

    start = select_sublist = build_template_rule("{}")
    with_clause = build_list_rule("WITH {}")
    with_query = build_template_rule("{} AS ({})")
    union_op = _build_set_rule("UNION")
    except_op = _build_set_rule("EXCEPT")
    intersect_op = _build_set_rule("INTERSECT")
    # Without the subquery, PostgreSQL would apply an outer ORDER BY before the inner LIMIT.
    paren_select_expression = build_template_rule("(SELECT * FROM ({}) AS operand)")
    top = build_template_rule("LIMIT {}")
    select_items = build_list_rule("{}")
    alias = build_template_rule("{}")
    from_clause = build_list_rule("FROM {}")
    paren_table_ref = build_template_rule("({})")
    column_name_list = build_list_rule("({})")
    natural_join = build_template_rule("NATURAL")
    inner_join = build_template_rule("INNER")
    left_join = build_template_rule("LEFT")
    right_join = build_template_rule("RIGHT")
    full_join = build_template_rule("FULL")
    on_spec = build_template_rule("ON {}")
    using_spec = build_list_rule("USING ({})")
    where_clause = build_template_rule("WHERE {}")
    group_by_clause = build_list_rule("GROUP BY {}")
    having_clause = build_template_rule("HAVING {}")
    order_by_clause = build_list_rule("ORDER BY {}")
    offset_clause = build_template_rule("OFFSET {}")
    asc = build_template_rule("ASC")
    desc = build_template_rule("DESC")

    def query_specification(self, *children: object) -> str:
        return " ".join(map(str, children))

    table_reference = correlation_specification = sort_spec = query_specification

    def select_expression(self, body: object, *clauses: str) -> str:
        if isinstance(body, _Select):
            return " ".join([body.body, *clauses, body.limit])
        return " ".join([str(body), *clauses])

    def select_query(self, *clauses: str) -> _Select:
        limit = next((clause for clause in clauses if clause.startswith("LIMIT ")), "")
        return _Select(" ".join(["SELECT", *(c for c in clauses if c is not limit)]), limit)

    def qualified_star(self, *names: str) -> str:
        return f"{names[-1]}.*"

    def derived_column(self, expression: object, alias: str = "") -> str:
        if isinstance(expression, Shape):
            alias = alias or f'"{expression.xtype}"'
            if expression.xtype != "box":  # for which DALI has no type
                self.xtypes[alias[1:-1]] = expression.xtype
        return f"{expression} AS {alias}" if alias else str(expression)

    def table_name(self, *identifiers: Token) -> list[str]:
        return list(map(quote_identifier, identifiers))

    def table_ref(self, names: list[str], alias: str = "") -> str:
        match names:
            case [name] if name in self._cte_names:
                return f"{name} {alias}"
            case [name] | ['"survey"', name]:
                return f"survey.{name} {alias}"
            case [schema, name] if schema.lower() == '"tap_schema"':
                return f"({self._build_metadata_query(name[1:-1])}) {alias or name}"
        raise QueryError(f"The schema must be survey or TAP_SCHEMA; got {'.'.join(names)}.")

    def derived_table(self, query: str, alias: str = "subquery") -> str:
        return f"({query}) {alias}"

    def joined(self, *children: str) -> str:
        keywords = [child for child in children if child.upper() in _JOIN_KEYWORDS]
        return " ".join([*keywords, "JOIN", *children[len(keywords) :]])
