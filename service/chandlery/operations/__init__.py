"""Operating a survey: start-up, status, health, metrics, the inbox, backups and upgrades."""
