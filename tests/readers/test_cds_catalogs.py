"""A CDS catalog: fixed-width data files, whose columns only the ReadMe describes."""

import gzip

import pytest

from chandlery_pipelines.options import ReadOptions
from chandlery_pipelines.readers.discovery.files import discover_files, discover_uploads
from chandlery_pipelines.readers.registry import read_file
from chandlery_pipelines.readers.source import SourceFile
from tests.readers.files import make_tar, to_magnitude

RULE = "-" * 80
README = f"""J/ApJ/999/1      Invented light curves      (2031)
{"=" * 80}
File Summary:
{RULE}
table1.dat     17     1   Sample
phot*.dat      35     2   Photometry
{RULE}

Byte-by-byte Description of file: table1.dat
{RULE}
   Bytes Format Units   Label     Explanations
{RULE}
   1-  8  A8    ---     SN        Supernova name
  10- 15  F6.4  ---     zhel      Heliocentric redshift
{RULE}

Byte-by-byte Description of file: phot*.dat
{RULE}
   Bytes Format Units   Label     Explanations
{RULE}
   1-  8  A8    ---     SN        Supernova name
  10- 17  F8.2  d       MJD       Modified Julian Date
      19  A1    ---     Band      Filter (1)
  20- 25  F6.3  mag     mag       Magnitude
  27- 31  F5.3  mag     e_mag     Uncertainty in mag
{RULE}
Note (1): Bessell filters.
{RULE}

History:
    From the journal
{"=" * 80}
(End)
"""
FILES = {
    "ReadMe": README.encode(),
    "table1.dat": b"2031abc  0.0312\n",
    "phot1.dat.gz": gzip.compress(
        b"2031abc  62900.25 B17.000 0.030\n2031abc  62902.25 V17.100 0.040\n"
    ),
}


def write_files(directory, files):
    for name, content in files.items():
        (directory / name).write_bytes(content)
    return [directory / name for name in files]


@pytest.mark.parametrize("source", ["directory", "files", "archive", "upload", "windows"])
def test_data_files_are_read_by_their_readme(tmp_path, source):
    if source == "upload":
        sources = discover_uploads(FILES.items(), ReadOptions())
    elif source == "archive":
        sources = discover_files(write_files(tmp_path, {"a.tgz": make_tar(FILES)}), ReadOptions())
    else:
        readme = README.replace("\n", "\r\n" if source == "windows" else "\n").encode()
        paths = write_files(tmp_path, {**FILES, "ReadMe": readme})
        if source == "windows":
            paths[0].rename(tmp_path / "README.txt")
        sources = discover_files(paths[1:] if source == "files" else [tmp_path], ReadOptions())
    photometry, sample = map(read_file, sources)
    assert [(claim.name, claim.z_helio) for claim in sample.claims] == [("2031abc", 0.0312)]
    (curve,) = photometry.photometry
    assert curve.mjd.tolist() == [62900.25, 62902.25]
    assert to_magnitude(curve.flux) == pytest.approx([17.0, 17.1])


def test_a_file_that_the_readme_does_not_describe_is_unchanged(tmp_path):
    write_files(tmp_path, {"ReadMe": README.encode(), "spectrum.dat": b"4000 1\n"})
    sources = discover_files([tmp_path], ReadOptions())
    assert [item.content for item in sources if isinstance(item, SourceFile)] == [b"4000 1\n"]
