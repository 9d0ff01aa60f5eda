"""Clicks, taps and swipes on a figure."""

import pytest

from tests.fixtures.browser import wait_for_figures


def open_hubble_diagram(page):
    page.goto("/runs/2?family=R")
    wait_for_figures(page, 3)
    plot = page.get_by_role("group", name="Hubble diagram")
    plot.evaluate("plot => plot.scrollIntoView({block: 'center'})")
    return plot


def get_centre(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def get_ranges(plot):
    return plot.evaluate("plot => [...plot.layout.xaxis.range, ...plot.layout.yaxis.range]")


def test_a_supernova_in_a_plot_links_to_its_page(page, device, survey):
    plot = open_hubble_diagram(page)
    residuals = survey.residuals(2, "R")
    index = int(residuals["z_cmb"].argmax())
    pointer = page.touchscreen.tap if device == "phone" else page.mouse.click
    pointer(*get_centre(plot.locator(".scatterlayer .point").nth(index)))
    page.wait_for_url(f"**/supernova?name={residuals['name'][index]}")


@pytest.mark.parametrize("device", ["phone"])
def test_a_swipe_over_a_plot_scrolls_the_page(page, device):
    plot = open_hubble_diagram(page)
    ranges, scroll_y = get_ranges(plot), page.evaluate("scrollY")
    x, y = get_centre(plot)
    session = page.context.new_cdp_session(page)
    for step in range(12):
        touch = {"x": x + 3 * step, "y": y + 12 * step}
        event = {"type": "touchMove" if step else "touchStart", "touchPoints": [touch]}
        session.send("Input.dispatchTouchEvent", event)
    session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    page.wait_for_function("start => scrollY < start - 50", arg=scroll_y)
    assert get_ranges(plot) == ranges
