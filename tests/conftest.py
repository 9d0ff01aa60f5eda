"""Settings and fixtures for the whole suite."""

import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from chandlery import libraries

# Some tests run tasks in this process, and must match the workers' results bit for bit.
libraries.limit_blas_threads()
libraries.disable_downloads()

settings.register_profile(
    "quick",
    max_examples=25,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("quick")

pytest_plugins = [
    "tests.fixtures.servers",
    "tests.fixtures.downloads",
    "tests.fixtures.programme",
    "tests.fixtures.real",
    "tests.fixtures.survey",
    "tests.fixtures.browser",
]


@pytest.fixture(scope="session")
def real_data():
    """The directory of public CfA, CSP and Pantheon+ data named by CHANDLERY_TEST_DATA."""
    if "CHANDLERY_TEST_DATA" not in os.environ:
        pytest.skip("CHANDLERY_TEST_DATA is not set")
    return Path(os.environ["CHANDLERY_TEST_DATA"])
