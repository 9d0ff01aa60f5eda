"""What the generic infrastructure runs: the stages of derived data, and the task handlers."""
