"""The roles of web tokens."""

from dataclasses import dataclass, field
from enum import StrEnum
from uuid import UUID


class Role(StrEnum):
    """Each role includes the permissions of those before it. SQL logins are always read-only."""

    READER = "reader"
    UPLOADER = "uploader"
    CURATOR = "curator"


@dataclass(frozen=True, slots=True)
class User:
    name: str
    role: Role
    access_version: UUID | None = field(default=None, compare=False)
    """Its value at authentication. Queries are refused once the stored value differs."""

    def has_role(self, role: Role) -> bool:
        """Whether the user's role is ``role`` or includes it."""
        return list(Role).index(self.role) >= list(Role).index(role)

    def can_change(self, author: str | None) -> bool:
        """Whether the user may replace a sample, or cancel a run, that ``author`` created."""
        return self.has_role(Role.UPLOADER if self.name == author else Role.CURATOR)
