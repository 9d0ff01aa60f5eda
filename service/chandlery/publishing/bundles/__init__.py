"""A run as a zip file, from which anyone can compute it again."""
