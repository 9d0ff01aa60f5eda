"""A run for a paper: its methods paragraph, its references and its bundle."""
