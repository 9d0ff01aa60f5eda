"""The site in Chromium."""

import re

import pytest
from playwright.sync_api import expect

from tests.fixtures.browser import Site, assert_accessible, click_link, wait_for_figures


@pytest.fixture(autouse=True)
def open_overview(page):
    page.goto("/")


def test_a_click_on_the_map_opens_that_ratio(page):
    click_link(page, "See run 2")
    click_link(page, "R")
    expect(page.get_by_text("WRMS of each ratio in R")).to_be_visible()
    wait_for_figures(page, 7)
    plot = page.locator("figure:has-text('WRMS of each ratio') .nsewdrag")
    plot.click(position={"x": 60, "y": 40}, force=True)
    expect(page.locator("h1")).to_contain_text(re.compile(r"R_[34]\d{3}_[67]\d{3}"))
    wait_for_figures(page, 3)


def test_the_sample_builder_and_fpca(page, survey):
    click_link(page, "Sample")
    page.get_by_label("z_min").fill("0.05")
    page.get_by_role("button", name="Apply").click()
    expect(page.get_by_text(f"{len(survey.sample(z_min=0.05))} of 30 supernovae")).to_be_visible()

    click_link(page, "FPCA")
    wait_for_figures(page, 5)
    assert_accessible(page)
    click_link(page, "Against spectra")
    wait_for_figures(page, 1)


def test_a_report_opens_as_a_standalone_file(page, run_cli, tmp_path):
    assert run_cli("report", 2, "-o", tmp_path / "run.html").code == 0
    page.goto((tmp_path / "run.html").as_uri())
    wait_for_figures(page, 11)
    expect(page.get_by_role("columnheader", name="Nested WRMS").first).to_be_visible()


def test_the_link_that_up_prints_signs_in(open_page, site, run_cli):
    result = run_cli("up")
    link = re.search(r"http://\S+", result.out + result.err)[0]
    page = open_page(Site(site.backend, link.split("/login")[0]), role=None)
    page.goto(link)
    expect(page.get_by_role("button", name="Sign out operator")).to_be_visible()


def test_every_page_in_the_menu_is_accessible(page, device):
    urls = [link.get_attribute("href") for link in page.locator("header nav a").all()]
    assert len(urls) >= 9
    for url in [*urls, "/problems", "/supernova?name=nowhere", "/supernova/data?name=sim0001"]:
        page.goto(url)
        expect(page.locator(".plot:not(:has(.main-svg))")).to_have_count(0)
        assert_accessible(page)
