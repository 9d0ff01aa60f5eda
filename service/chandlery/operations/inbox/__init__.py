"""The inbox: a polled directory whose files are ingested automatically."""
