"""The types of correction."""

from enum import StrEnum


class CurationAction(StrEnum):
    """The values are stored in ``curation.action`` and matched by SQL, so they must not change.

    Each docstring lists the keys of the action's stored ``details``.
    """

    SET = "set"
    """The fields of `Claim` that were set, and ``provisional`` if the setting yields to files."""
    ALIAS = "alias"
    """``alias``."""
    MERGE = "merge"
    """``with``: the name of the other supernova."""
    SEPARATE = "separate"
    """``keys``: the two name keys."""
    RETRACT = "retract"
    """``sha256``."""
    REJECT_SPECTRUM = "reject"
    REJECT_POINT = "reject point"
    """``name_key``, ``instrument``, ``dataset``, ``band``, ``mjd``, ``flux`` and ``line``."""
    ACCEPT_SPECTRUM = "accept"
    FLAG = "flag"
    """``flags``."""
    SET_END_POINTS = "set end points"
    """``target``: the feature. ``ends``: its blue and red end points, in rest-frame Å."""
    REJECT_MEASUREMENT = "reject measurement"
    """``target``: the feature or indicator."""
