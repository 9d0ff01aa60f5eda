"""The notifications that no transaction causes: opening windows, stalls and digests."""
