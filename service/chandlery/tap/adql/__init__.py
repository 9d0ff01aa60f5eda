"""The translation of ADQL 2.1 to PostgreSQL."""
