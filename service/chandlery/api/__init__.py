"""The Python API: `Survey`, with one module of methods for each subject."""
