"""Sphinx's configuration. `make docs` builds the site, which loads nothing from other hosts."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent))

project = html_title = "Chandlery"
extensions = [
    "generate_reference",
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.napoleon",
    "sphinx_copybutton",
]

myst_enable_extensions = ["deflist"]
myst_heading_anchors = 3
smartquotes = False  # It would turn the hyphens of --option into a dash.

# The docstrings give the types, and refer to methods in single backticks.
autodoc_typehints = "none"
default_role = "py:obj"
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_show_copyright = False
html_show_sourcelink = False
copybutton_exclude = ".linenos, .gp, .go"
