"""The shortcuts of a ratio scan on a large sample, whose training sets all have nearly one fit."""
