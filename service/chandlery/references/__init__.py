"""The bibcodes and DOIs of stored files and SALT models. No derived value depends on them."""
