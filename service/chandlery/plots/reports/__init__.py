"""Reports, which group figures with tables, and their HTML. The web site extends the templates."""
