"""The same query through SQL and through TAP, for 100 and for 100,000 rows."""

from functools import partial
from io import BytesIO

import httpx2
from astropy.io import votable

from benchmarks.harness import measure_best_time, report_duration, report_slowdown
from benchmarks.surveys import create_temporary_survey
from chandlery.access import users
from chandlery.access.console import run_query
from chandlery.servers import lifecycle

MAX_SLOWDOWN = 3
# Valid in both languages. The bins' cross join needs no data.
QUERY = """
    SELECT a.bin, a.wavelength, 'bin ' || b.bin AS label, a.blue, b.red, a.tilt - b.tilt AS tilt
    FROM survey.bin AS a, survey.bin AS b, survey.bin AS c
    WHERE a.bin <= 100 AND b.bin <= {} AND c.bin <= {}
"""
QUERIES = {"100": QUERY.format(1, 1), "100,000": QUERY.format(100, 10)}


def fetch_votable(client, query):
    """Return the unparsed result of a synchronous query. `client` has a site's URL and a token."""
    response = client.post("/tap/sync", data={"LANG": "ADQL", "QUERY": query})
    return response.raise_for_status().content


def main():
    with create_temporary_survey(start_workers=False) as survey:
        token = users.add_user(survey.backend, "reader").token
        url = lifecycle.start_all_services(survey.settings)
        client = httpx2.Client(base_url=url, auth=("reader", token), timeout=60, trust_env=False)
        for label, query in QUERIES.items():
            sql_seconds, _ = measure_best_time(partial(run_query, survey.backend, query), 5)
            tap_seconds, document = measure_best_time(partial(fetch_votable, client, query), 5)
            report_slowdown(
                f"TAP, {label} rows", tap_seconds, "SQL in Python", sql_seconds, MAX_SLOWDOWN
            )
            parse_seconds, _ = measure_best_time(partial(votable.parse, BytesIO(document)), 1)
            report_duration(f"Astropy parsing that VOTable, {label} rows", parse_seconds)


if __name__ == "__main__":
    main()
