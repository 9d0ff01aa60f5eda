"""The PostgreSQL connection, bulk transfers, and the schema with its upgrades."""
