import sys

import pytest

from chandlery_pipelines.lines.indicators import load_indicators

PLUGIN = '''
import numpy as np
from chandlery_pipelines.errors import CannotDerive

def compute_color_ratio(wave, flux):
    """Flux at 4500 Å over that at 6500 Å."""
    return np.interp(4500, wave, flux) / np.interp(6500, wave, flux)

compute_color_ratio.phases = (-5, 5)

def get_infrared_flux(wave, flux):
    return flux[-1]

def raise_cannot_derive(wave, flux):
    raise CannotDerive("no carbon here")

def divide_by_zero(wave, flux):
    return 1 / 0
'''


@pytest.fixture
def install_plugin(tmp_path, monkeypatch):
    """Install a package whose entry points map indicator names to functions of ``PLUGIN``."""

    def register_indicators(**functions):
        site_directory = tmp_path / "site"
        (dist_info := site_directory / "plugin_indicators-1.0.dist-info").mkdir(parents=True)
        (site_directory / "plugin_indicators.py").write_text(PLUGIN)
        (dist_info / "METADATA").write_text("Name: plugin-indicators\nVersion: 1.0\n")
        entries = [f"{name} = plugin_indicators:{function}" for name, function in functions.items()]
        (dist_info / "entry_points.txt").write_text("\n".join(["[chandlery.indicators]", *entries]))
        monkeypatch.syspath_prepend(site_directory)
        monkeypatch.setenv("PYTHONPATH", str(site_directory))
        load_indicators.cache_clear()

    yield register_indicators
    sys.modules.pop("plugin_indicators", None)
    load_indicators.cache_clear()
