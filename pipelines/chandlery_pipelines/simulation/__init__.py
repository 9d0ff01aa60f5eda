"""A simulated follow-up programme, written in the file formats of a real one."""
