"""Curation, uploads, the console, signing in and the night plan in Chromium."""

import re

import pytest
from astropy.table import Table
from playwright.sync_api import expect

from chandlery import Survey
from chandlery.targets.sites import save_site
from tests.fixtures.browser import (
    assert_accessible,
    click_link,
    skip_figures,
    submit_twice,
    wait_for_figures,
)
from tests.fixtures.survey import build_spectrum_text, fetch_rows
from tests.web.test_quick_look import build_type_ia_text

NAME_BY_DEVICE = {"desktop": "sim0001", "phone": "sim0002"}


@pytest.fixture(scope="module")
def survey(programme, reset_survey):
    """Three supernovae. The tests change one for each device, and leave the third."""
    reset_survey()
    with Survey() as survey:
        paths = [
            path
            for path in programme.data.rglob("*.*")
            if not re.search(r"sim\d", path.name) or re.search("sim000[123]", path.name)
        ]
        survey.ingest(programme.model, *paths)
        yield survey


@pytest.fixture
def name(device):
    return NAME_BY_DEVICE[device]


@pytest.fixture
def list_corrections(survey):
    """Lists the corrections that the test has made."""
    ((last_id,),) = fetch_rows(survey.backend, "SELECT max(curation_id) FROM survey.curation")
    query = "SELECT action, who, undone_by FROM survey.curation WHERE curation_id > :id"
    return lambda: fetch_rows(survey.backend, f"{query} ORDER BY curation_id", id=last_id or 0)


def find_button(page, label):
    return page.get_by_role("button", name=label, exact=True).first


def expect_confirmation(page, text):
    expect(page.get_by_role("status")).to_contain_text(text)


def test_back_after_a_rejection_does_not_offer_the_next_spectrum(page, name, list_corrections):
    skip_figures(page)
    page.goto(f"/supernova?name={name}")
    page.get_by_label("Why correct it").fill("clouds")
    find_button(page, "Reject the whole spectrum").dblclick()
    expect_confirmation(page, "Recorded: reject")
    page.reload()
    page.go_back()
    expect(page.get_by_text("it was rejected or replaced")).to_be_visible()
    expect(find_button(page, "Reject the whole spectrum")).to_have_count(0)

    page.get_by_label("Why undo it").first.fill("it was clear")
    submit_twice(find_button(page, "Undo"))
    expect_confirmation(page, "Undone: reject")
    assert list_corrections() == [("reject", "curator", "curator")]


def test_a_feature_that_is_corrected_twice_needs_one_undo(page, survey, name, list_corrections):
    skip_figures(page)
    page.goto(f"/supernova?name={name}")
    page.get_by_label("Why correct it").fill("a cosmic ray")
    submit_twice(find_button(page, "Reject the feature"))
    page.get_by_label("Why undo it").first.fill("it was real")
    find_button(page, "Undo").click()
    expect_confirmation(page, "Undone: reject measurement")
    assert list_corrections() == [("reject measurement", "curator", "curator")]

    page.get_by_label("Blue end").fill("5900")
    page.get_by_label("Red end").fill("6300")
    page.get_by_label("Why correct it").fill("a cosmic ray")
    find_button(page, "Set end points").click()
    expect_confirmation(page, "Recorded: set end points")
    query = f"SELECT blue_wave, red_wave FROM survey.feature WHERE curated AND name = '{name}'"
    assert list(survey.sql(query)[0]) == pytest.approx([5900, 6300], abs=5)


def test_a_point_is_rejected_from_its_plot_or_with_the_keyboard(page, survey, name):
    query = "SELECT point_id FROM survey.rejected_point WHERE name = :name ORDER BY curation_id"
    page.goto(f"/supernova?name={name}")
    wait_for_figures(page, 1)
    marker = page.locator(".plot").first.locator(".scatterlayer .point").nth(5)
    marker.scroll_into_view_if_needed()
    marker.click(force=True)
    expect(page.get_by_label("Why reject it")).to_be_focused()
    clicked_id = int(page.locator("[name=point]").input_value())
    page.keyboard.type("a satellite")
    skip_figures(page)
    submit_twice(find_button(page, "Reject the point"))
    assert fetch_rows(survey.backend, query, name=name) == [(clicked_id,)]

    page.go_back()
    page.locator("[name=point]").press("ArrowDown")
    chosen_id = int(page.locator("[name=point]").input_value())
    page.keyboard.press("Tab")
    page.keyboard.type("cirrus")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    assert fetch_rows(survey.backend, query, name=name) == [(clicked_id,), (chosen_id,)]


def test_a_wrong_redshift_is_set_and_its_vetting_overruled(page, survey, name, list_corrections):
    skip_figures(page)
    page.goto(f"/supernovae?q={name}")
    click_link(page, name)
    page.get_by_label("Heliocentric redshift").fill("high")
    page.get_by_label("Why these values").fill("host lines")
    find_button(page, "Set values").click()
    expect(page.get_by_role("alert")).to_contain_text("not a number")
    page.get_by_label("Heliocentric redshift").fill("0,15")
    page.get_by_label("Galactic E(B-V)").fill("0.05")
    page.get_by_label("Type", exact=True).fill("SN Ia")
    submit_twice(find_button(page, "Set values"))
    query = "SELECT z_helio, mw_ebv, sn_type FROM survey.supernova WHERE name = :name"
    assert fetch_rows(survey.backend, query, name=name) == [(0.15, 0.05, "Ia")]

    assert_accessible(page)
    page.get_by_label("Why accept it").fill("inspected")
    submit_twice(find_button(page, "Accept the spectrum"))
    expect(page.get_by_text("A curator has overruled the vetting")).to_be_visible()
    assert list_corrections() == [("set", "curator", None), ("accept", "curator", None)]


def test_a_reader_downloads_a_spectrum_and_sees_no_form(open_page, site, survey):
    page = open_page(site, "reader")
    skip_figures(page)
    page.goto("/supernova?name=sim0003")
    expect(page.locator("main form")).to_have_count(0)
    click_link(page, "Download this spectrum")
    assert_accessible(page)
    with page.expect_download() as download:
        page.get_by_role("link", name=".txt as ECSV").click()
    table = Table.read(download.value.path(), format="ascii.ecsv")
    (expected,) = (
        spectrum
        for spectrum in survey.spectra("sim0003")
        if spectrum.meta["spectrum_id"] == table["spectrum_id"][0]
    )
    assert (table["wave"].quantity == expected.spectral_axis).all()
    assert (table["flux"].quantity == expected.flux).all()


def test_a_refused_file_is_retried_without_sending_it_again(page, survey, device, write):
    name = f"{device}-target"
    path = write("new.txt", build_spectrum_text(name).replace("# MJD: 55814.0\n", ""))
    page.goto("/upload")
    page.get_by_label("Files").set_input_files(path)
    find_button(page, "Upload").dblclick()
    click_link(page, "Retry with options")
    page.locator(".highlighted input").fill("55900.5")
    assert_accessible(page)
    find_button(page, "Preview again").click()
    expect(page.get_by_text("MJD 55900.500")).to_be_visible()
    submit_twice(find_button(page, "Upload"))
    expect(page.locator("h1")).to_contain_text("derived data are current")
    assert_accessible(page)
    page.go_back()
    page.reload()
    expect(page.get_by_label("--mjd")).to_have_value("55900.5")
    query = "SELECT mjd FROM survey.spectrum WHERE name = :name"
    assert fetch_rows(survey.backend, query, name=name) == [(55900.5,)]


def test_a_quick_look_survives_a_reload(page, write):
    page.goto("/classify")
    page.get_by_label("Spectra", exact=True).set_input_files(write("a.txt", build_type_ia_text()))
    with page.expect_navigation():
        find_button(page, "Classify").dblclick()
    page.reload()
    expect(page.locator(".notice")).to_contain_text("confident Ia")
    wait_for_figures(page, 1)
    assert_accessible(page)


def test_back_and_reload_return_to_the_result_of_a_long_query(page, device):
    skip_figures(page)
    query = f"\nSELECT name FROM survey.supernova\nWHERE name = 'sim0003' -- {'é ' * 40_000}"
    page.goto("/sql")
    page.get_by_label("Query").evaluate("(field, query) => { field.value = query }", query)
    find_button(page, "Run").dblclick()
    click_link(page, "sim0003")
    expect(page.locator("h1")).to_contain_text("sim0003")
    for navigate in (page.go_back, page.reload):
        navigate()
        expect(page.locator("#result tbody")).to_have_text("sim0003")
        assert page.get_by_label("Query").input_value() == query


def test_the_browser_reports_a_download_that_fails_midway(page):
    page.goto("/sql")
    page.get_by_label("Query").fill("SELECT 1 / (50000 - n) FROM generate_series(1, 60000) AS n")
    with page.expect_download() as download:
        find_button(page, "Download all as CSV").click()
    assert download.value.failure()


def test_a_shared_link_survives_a_wrong_token_and_the_sign_in(open_page, site, device):
    page, url = open_page(site, None, device), "/sample?z_min=0.05&exclude=a%26b+c"
    page.goto(url)
    assert_accessible(page)
    page.get_by_label("Token").fill("wrong")
    find_button(page, "Sign in").click()
    expect(page.get_by_text("unknown, revoked or expired")).to_be_visible()
    page.get_by_label("Token").fill(site.issue_token("reader"))
    find_button(page, "Sign in").click()
    expect(page).to_have_url(site.url + url)
    page.go_back()
    expect(page.locator("h1")).to_have_text("Sign in")


def test_the_night_plan_is_the_commands(open_page, site, survey, run_cli, tmp_path):
    page = open_page(site, "reader", "phone")
    ((t0, dec),) = fetch_rows(
        survey.backend,
        "SELECT t0, dec FROM survey.salt_fit JOIN survey.lookup('sim0003') USING (name)",
    )
    survey.backend.write(save_site, "Summit", latitude=dec, longitude=0, twilight=6, max_airmass=5)
    page.goto("/targets")
    page.get_by_label("Site").nth(1).select_option("Summit")
    page.get_by_label("Night or MJD").fill(f"{t0:.1f}")
    page.get_by_label("Also those").check()
    find_button(page, "Plan").click()
    expect(page.get_by_role("link", name="sim0003")).to_be_visible()
    wait_for_figures(page, 1)
    assert_accessible(page)

    options = ["--site=Summit", f"--when={t0:.1f}", "--all", "--format=csv"]
    expected = run_cli("targets", *options, "--starlist", tmp_path / "stars.txt").out
    assert page.request.get(f"{page.url}&download=plan&format=csv").text() == expected
    starlist = page.request.get(page.url.replace("/targets", "/targets/starlist")).text()
    assert starlist == (tmp_path / "stars.txt").read_text()


def test_the_pages_of_an_empty_survey_are_accessible(open_page, empty_site):
    page = open_page(empty_site, device="phone")
    for url in ("/supernovae?q=10+20", "/targets", "/upload", "/classify", "/sql"):
        assert page.goto(url).status == 200
        assert_accessible(page)
