"""The task queue, and the fingerprints that limit recomputation to what has changed."""
