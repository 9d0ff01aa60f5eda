"""Result tables, and their export as text, files and Astropy tables."""
