import hashlib
from dataclasses import fields
from enum import EnumType
from typing import get_args, get_origin, get_type_hints

import pytest

from chandlery_pipelines.options import ReadOptions
from chandlery_pipelines.readers.discovery.files import discover_files

HINTS = get_type_hints(ReadOptions)


def iter_option_values():
    for option in fields(ReadOptions):
        value_type = get_args(HINTS[option.name])[0]
        is_list = get_origin(value_type) is list
        item_type = get_args(value_type)[0] if is_list else value_type
        examples = {str: ["a=b"], int: [2], float: [0.5], bool: [True]}
        for value in item_type if isinstance(item_type, EnumType) else examples[item_type]:
            yield option.name, str(value), [value] if is_list else value


def discover_with_manifest(directory, headings, cells, **options):
    (directory / "a.txt").write_text("1 2\n")
    (directory / "manifest.csv").write_text(f"file,{headings}\na.txt,{cells}\n")
    sources = discover_files([directory / "manifest.csv"], ReadOptions(**options))
    return {source.path.rpartition("/")[2]: source for source in sources}


@pytest.mark.parametrize(("option", "cell", "expected"), list(iter_option_values()))
def test_every_value_of_every_option_can_be_in_a_manifest(tmp_path, option, cell, expected):
    source = discover_with_manifest(tmp_path, option.replace("_", "-"), cell)["a.txt"]
    assert source.options == ReadOptions(**{option: expected})


def test_a_time_offset_completes_a_shortened_jd_and_leaves_a_full_time(tmp_path):
    def discover_time(*args, **options):
        return discover_with_manifest(tmp_path, *args, **options)["a.txt"]

    assert discover_time("jd", "55814.75").required_option == "time_offset"
    assert discover_time("jd", "55814.75", time_offset=2.4e6).options.mjd == "2455814.75"
    assert discover_time("mjd,time_offset", "814.25,55000").options.mjd == "55814.25"
    assert discover_time("mjd", "55814.25", time_offset=53000).options.mjd == "55814.25"
    assert discover_time("date,ut", "2011-09-10,06:00").options.mjd == "2011-09-10T06:00"


def test_a_manifests_calibration_is_ingested_and_identified_by_content(tmp_path):
    (tmp_path / "kcor.fits").write_bytes(b"curves")
    sources = discover_with_manifest(tmp_path, "calibration", "kcor.fits")
    assert sources["kcor.fits"].content == b"curves"
    assert sources["a.txt"].options.calibration == hashlib.sha256(b"curves").hexdigest()
