"""The IVOA Table Access Protocol (TAP 1.1) over the schema `survey`."""
