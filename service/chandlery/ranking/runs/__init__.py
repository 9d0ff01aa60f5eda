"""Stored runs: writing them, reading them, comparing them and verifying them."""
