"""File readers: bytes in, the records of ``chandlery_pipelines.records`` out.

``discovery`` turns paths and uploads into ``SourceFile`` objects, and ``registry.read_file`` parses
one. The formats are in ``spectra``, ``photometry`` and ``catalogs``, which share ``tabular`` and
``common``. To add a format, write its reader in one of those three packages and call it from
``registry`` (detected by signature), ``table_dispatch`` (by headings) or ``fits_dispatch``.
"""
