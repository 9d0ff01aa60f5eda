"""The HTTP resources of the TAP service."""
