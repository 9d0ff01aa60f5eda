"""A collaborator's whole job in Chromium, from new files to a verdict and its figures."""

import re

import pytest
from playwright.sync_api import expect

from chandlery import Survey
from tests.fixtures.browser import (
    assert_accessible,
    click_link,
    skip_figures,
    submit_twice,
    wait_for_figures,
)
from tests.fixtures.survey import fetch_rows
from tests.web.run_fixtures import NARROW_CUTS, QUICK_SETTINGS, pause_workers

NEW_SUPERNOVAE = {"desktop": "sim0029", "phone": "sim0030"}


def list_files(programme, name):
    return sorted(programme.data.rglob(f"{name}*"))


@pytest.fixture(scope="module")
def survey(programme, reset_survey):
    reset_survey()
    new_paths = {path for name in NEW_SUPERNOVAE.values() for path in list_files(programme, name)}
    with Survey() as survey:
        survey.ingest(programme.model, *set(programme.data.rglob("*.*")) - new_paths)
        yield survey


def get_button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def fill_fields(page, values):
    for name, value in values.items():
        page.locator(f"input[name={name}]:visible").fill(value)


def start_ranking(page):
    page.get_by_text("Other families, and settings").click()
    fill_fields(page, QUICK_SETTINGS)
    submit_twice(get_button(page, "Start ranking"))
    return page.url


def test_a_collaborator_goes_from_an_upload_to_a_verdict(page, device, survey, programme):
    name, sample_name = NEW_SUPERNOVAE[device], f"{device} sample"
    skip_figures(page)
    page.goto("/upload")
    page.get_by_label("Files").set_input_files(list_files(programme, name))
    get_button(page, "Upload").click()
    expect(page.locator("h1")).to_contain_text("derived data are current")
    click_link(page, name)
    click_link(page, f"{name}-3.txt")
    page.get_by_label("Why correct it").fill("clouds")
    submit_twice(get_button(page, "Reject the whole spectrum"))
    statement = "SELECT file_name FROM survey.spectrum WHERE name = :name ORDER BY 1"
    assert fetch_rows(survey.backend, statement, name=name) == [
        (f"{name}-{k}.txt",) for k in (1, 2)
    ]
    survey.backend.wait_for_workers()

    click_link(page, "Sample")
    fill_fields(page, NARROW_CUTS | {"exclude": "sim0001"})
    expect(get_button(page, "Start ranking")).to_be_disabled()
    get_button(page, "Apply").click()
    page.wait_for_url(re.compile("exclude=sim0001"))
    for asked_name, answer in ("sim0001", "is out"), (name, "is in the sample"):
        page.get_by_role("searchbox", name="Supernova").fill(asked_name)
        get_button(page, "Why in or out?").click()
        expect(page.locator("#membership")).to_contain_text(f"{asked_name} {answer}")
    page.get_by_label("Sample name").fill(sample_name)
    submit_twice(get_button(page, "Save sample"))
    expect(page.locator("#saved")).to_contain_text(f"saved sample {sample_name}, by curator")
    assert_accessible(page)

    with pause_workers(survey.backend):
        cancelled_url = start_ranking(page)
        page.go_back()
        assert start_ranking(page) == cancelled_url
        page.reload()
        expect(page.get_by_role("status")).to_have_text("Waiting for a worker.")
        assert_accessible(page)
        submit_twice(get_button(page, "Cancel"))
        expect(page.get_by_text("Cancelled by curator.")).to_be_visible()
        click_link(page, "Start another ranking")
        assert start_ranking(page) != cancelled_url
        page.unroute_all()

    expect(page.locator("#origin")).to_contain_text(
        f"by curator, on the saved sample {sample_name}"
    )
    (run,) = survey.runs(sample_name)
    expect(page.locator(".verdict-text")).to_have_text(
        survey.run(run["run_id"]).meta["comments"][-1]
    )
    assert name in survey.residuals(run["run_id"])["name"]
    wait_for_figures(page, 7)
    assert_accessible(page)
    figure = page.locator("figure:has-text('Weights of the spectrum')")
    figure.get_by_text("Download").click()
    with page.expect_download() as download:
        figure.get_by_role("link", name="PDF").click()
    assert download.value.path().read_bytes().startswith(b"%PDF")
    skip_figures(page)
    for path in "/", "/runs":
        page.goto(path)
        assert_accessible(page)


def test_a_reader_has_no_controls_and_an_empty_survey_has_pages(open_page, site, empty_site):
    page = open_page(site, role="reader")
    page.goto("/sample")
    expect(page.locator("main form[method=post]")).to_have_count(0)
    expect(page.locator("#rank")).to_contain_text("An uploader or a curator can")
    page = open_page(empty_site, device="phone")
    for path in "/", "/sample", "/runs", "/fpca", "/fpca/spectra", "/problems":
        assert page.goto(path).status == 200
        assert_accessible(page)
