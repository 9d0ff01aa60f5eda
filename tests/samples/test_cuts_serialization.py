"""The stored JSON of cuts."""

import json
from dataclasses import fields, replace

import pytest

from chandlery import ChandleryError
from chandlery.samples.cuts import Cuts
from chandlery.samples.serialization import deserialize_cuts, dump_cuts, serialize_cuts

VERSION_1_JSON = """{
    "age": 5.0, "window": 1.5, "z_min": 0.02, "z_max": null, "max_color": 0.3,
    "max_delta_bv": 0.2, "max_chi2": 3.0, "min_snr": 10.0, "wave_min": 4000.0, "wave_max": 7000.0,
    "exclude_types": ["non-Ia"], "exclude_flags": ["warped"], "exclude": ["2011fe"],
    "spectra": false
}"""
CUTS = Cuts(
    age=5,
    window=1.5,
    z_min=0.02,
    max_color=0.3,
    max_delta_bv=0.2,
    max_chi2=3,
    min_snr=10,
    wave_min=4000,
    wave_max=7000,
    exclude_types=["non-Ia"],
    exclude_flags=["warped"],
    exclude=["2011fe"],
    spectra=False,
)


def test_version_1_is_read_and_written_unchanged():
    document = json.loads(VERSION_1_JSON)
    assert deserialize_cuts(document) == CUTS
    assert json.loads(dump_cuts(CUTS)) == document


def test_every_cut_is_serialized():
    cuts = replace(
        CUTS, only=["2011by"], where="x1 > 0", query="TABLE t", column_values={"a": {"2011by": 1.0}}
    )
    document = json.loads(dump_cuts(cuts))
    assert document.keys() == {"format_version", *(field.name for field in fields(Cuts))}
    assert deserialize_cuts(document) == cuts


def test_a_newer_version_is_rejected():
    with pytest.raises(ChandleryError, match="format version 3"):
        deserialize_cuts(serialize_cuts(CUTS) | {"format_version": 3})
