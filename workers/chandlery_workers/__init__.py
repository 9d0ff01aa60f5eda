"""The Celery app that runs the survey's pending tasks and periodic jobs."""
