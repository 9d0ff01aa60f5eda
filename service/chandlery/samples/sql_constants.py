"""The Python constants that ``views.sql`` refers to as ``{{name}}``."""

from chandlery.samples.cuts import DEFAULT_CUTS, PECULIAR_TYPES
from chandlery.samples.serialization import serialize_cuts
from chandlery_pipelines.catalog.consensus import ORDINARY_TYPES

SQL_CONSTANTS = serialize_cuts(DEFAULT_CUTS) | {"named_types": [*ORDINARY_TYPES, *PECULIAR_TYPES]}
"""The default of each cut, and the types that ``exclude_types`` matches by name only."""
