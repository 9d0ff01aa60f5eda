"""What an upgrade changed: public values before it, compared with those after it."""
