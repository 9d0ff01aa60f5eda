"""Manual corrections, which are logged and reversible."""
