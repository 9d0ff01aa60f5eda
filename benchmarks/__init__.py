"""Each feature timed beside a baseline, in the same run. `make bench` runs them all."""

from chandlery import libraries

libraries.disable_downloads()
