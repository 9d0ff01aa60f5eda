"""Shared by all benchmarks: timing, the real data's location, and result reporting."""

import os
import signal
import sys
import time
from pathlib import Path


def get_real_data_directory():
    """Return the directory named by CHANDLERY_TEST_DATA, or None."""
    directory = os.environ.get("CHANDLERY_TEST_DATA")
    return Path(directory) if directory else None


def measure_best_time(function, repeats=3):
    """Return the shortest wall time of `repeats` calls, and the last call's result."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - start)
    return min(times), result


def report_speedup(label, seconds, baseline, baseline_seconds, target):
    """Report how many times as fast as `baseline` the measured code is."""
    ratio = baseline_seconds / seconds
    _report_comparison(
        label,
        seconds,
        baseline,
        baseline_seconds,
        f"{ratio:,.1f}× as fast",
        target,
        ratio >= target,
    )


def report_slowdown(label, seconds, baseline, baseline_seconds, limit):
    """Report how many times as long as `baseline` the measured code takes."""
    ratio = seconds / baseline_seconds
    _report_comparison(
        label, seconds, baseline, baseline_seconds, f"{ratio:,.2f}× as long", limit, ratio <= limit
    )


def report_duration(label, seconds):
    """Report a measurement that has no baseline."""
    print_row(label, format_duration(seconds), "", "", "", "")


def _report_comparison(label, seconds, baseline, baseline_seconds, ratio, target, is_met):
    durations = format_duration(seconds), baseline, format_duration(baseline_seconds)
    print_row(label, *durations, ratio, format_goal(target, is_met))


def print_header(*headings):
    """Start a Markdown table."""
    print()
    print_row(*headings)
    print("|" + "---|" * len(headings), flush=True)


def print_row(*cells):
    """Print a row of a Markdown table, as soon as it is measured."""
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def format_goal(target, is_met):
    return f"{target:,g}×" if is_met else f"{target:,g}×: **missed**"


def format_duration(seconds):
    if seconds < 0.9995:
        return f"{seconds * 1e3:.3g} ms"
    return f"{seconds:.3g} s" if seconds < 100 else f"{seconds:,.0f} s"


def exit_on_sigterm():
    """Make SIGTERM unwind the stack, so that ``finally`` blocks stop the servers."""

    def exit_once(signal_number, frame):
        signal.signal(signal.SIGTERM, lambda *_: None)  # a repeat must not interrupt the cleanup
        sys.exit(128 + signal_number)

    signal.signal(signal.SIGTERM, exit_once)
