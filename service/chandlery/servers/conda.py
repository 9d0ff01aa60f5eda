"""`python -m chandlery.servers.conda SPEC PREFIX` installs a package from conda-forge."""

import asyncio
import os
import sys
from pathlib import Path

import rattler


async def install_package(spec: str, prefix: Path) -> None:
    """Install `spec` and its dependencies into `prefix`, caching downloads beside it."""
    cache_directory = prefix.parent / "downloads"
    records = await rattler.solve(
        ["conda-forge"],
        [spec],
        gateway=rattler.Gateway(cache_dir=cache_directory / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=cache_directory, show_progress=False)


if __name__ == "__main__":
    try:
        asyncio.run(install_package(sys.argv[1], Path(sys.argv[2]).resolve()))
    except Exception as error:  # rattler's errors have no common base
        sys.exit(str(error))
    # rattler's threads can outlive the interpreter and crash its shutdown.
    os._exit(0)
