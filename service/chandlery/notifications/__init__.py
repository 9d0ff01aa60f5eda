"""Notifications: a transactional outbox, its endpoints, and delivery through Apprise."""
