import re

from sqlalchemy import text

from chandlery.operations.search import search_supernovae
from chandlery.operations.supernova_report import load_supernova_report

CATALOG = """name,alias,ra,dec,type
2011fe,PTF11kly,210.774208,54.273722,Ia
2011fea,,210.774208,54.283722,IIP
1991bg,,186.265500,12.871000,Ia-91bg
2008ia,,132.646500,-61.277900,Ic
2006jc,,139.336580,41.909080,Ibn
"""
EXPECTED_NAMES = {
    "SN 2011FE": ["2011fe", "2011fea"],
    "ptf 11kly": ["2011fe"],
    "Ia": ["1991bg", "2008ia", "2011fe"],
    "SN Ia": ["1991bg", "2011fe"],
    "91bg-like": ["1991bg"],
    "type II": ["2011fea"],
    "Ib": [],
    "14:03:05.8 +54:17:00": ["2011fea", "2011fe"],
    "132.6465 −61.2779": ["2008ia"],
    "132.6465 61.2779": [],
    "-": [],
}


def test_a_search_finds_names_aliases_types_and_the_nearest_positions(sign_in):
    client = sign_in()
    client.post("/api/uploads", files={"file": ("catalog.csv", CATALOG)})

    def search_names(term, **parameters):
        page = client.get("/supernovae", params={"q": term, **parameters}).text
        return re.findall(r"/supernova\?name=(\w+)", page)

    assert {term: search_names(term) for term in EXPECTED_NAMES} == EXPECTED_NAMES
    assert search_names("210.774208 54.273722", radius=35) == ["2011fe"]  # the other is at 36″
    assert "Dec -90 to +90" in client.get("/supernovae", params={"q": "10.5 95.5"}).text


def test_a_page_reads_few_rows_of_a_large_catalog(backend):
    with backend.begin() as conn:
        conn.execute(
            text("""
                INSERT INTO store.supernova (name, ra, "dec", z_conflict, conflicts)
                SELECT 'ztf' || n, 10, n / 100.0, false, '{}' FROM generate_series(1, 5000) AS n;
                INSERT INTO store.alias SELECT name, name, supernova_id FROM store.supernova;
                ANALYZE store.supernova, store.alias
            """)
        )
    query = text("""
        SELECT sum(seq_tup_read + idx_tup_fetch) FROM pg_stat_xact_user_tables
        WHERE relname IN ('supernova', 'alias')
    """)
    with backend.open_snapshot() as conn:
        initial_count = conn.scalar(query)
        assert load_supernova_report(conn, "ztf77", None, None).detail.samples["cut"] == [
            "no photometry"
        ]
        assert len(search_supernovae(conn, "", "detection", 1).page.table.rows) == 50
        assert search_supernovae(conn, "10 0.77", "name", 1).page.table["name"][0] == "ztf77"
        assert conn.scalar(query) - initial_count < 1000
