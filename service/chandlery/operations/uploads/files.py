"""The files of one request."""

import hashlib
import json
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from chandlery_pipelines.options import ReadOptions
from chandlery_pipelines.readers.discovery.files import discover_uploads
from chandlery_pipelines.readers.source import SkippedFile, SourceFile


@dataclass(frozen=True, slots=True)
class SentFiles:
    contents: Sequence[tuple[str, bytes]]
    """With the name of each file."""
    selected_paths: Collection[str] = ()
    """If any, only these files or archive members are read. Manifests still apply to them."""

    @property
    def names(self) -> list[str]:
        return [name for name, _ in self.contents]

    def discover_sources(self, options: ReadOptions) -> Iterator[SourceFile | SkippedFile]:
        for source in discover_uploads(self.contents, options):
            if not self.selected_paths or source.path in self.selected_paths:
                yield source

    def compute_id(self, *context: object) -> str:
        """Hash the names and contents, with ``context``, which must be serializable as JSON."""
        digests = [(name, hashlib.sha256(content).hexdigest()) for name, content in self.contents]
        document = json.dumps([*context, digests, *sorted(self.selected_paths)], sort_keys=True)
        return hashlib.sha256(document.encode()).hexdigest()[:32]
