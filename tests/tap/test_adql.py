"""ADQL gives the values that the same query gives in SQL, or those that the standard defines."""

import math
from decimal import ROUND_DOWN, ROUND_HALF_UP, Context, Decimal

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from pyvo.dal import DALQueryError

from chandlery.access.console import run_query
from chandlery.access.errors import QueryError
from chandlery.tap.adql.translation import translate_query

ONE_ROW = "FROM survey.schema_revision"
FEW_EXAMPLES = settings(max_examples=10)
"""Each is an HTTP request."""


@pytest.fixture(scope="module")
def query_sql(backend):
    def fetch_sql_rows(query):
        return [
            tuple(float(cell) if isinstance(cell, Decimal) else cell for cell in row)
            for row in run_query(backend, query).rows
        ]

    return fetch_sql_rows


def quote(value, mark):
    return mark + value.replace(mark, 2 * mark) + mark


def to_double(number):
    return f"CAST({number!r} AS DOUBLE PRECISION)"


@pytest.mark.parametrize(
    "query",
    [
        "SELECT name, ra, dec, z_conflict, z_cmb FROM survey.supernova ORDER BY name",
        'select NAME, "ra" from SURVEY.SuperNova where Dec > 85 order by 2 desc, 1',
        "SELECT 7 / 2, -7 / 2, 7 / 2.0, 2 - 3 - 4, 2 - (3 - 4), 1--1\n" + ONE_ROW,
        "SELECT 9007199254740993, -9223372036854775807, MOD(9007199254740993, 10) / 2 " + ONE_ROW,
        "SELECT notes, distinct_x FROM (SELECT 2 AS notes, 3 AS distinct_x FROM bin) AS t "
        "WHERE notes = 2",
        "SELECT b.* FROM bin AS a JOIN bin AS b ON a.bin = b.bin + 1 ORDER BY a.bin",
        "SELECT survey.bin.* FROM survey.bin WHERE survey.bin.bin < 3;",
        "SELECT COUNT(*) FROM bin NATURAL JOIN (SELECT bin FROM bin WHERE bin < 5) AS few",
        "SELECT COUNT(*), COUNT(b.red) FROM bin LEFT OUTER JOIN "
        "(SELECT * FROM bin WHERE bin < 5) b USING (bin)",
        "SELECT z_conflict, COUNT(DISTINCT FLOOR(dec)), MAX(ra) FROM supernova "
        "GROUP BY z_conflict HAVING COUNT(*) > 1 ORDER BY 1",
        "SELECT bin FROM bin WHERE bin < 3 INTERSECT SELECT bin FROM bin WHERE bin > 1 "
        "UNION ALL SELECT bin FROM bin WHERE bin = 9 ORDER BY 1",
        "WITH low AS (SELECT bin FROM bin WHERE bin < 4) SELECT SUM(bin), AVG(bin) FROM low",
        "SELECT name FROM supernova WHERE name IN ('north', 'it''s', 'a\\') OR ra IS NULL "
        "ORDER BY 1",
        "SELECT COUNT(*) FROM supernova WHERE NOT ra > 10 OR dec NOT BETWEEN 0 AND 9 AND ra < 99",
        "SELECT COUNT(*) FROM supernova WHERE ra NOT IN (1, NULL)",
        "SELECT COUNT(*) FROM supernova WHERE z_conflict AND name NOT ILIKE 'SKY1%'",
        "SELECT COALESCE(ra, -1), UPPER(name) || '!' FROM supernova WHERE name LIKE '_nloc%'",
        "SELECT bin FROM bin a WHERE EXISTS (SELECT 1 FROM bin b WHERE b.bin = 60 * a.bin)",
    ],
)
def test_a_query_valid_in_both_languages_has_the_rows_of_sql(query_tap, query_sql, query):
    assert query_tap(query) == query_sql(query) != []


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("SELECT TOP 2 bin FROM bin ORDER BY bin DESC OFFSET 1", [133, 132]),
        ("SELECT TOP 0 bin FROM bin", []),
        ("(SELECT TOP 2 bin FROM bin ORDER BY bin) ORDER BY bin DESC", [2, 1]),
        ("SELECT TOP 1 7 FROM bin UNION ALL SELECT TOP 2 8 FROM bin ORDER BY 1", [7, 8, 8]),
        ("SELECT COUNT(*) FROM supernova WHERE z_conflict = 1", [1500]),
        ("SELECT COUNT(*) FROM supernova WHERE z_conflict = 'false'", [1503]),
        (f"SELECT 1 {ONE_ROW} WHERE 'a\\b' LIKE 'a\\_'", [1]),
        (f"SELECT CAST(1234 AS CHAR) {ONE_ROW}", ["1234"]),
        ("SELECT name FROM supernova WHERE first_seen = '2024-02-29T23:02:03.456789'", ["north"]),
        ("SELECT first_seen FROM supernova WHERE name = 'north'", ["2024-02-29T23:02:03.456789"]),
        (f"SELECT CAST('2024-01-01T03:00:00+02' AS TIMESTAMP) {ONE_ROW}", ["2024-01-01T01:00:00"]),
        ("SELECT conflicts FROM supernova WHERE name = 'south'", ['["z: 0.1 ≠ 0.2"]']),
        ("SELECT COUNT(DISTINCT RAND()) FROM bin WHERE RAND() BETWEEN 0 AND 1", [134]),
        (f"SELECT COUNT(*) FROM bin WHERE bin IN ({', '.join(map(str, range(100, 9000)))})", [35]),
    ],
    ids=lambda value: str(value)[:60],
)
def test_what_differs_from_postgresql_follows_the_standard(query_tap, query, expected):
    assert query_tap(query) == [(value,) for value in expected]


ARITHMETIC = st.recursive(
    st.sampled_from(["bin", "blue", "tilt", "3", "-7", "2.5", "1e-3", "4000000000"]),
    lambda operand: st.one_of(
        st.builds("{} {} {}".format, operand, st.sampled_from("+-*/"), operand),
        st.builds(
            "{}({})".format, st.sampled_from(["", "0 - ", "ABS", "FLOOR", "CEILING"]), operand
        ),
    ),
    max_leaves=6,
)


@given(st.lists(ARITHMETIC, min_size=3, max_size=3))
def test_arithmetic_has_the_precedence_and_the_types_of_sql(query_tap, query_sql, expressions):
    query = "SELECT {} FROM bin WHERE {} >= {} OR bin < 3 ORDER BY bin".format(*expressions)
    try:
        expected = query_sql(query)
    except QueryError as error:
        with pytest.raises(DALQueryError, match=str(error)):
            query_tap(query)
    else:
        assert query_tap(query) == expected


@FEW_EXAMPLES
@given(st.text(st.characters(codec="utf-8", exclude_characters="\0")))
@example("  a''b -- \\' %s :x {0} ]]> <&\r\n\x01 Å𝛼 TOP 3; ")
def test_a_string_literal_is_returned_unchanged(query_tap, value):
    literal = quote(value, "'")
    assert query_tap(f"SELECT {literal} {ONE_ROW} WHERE {literal} IN ({literal})") == [(value,)]


@FEW_EXAMPLES
@given(st.text("aZ \"'.;%{}<&Åλ-", min_size=1, max_size=12).map("x{}y".format))
def test_a_delimited_identifier_keeps_its_case_and_characters(service, name):
    identifier = quote(name, '"')
    query = f"SELECT t.{identifier} FROM (SELECT 1 AS {identifier} {ONE_ROW}) AS t"
    assert service.run_sync(query).fieldnames == (name,)


@FEW_EXAMPLES
@given(st.lists(st.tuples(st.floats(-1e15, 1e15), st.integers(-3, 18)), min_size=5, max_size=8))
@example([(0.9999999999999999, 0), (-2.5, 0), (1250.0, -2)])
def test_rounding_acts_on_the_digits_that_are_printed(query_tap, cases):
    calls, expected = [], []
    for number, decimals in cases:
        for function, mode in (("ROUND", ROUND_HALF_UP), ("TRUNCATE", ROUND_DOWN)):
            calls.append(f"{function}({to_double(number)}, {decimals})")
            step = Decimal(1).scaleb(-decimals)
            expected.append(float(Decimal(repr(number)).quantize(step, mode, Context(prec=50))))
    assert query_tap(f"SELECT {', '.join(calls)} {ONE_ROW}") == [tuple(expected)]


def test_log_is_natural_and_mod_has_the_sign_of_the_dividend(query_tap):
    for number, *values in query_tap("SELECT red, LOG(red), LOG10(red), MOD(-red, 0.75) FROM bin"):
        expected = [math.log(number), math.log10(number), math.fmod(-number, 0.75)]
        assert values == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("SELECT name FROM supernova LIMIT 3", "TOP n instead of LIMIT"),
        ("SELECT name FROM", "incomplete"),
        ("SELECT 'open FROM bin", "syntax error at character 8"),
        ("SELECT 0x10 FROM bin", "syntax error"),
        ("SELECT 1 FROM bin; SELECT 2 FROM bin", "syntax error"),
        ("DELETE FROM supernova", "syntax error"),
        ("SELECT * FROM store.token", "survey or TAP_SCHEMA"),
        ("SELECT * FROM TAP_SCHEMA.jobs", "no table"),
        ("SELECT * FROM pg_roles", "does not exist"),
        ("SELECT pg_sleep(1) FROM bin", "PG_SLEEP is not available"),
        ('SELECT "RA" FROM supernova', "does not exist"),
        ("SELECT RAND(4) FROM bin", "no seed"),
        ("SELECT LOG(2, 8) FROM bin", "does not take 2 arguments"),
        (f"SELECT 1 AS {'a' * 64} FROM bin", "1 to 63 bytes"),
        (f"SELECT SUM(9007199254740993) {ONE_ROW}", "cannot hold the integer"),
        ("SELECT 1 / (bin - 134) FROM bin", "division by zero"),
    ],
)
def test_an_invalid_query_gets_an_error_that_names_the_cause(query_tap, query, message):
    with pytest.raises(DALQueryError, match=message):
        query_tap(query)


def test_a_query_past_the_token_limit_is_refused_before_parsing():
    with pytest.raises(QueryError, match="more than 2000"):
        translate_query("SELECT " + "(" * 100_000, str)
