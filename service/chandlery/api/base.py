"""The base class of the groups of `Survey` methods."""

from chandlery.backend import Backend


class Api:
    """Each subject adds its methods to `chandlery.Survey` in a subclass."""

    backend: Backend
