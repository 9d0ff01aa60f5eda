"""Runs the benchmarks named as arguments, or all, sequentially and each in a subprocess."""

import os
import platform
import subprocess
import sys
from pathlib import Path

from benchmarks.harness import exit_on_sigterm, get_real_data_directory

SLOW_BENCHMARKS = ("faults", "growth")
"""Each takes up to half an hour, and runs only if it is named."""

names = sys.argv[1:] or [
    path.stem
    for path in sorted(Path(__file__).parent.glob("[a-z]*.py"))
    if "def main(" in path.read_text() and path.stem not in SLOW_BENCHMARKS
]
data_description = (
    "the real data"
    if get_real_data_directory()
    else "simulated data only: CHANDLERY_TEST_DATA is not set"
)
print(
    f"{platform.machine()}, {os.process_cpu_count()} cores, "
    f"Python {platform.python_version()};  {data_description}"
)

exit_on_sigterm()
failed_names = []
for name in names:
    print(f"\n== {name}", flush=True)
    with subprocess.Popen([sys.executable, "-m", f"benchmarks.{name}"]) as process:
        try:
            if process.wait():
                failed_names.append(name)
        finally:
            process.terminate()
sys.exit(f"Failed: {', '.join(failed_names)}" if failed_names else 0)
