"""The disk cache of kernels. Each call runs in a new process, so that it has to use that cache."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import chandlery_pipelines

SOURCES = {
    "__init__": "",
    "unrelated": "VALUE = 1",
    "constants": "OFFSET = 1",
    "leaf": """
from chandlery_pipelines.jit.compiler import inline_kernel
from example.constants import OFFSET

@inline_kernel
def add_offset(x):
    return x + OFFSET
""",
    "middle": """
from chandlery_pipelines.jit.compiler import compile_kernel
from . import leaf

@compile_kernel
def scale_value(x):
    return 10 * leaf.add_offset(x)
""",
    "top": """
from chandlery_pipelines.jit.compiler import compile_kernel
from example.middle import scale_value

@compile_kernel(error_model="numpy")
def compute_total(x):
    return scale_value(x) + 5

def build_multiplier(factor):
    @compile_kernel
    def multiply_value(x):
        return factor * x

    return multiply_value
""",
}


@pytest.fixture
def package(tmp_path):
    directory = tmp_path / "example"
    directory.mkdir()
    for name, source in SOURCES.items():
        (directory / f"{name}.py").write_text(source)
    return directory


def call_kernel(package, expression="compute_total"):
    """Return the kernel's result for 2, and whether it was loaded from the cache."""
    script = f"""
import json
import example.unrelated
from example.top import *
kernel = {expression}
print(json.dumps([kernel(2), bool(kernel.stats.cache_hits)]))
"""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(package.parent / "cache")}
    # -B: Python's own bytecode cache can miss an edit that keeps the size within one second.
    command = [sys.executable, "-B", "-c", script]
    return tuple(json.loads(subprocess.check_output(command, cwd=package.parent, env=environment)))


def edit_module(package, name, old, new):
    path = package / f"{name}.py"
    path.write_text(path.read_text().replace(old, new))


def test_the_cache_is_invalidated_by_exactly_the_modules_that_a_kernel_imports(package):
    assert call_kernel(package) == (35, False)
    edit_module(package, "unrelated", "1", "2")
    assert call_kernel(package) == (35, True)
    edit_module(package, "middle", "10 *", "20 *")
    assert call_kernel(package) == (65, False)
    edit_module(package, "leaf", "x + OFFSET", "x - OFFSET")
    assert call_kernel(package) == (25, False)
    edit_module(package, "constants", "1", "2")
    assert call_kernel(package) == (5, False)


def test_each_specialization_of_a_closure_has_its_own_cache_index(package):
    assert call_kernel(package, "build_multiplier(3)") == (6, False)
    assert call_kernel(package, "build_multiplier(4)") == (8, False)
    assert call_kernel(package, "build_multiplier(3)") == (6, True)
    assert len(list(package.parent.rglob("*multiply_value*.nbi"))) == 2


def test_no_module_outside_jit_calls_numbas_own_decorator():
    root = Path(chandlery_pipelines.__file__).parent
    paths = [path for path in root.rglob("*.py") if "njit" in path.read_text()]
    assert paths == [root / "jit" / "compiler.py"]
