"""Rendering a figure for print and for the screen, with no survey."""

import io
import json
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import matplotlib
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from chandlery import ChandleryError
from chandlery.plots.elements import build_supernova_points
from chandlery.plots.export import FigureFormat, render_figure, write_figure
from chandlery.plots.figure import Annotation, Axis, Curve, Figure, Panel, PrintWidth
from chandlery.plots.style import Style, assign_styles
from chandlery.plots.thinning import thin_figure

PRINT_FORMATS = (FigureFormat.PDF, FigureFormat.SVG, FigureFormat.PNG)
POINTS_PER_MM = 72 / 25.4


def build_scatter_figure(point_count=20, name="model"):
    x, y = np.random.default_rng(0).normal(size=(2, point_count))
    names = [f"sn{index}" for index in range(point_count)]
    points = build_supernova_points(names, x, y, Style(), name=name, y_err=abs(y) / 10)
    panel = Panel(Axis("Δ", "mag"), [points])
    return Figure("Title", "Caption.", Axis("Rest wavelength", "Å"), [panel])


def render_pixels(figure):
    return np.asarray(Image.open(io.BytesIO(render_figure(figure, FigureFormat.PNG))).convert("L"))


@pytest.mark.parametrize(("width", "expected_mm"), [(None, 85), (PrintWidth.PAGE, 180)])
def test_a_pdf_has_a_journal_width_and_embedded_truetype_fonts(width, expected_mm):
    pdf = render_figure(build_scatter_figure(), FigureFormat.PDF, width)
    page_width = float(re.search(rb"/MediaBox \[ 0 0 ([\d.]+)", pdf)[1])
    assert page_width / POINTS_PER_MM == pytest.approx(expected_mm, abs=0.1)
    assert pdf.count(b"/FontFile2") == pdf.count(b"/Type /FontDescriptor") > 0
    assert b"/Type3" not in pdf


def test_print_depends_on_no_clock_setting_or_other_thread(monkeypatch):
    def render_format(figure_format):
        return render_figure(build_scatter_figure(), figure_format)

    expected = list(map(render_format, PRINT_FORMATS))
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "86400")
    user_settings = {"text.usetex": True, "savefig.bbox": "tight", "lines.marker": "x"}
    with matplotlib.rc_context(user_settings), ThreadPoolExecutor(3) as pool:
        assert list(pool.map(render_format, PRINT_FORMATS)) == expected
    assert b"<text" not in expected[1], "the SVG needs an installed font"


@pytest.mark.parametrize("figure_format", [FigureFormat.PDF, FigureFormat.SVG])
def test_a_vector_file_of_50000_points_is_small(figure_format):
    assert len(render_figure(build_scatter_figure(50_000), figure_format)) < 500_000


@pytest.mark.parametrize("text", [r"$\notacommand$ 50%", "_first<b>x</b>"])
def test_users_text_stays_text(text):
    points = build_supernova_points([text], [1], [1], Style(), name=text)
    panel = Panel(Axis(ticks={1: text}), [points, Annotation(text, 1, 1)])
    figure = Figure(text, text, Axis(text), [panel], legend_title=text)
    # Matplotlib precedes the glyphs of each text with a comment, and escapes it.
    svg = render_figure(figure, FigureFormat.SVG).decode()
    assert svg.count(f"<!-- {text.replace('<', '&lt;').replace('>', '&gt;')} -->") == 5
    document = json.loads(render_figure(figure, FigureFormat.JSON))
    assert document["data"][0].pop("customdata") == [text]
    assert not set("<$") & set(json.dumps(document))


@pytest.mark.parametrize(("count", "name"), [(3, "x1+c+" * 30), (90, "2020abc")])
def test_a_large_legend_is_not_clipped(count, name):
    curves = [
        Curve([0, 1], [0, index], style, name=f"{name}{index}")
        for index, style in assign_styles(range(count)).items()
    ]
    pixels = render_pixels(replace(build_scatter_figure(), panels=[Panel(Axis("y"), curves)]))
    assert (pixels[[0, -1]] == 255).all()
    assert (pixels[:, [0, -1]] == 255).all()


def test_styles_differ_without_their_colors():
    styles = assign_styles(range(16)).values()
    assert len({(style.marker, style.is_open) for style in styles}) == 16
    assert len({style.dash for style in list(styles)[:5]}) == 5


def test_the_suffix_selects_the_format(tmp_path):
    signatures = {"a.PDF": b"%PDF", "a.png": b"\x89PNG", "a.svg": b"<?xml", "a.json": b'{"data"'}
    for file_name, signature in (signatures | {"a.html": b"<!doctype"}).items():
        write_figure(build_scatter_figure(), tmp_path / file_name)
        assert (tmp_path / file_name).read_bytes().startswith(signature)
    with pytest.raises(ChandleryError, match=r"\.pdf, \.svg, \.png, \.html, \.json; got a\.eps"):
        write_figure(build_scatter_figure(), tmp_path / "a.eps")


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.integers(2, 60), st.integers(2, 60))
def test_thinning_keeps_the_range_and_the_link_of_each_point(point_count, max_points):
    figure = build_scatter_figure(point_count)
    thinned_figure = thin_figure(figure, max_points)
    (points,), (thinned,) = figure.layers, thinned_figure.layers
    indices = [points.links.ids.index(name) for name in thinned.links.ids]
    assert len(set(indices)) == len(thinned.x) == min(point_count, max_points)
    assert (list(thinned.y), list(thinned.y_err)) == (
        list(points.y[indices]),
        list(points.y_err[indices]),
    )
    assert np.ptp(thinned.x) == np.ptp(points.x)
    assert ("Only" in thinned_figure.caption) == (point_count > max_points)
