"""Jobs that run on a saved sample at cron times, or after a number of new members."""
