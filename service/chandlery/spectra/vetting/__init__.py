"""The check of each spectrum against its supernova, and a curator's power to overrule it."""
