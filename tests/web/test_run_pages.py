"""The pages of samples and runs, against the commands that give the same results."""

import functools
import json
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urljoin

import pytest
from bs4 import BeautifulSoup

from chandlery import Survey
from chandlery.access.roles import Role
from chandlery.ranking.execution import power_curves
from chandlery.samples.cuts import Cuts
from chandlery.samples.saved import remove_sample, save_sample
from tests.fixtures.servers import wait_until
from tests.fixtures.survey import fetch_rows
from tests.runs.cli_output import parse_records
from tests.web.conftest import create_client
from tests.web.run_fixtures import NARROW_CUTS, QUICK_SETTINGS, pause_workers

SPECTRUM = "x1+c+spectrum"
MODELS = ["R_6630_7010", "x1+c+Rc_6870_6630"]
OPTIONS = NARROW_CUTS | QUICK_SETTINGS
LABELS = {
    "nested": {"Nested WRMS", "Cross-validated WRMS"},
    "companion": {"Nested WRMS", "Cross-validated WRMS"},
    "age scan": {"Nested WRMS", "Cross-validated WRMS"},
    "not nested": {"Cross-validated WRMS"},
    "compare": {"Cross-validated WRMS"},
    "in-sample": {"In-sample WRMS"},
}
"""The headings of WRMS columns that are true for each kind of run."""


@pytest.fixture(scope="module")
def survey(programme, reset_survey):
    reset_survey()
    with Survey() as survey:
        survey.ingest(programme.model, programme.data)
        survey.save_sample("red", **NARROW_CUTS, window=1.2)
        yield survey


@pytest.fixture(scope="module")
def run_ids(survey):
    nested = survey.rank(["R", "x1+c+Rc", SPECTRUM], saved="red", **QUICK_SETTINGS)
    tables = {
        "nested": nested,
        "age scan": survey.rank("R", ages=[0, 1], **OPTIONS),
        "not nested": survey.rank("R", nested=False, **OPTIONS),
        "compare": survey.compare(MODELS, **OPTIONS),
        "in-sample": survey.compare(MODELS, in_sample=True, **NARROW_CUTS),
    }
    ids = {kind: table.meta["run_ids"][0] for kind, table in tables.items()}
    return ids | {"companion": nested.meta["companion_id"]}


@pytest.fixture(scope="module")
def get_client(survey):
    return functools.cache(
        lambda name, role=Role.UPLOADER: create_client(survey.backend, role, name)
    )


@pytest.fixture
def client(get_client):
    return get_client("ann")


def fetch_page(client, url):
    response = client.get(url)
    assert response.status_code == 200, response.text
    return BeautifulSoup(response.text, "html.parser")


def get_text(element):
    return " ".join(element.get_text().split())


def parse_table(table):
    """Return a dict for each row, with the headings less their units as keys."""
    headings = [get_text(cell).removesuffix(" mag") for cell in table.select("th")]
    return [dict(zip(headings, map(get_text, row("td")), strict=True)) for row in table.tbody("tr")]


def format_metric(row, name, sign=""):
    if row[name] is None:
        return "–"
    error = row[f"{name}_err"]
    return f"{row[name]:{sign}.3f}" + ("" if error is None else f" ± {error:.3f}")


def start_ranking(client, **cuts):
    form = {"family": "R"} | QUICK_SETTINGS
    return client.post("/sample/rank", params=NARROW_CUTS | cuts, data=form)


def get_run_id(response):
    assert (response.status_code, response.history[0].status_code) == (200, 303), response.text
    return int(response.url.path.removeprefix("/runs/"))


@pytest.mark.parametrize("kind", LABELS)
def test_a_runs_page_has_the_numbers_and_verdict_of_the_command(client, run_ids, run_cli, kind):
    page = fetch_page(client, f"/runs/{run_ids[kind]}")
    result = run_cli("runs", "show", run_ids[kind], "--top", 10, "--format", "json")
    expected_rows = parse_records(result)
    expected_by_model = {row["model"]: row for row in expected_rows}
    headings = {get_text(cell).removesuffix(" mag") for cell in page.select("th")}
    assert {heading for heading in headings if "WRMS" in heading} == LABELS[kind]
    (own_label,) = LABELS[kind] - {"Nested WRMS"}

    score_rows = parse_table(*page.select(".scores"))
    assert len(score_rows) >= 2
    for row in score_rows:
        expected = expected_by_model[row["Model"]]
        assert row["n"] == str(expected["n"])
        assert row[own_label] == format_metric(expected, "wrms")
        assert row["σpred"] == format_metric(expected, "sigma_pred")
        assert row["Δ"] == format_metric(expected, "delta", "+")

    family_rows = [row for table in page.select(".families") for row in parse_table(table)]
    winner_rows = [row for row in family_rows if row["Winner"] != "x1+c"]
    assert len(winner_rows) == {"nested": 3, "compare": 0, "in-sample": 0}.get(kind, 1)
    for row in winner_rows:
        expected = next(other for other in expected_rows if other["family"] == row["Family"])
        assert (row["Winner"], row[own_label]) == (
            expected["model"],
            format_metric(expected, "wrms"),
        )
        assert row.get("Nested WRMS", "–") == format_metric(expected, "nested_wrms")
        assert row.get("Nested Δ", "–") == format_metric(expected, "nested_delta", "+")

    verdicts = list(map(get_text, page.select(".verdict-text")))
    assert len(verdicts) == (kind not in ("compare", "in-sample"))
    assert all(" ".join(result.err.split()).endswith(verdict) for verdict in verdicts)
    assert bool(page.select(".outcomes")) == ("Nested WRMS" in LABELS[kind])


@pytest.mark.parametrize("kind", LABELS)
def test_a_runs_page_has_the_figures_of_the_command(client, run_ids, run_cli, tmp_path, kind):
    page = fetch_page(client, f"/runs/{run_ids[kind]}")
    embedded_figures = [json.loads(script.string) for script in page.select("figure script")]
    names = ["selection", "hubble", "residuals", "history"]
    names += ["weights"] * (kind in ("nested", "companion"))
    names += ["wrms-map", "pearson-map"] * (kind in ("nested", "age scan", "not nested"))
    assert len(embedded_figures) == len(names)
    for name in names:
        path = tmp_path / f"{name}.json"
        assert run_cli("plot", name, "--run", run_ids[kind], "-o", path).code == 0
        assert json.loads(path.read_text()) in embedded_figures, name


def test_each_outcome_is_listed_with_the_run_that_earned_it(client, run_ids, run_cli):
    expected = {
        str(run["run_id"]): (run["outcome"] or "no verdict", str(run["n"]))
        for run in parse_records(run_cli("runs", "list", "--format", "json"))
    }
    listed = parse_table(*fetch_page(client, "/runs").select("#finished table"))
    assert {row["run_id"]: (row["outcome"], row["n"]) for row in listed} == expected
    assert expected[str(run_ids["not nested"])][0] == "no verdict"
    page = fetch_page(client, f"/runs/{run_ids['nested']}")
    main, companion = parse_table(page.find(id="analysis"))
    assert (main["Its outcome"], main["Supernovae"]) == expected[str(run_ids["nested"])]
    assert (main["Families"], companion["Best family"]) == ("R, x1+c+Rc", SPECTRUM)
    assert main["Best family"] != SPECTRUM


@pytest.mark.parametrize("suffix", ["", "/report"])
def test_page_and_report_give_the_date_sample_and_settings(survey, client, run_ids, suffix):
    page = fetch_page(client, f"/runs/{run_ids['nested']}{suffix}")
    statement = "SELECT created_at FROM survey.cv_run WHERE run_id = :id"
    [(created_at,)] = fetch_rows(survey.backend, statement, id=run_ids["nested"])
    origin = f"Started {created_at:%Y-%m-%d %H:%M} UTC, on the saved sample red."
    assert get_text(page.find(id="origin")) == origin
    facts = get_text(page.select_one(".facts"))
    assert all(fact in facts for fact in ("window 1.2", "folds 5", "correct_velocities no"))


@pytest.mark.parametrize(
    ("url", "key", "command"),
    [
        ("/runs/{}", "leaderboard", "runs show {} --top 100"),
        ("/runs/{}", "residuals", "runs residuals {}"),
        ("/runs/{}?family=R", "family-distances", "distances {} --frozen --model R"),
        ("/runs/{}?family=R", "map", "runs map {} --family R"),
        ("/sample?saved=red&z_min=0.04", "members", "sample --sample red --z-min 0.04"),
    ],
)
def test_a_download_equals_the_output_of_its_command(client, run_ids, run_cli, url, key, command):
    url, arguments = url.format(run_ids["nested"]), command.format(run_ids["nested"]).split()
    links = fetch_page(client, url).select(f"a[href*='download={key}&']")
    urls = {link["href"].rpartition("=")[2]: urljoin(url, link["href"]) for link in links}
    assert set(urls) == {"table", "csv", "json", "ecsv", "fits", "votable", "latex", "mrt"}
    for name in "csv", "latex":
        assert client.get(urls[name]).text == run_cli(*arguments, "--format", name).out


@pytest.mark.parametrize(
    "url", ["/", "/sample", "/runs", "/runs/{}", "/runs/{}/model?model=x1", "/fpca"]
)
def test_every_table_and_figure_has_a_download(survey, client, run_ids, url):
    survey.fpca_train(), survey.fpca_models()
    url = url.format(run_ids["nested"])
    page = fetch_page(client, url)
    for item in page.select("table, figure"):
        link = item.css.closest(".card").find("a", string="JSON")["href"]
        assert client.get(urljoin(url, link)).json()


def test_a_figure_downloads_as_pdf_and_a_stale_link_is_an_error(client, run_ids):
    url = f"/runs/{run_ids['compare']}"
    response = client.get(url, params={"download": "hubble-diagram", "format": "pdf"})
    assert response.content.startswith(b"%PDF")
    assert (
        f"runs-{run_ids['compare']}-hubble-diagram.pdf" in response.headers["Content-Disposition"]
    )
    assert (
        client.get(url, params={"download": "hubble-diagram", "format": "csv"}).status_code == 400
    )
    assert client.get(url, params={"download": "map", "format": "csv"}).status_code == 404


def test_a_run_offers_the_methods_references_and_bundle_of_the_commands(
    client, run_ids, run_cli, tmp_path
):
    run_id = run_ids["compare"]
    url = fetch_page(client, f"/runs/{run_id}").find("a", string="Methods and references")["href"]
    methods = " ".join(run_cli("runs", "methods", run_id).out.split())
    assert get_text(fetch_page(client, url).find(id="methods")) == methods
    assert "@article" in client.get(f"{url}.bib").text.lower()
    (tmp_path / "run.zip").write_bytes(client.get(f"/runs/{run_id}/bundle").content)
    assert run_cli("runs", "verify", tmp_path / "run.zip").code == 0


def test_the_builder_gives_the_reason_of_the_command_and_keeps_a_disabled_cut(client, run_cli):
    options = ("--z-min", 0.05, "--max-color", "inf", "--format", "json")
    supernovae = parse_records(run_cli("sample", "--all", *options))
    expected = [(row["name"], row["reason"]) for row in supernovae if row["cut"] == "redshift"]
    page = fetch_page(client, f"/sample?z_min=0.05&max_color=&why={expected[0][0]}")
    assert get_text(page.find(id="membership")).endswith(expected[0][1])
    page = fetch_page(client, page.find("a", string="redshift")["href"])
    rows = parse_table(*page.select("#supernovae table"))
    assert [(row["name"], row["reason"]) for row in rows] == expected
    assert page.select_one("input[name=max_color]")["value"] == ""
    page = fetch_page(client, page.find("a", string="Which change would add most?")["href"])
    assert f"z_min -inf (+{len(expected)})" in get_text(page.find(id="funnel"))


def test_only_its_author_or_a_curator_replaces_a_sample(survey, get_client):
    def save_sample(client, z_min, **form):
        url = f"/sample/save?z_min={z_min}"
        return client.post(url, data={"name": "distant", **form}).status_code

    assert [save_sample(get_client("ann"), z_min) for z_min in (0.04, 0.04, 0.05)] == [
        200,
        200,
        400,
    ]
    assert save_sample(get_client("bob"), 0.05, replace="true") == 403
    assert save_sample(get_client("cy", Role.CURATOR), 0.06, replace="true") == 200
    statement = "SELECT cuts -> 'z_min', saved_by FROM survey.saved_sample WHERE sample = 'distant'"
    assert fetch_rows(survey.backend, statement) == [(0.06, "cy")]


def test_a_condition_runs_under_the_login_of_its_user(get_client):
    def fetch_error(name, method, path):
        parameters = {"where": "current_user::text::int > 0"}
        form = {"name": "failing", "family": "R"} if method == "POST" else None
        response = get_client(name).request(method, path, params=parameters, data=form)
        assert response.status_code == 400
        return response.text

    for name in "ann", "bob":
        query = {"query": "SELECT current_user"}
        login = get_client(name).post("/sql/csv", data=query).text.split()[-1]
        for request in ("GET", "/sample"), ("POST", "/sample/save"), ("POST", "/sample/rank"):
            assert login in fetch_error(name, *request)


def test_only_a_curator_stores_a_new_condition(survey, get_client):
    def post(client, path, name):
        form = {"name": name, "family": "R"}
        return client.post(path, params={"where": "x1 > -2.5"}, data=form).status_code

    uploader = get_client("ann")
    assert [post(uploader, path, "mine") for path in ("/sample/save", "/sample/rank")] == [403] * 2
    assert post(get_client("cy", Role.CURATOR), "/sample/save", "approved") == 200
    assert post(uploader, "/sample/save", "mine") == 200
    for name in "approved", "mine":
        survey.backend.write(remove_sample, name)


def test_a_saved_condition_that_starts_to_fail_leaves_the_overview_working(survey, client):
    survey.backend.write(save_sample, "broken", Cuts(where="ln(-z_cmb) > 0"))
    try:
        assert "ln(-z_cmb)" in get_text(*fetch_page(client, "/").select(".message"))
        assert client.get("/sample?saved=broken").status_code == 400
    finally:
        survey.backend.write(remove_sample, "broken")


def test_repeated_requests_start_one_run_with_the_numbers_of_rank(survey, client, run_cli):
    with ThreadPoolExecutor() as pool:
        (run_id,) = set(
            pool.map(lambda _: get_run_id(start_ranking(client, z_min=0.021)), range(3))
        )
    wait_until(lambda: client.get(f"/runs/{run_id}/progress").json() is None)
    assert get_run_id(start_ranking(client, z_min=0.021)) == run_id
    expected = survey.rank("R", store=False, z_min=0.021, **OPTIONS)
    assert list(survey.run(run_id)["wrms"]) == pytest.approx(list(expected["wrms"]), rel=1e-6)
    statement = "SELECT created_by FROM survey.cv_run WHERE run_id = :id"
    assert fetch_rows(survey.backend, statement, id=run_id) == [("ann",)]


def test_a_users_runs_are_bounded_and_others_cannot_cancel_them(survey, get_client, run_cli):
    ann, bob = get_client("ann"), get_client("bob")
    with pause_workers(survey.backend):
        first_id, second_id = (get_run_id(start_ranking(ann, z_max=z)) for z in (0.5, 0.6))
        assert "which is the limit" in start_ranking(ann, z_max=0.7).json()["detail"]
        assert bob.post(f"/runs/{first_id}/cancel").status_code == 403
        for _ in range(2):
            assert "Cancelled by ann." in ann.post(f"/runs/{first_id}/cancel").text
        assert run_cli("runs", "cancel", second_id).code == 0
        restarted_id = get_run_id(start_ranking(ann, z_max=0.5))
    wait_until(lambda: not fetch_rows(survey.backend, "SELECT FROM survey.work"))
    assert {first_id, second_id, restarted_id} & set(survey.runs()["run_id"]) == {restarted_id}
    assert f"Run {first_id} was cancelled by ann." in run_cli("runs", "list").err
    assert "Cancelled" not in ann.post(f"/runs/{restarted_id}/cancel").text
    assert run_cli("runs", "cancel", restarted_id).code == 1


def test_the_power_curve_has_the_rates_of_the_command(survey, client, monkeypatch):
    monkeypatch.setattr(power_curves, "DEFAULT_TRIAL_COUNT", 7)
    options = NARROW_CUTS | {"folds": 3, "repeats": 1}
    (run_id,) = survey.rank("x1+c+Rc", **options).meta["run_ids"]
    with pause_workers(survey.backend):
        assert "0 of 7 trials" in client.post(f"/runs/{run_id}/power").text
        assert "Cancelled by ann." in client.post(f"/runs/{run_id}/power/cancel").text
    for _ in range(2):
        client.post(f"/runs/{run_id}/power")
    wait_until(lambda: client.get(f"/runs/{run_id}/progress").json() is None)
    rows = client.get(f"/runs/{run_id}", params={"download": "power", "format": "json"}).json()
    expected = survey.power("x1+c+Rc", trials=7, **options)
    assert [list(row.values()) for row in rows] == [list(row) for row in expected]
    assert 0 < sum(expected["detection_rate"]) < len(expected)


def test_the_fpca_page_shows_the_last_requested_run_with_its_basis_and_cuts(survey, client):
    survey.fpca_train()
    tables = [survey.fpca_models(z_min=z_min) for z_min in (0.011, 0.022, 0.011)]
    run_id, other_id = tables[0]["run_id"][0], tables[1]["run_id"][0]
    page = fetch_page(client, "/fpca")
    assert f"FPCA run {run_id}," in get_text(page.find(id="distances"))
    assert "z_min 0.011" in get_text(*page.select(".facts"))
    cells = {row["B−V below"]: row for row in parse_table(page.find(id="models"))}
    for row in tables[0]:
        assert cells[str(row["color_cut"])][row["model"]] == f"{row['wrms']:.3f} ({row['n']})"
    assert not page.select(".message")

    [(basis,)] = fetch_rows(
        survey.backend, f"SELECT basis FROM survey.fpca_run WHERE run_id = {run_id}"
    )
    survey.fpca_train("vague")
    page = fetch_page(client, f"/fpca?run={other_id}")
    assert get_text(*page.select(".message")).startswith(f"These results are for basis {basis},")
