"""Computing a run: in this process, on the workers, or from a user's table."""
