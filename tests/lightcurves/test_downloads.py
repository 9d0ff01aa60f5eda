"""Downloads through sncosmo's registry are complete, or nothing is kept."""

import io
import tarfile

import numpy as np
import pytest
import sncosmo
from sncosmo.bandpasses import _BANDPASSES

from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.lightcurves.band_names import get_usual_system, make_band_key
from chandlery_pipelines.lightcurves.sncosmo_registry import fetch_band, fetch_model
from chandlery_pipelines.simulation.model import build_toy_model

WAVE = np.linspace(4000, 5500, 100)
CURVE = "".join(f"{w:.3f} {np.sin(np.pi * (w - 4000) / 1500):.6f}\n" for w in WAVE).encode()


@pytest.mark.parametrize("sends_length", [True, False])
def test_half_a_curve_is_refused_and_the_next_attempt_gets_all(archive, sends_length):
    archive.files["P48_g"] = CURVE
    archive.truncated_key, archive.sends_length = "P48_g", sends_length
    with pytest.raises(ChandleryError, match=r"ended after|truncated"):
        fetch_band("ztfg")
    archive.truncated_key = None
    assert fetch_band("ztfg").wave == pytest.approx(WAVE)


def test_sncosmos_cache_is_used_only_as_a_fallback_and_only_if_whole(archive):
    cached_path = archive.sncosmo_cache / "bandpasses/ztf/P48_g.dat"
    cached_path.parent.mkdir(parents=True)
    cached_path.write_bytes(CURVE[: len(CURVE) // 2])
    with pytest.raises(ChandleryError, match="truncated"):
        fetch_band("ztfg")
    archive.files["P48_g"] = CURVE
    assert fetch_band("ztfg").wave == pytest.approx(WAVE)

    del archive.files["P48_g"]
    cached_path.write_bytes(CURVE)
    assert fetch_band("ztfg").wave == pytest.approx(WAVE)


def test_half_a_model_is_refused_and_the_next_attempt_gets_all(archive):
    files, buffer = build_toy_model().files, io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as tar:
        for name, content in files.items():
            member = tarfile.TarInfo(f"salt2-4/{name}")
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    archive.files["salt2-4"] = buffer.getvalue()
    archive.truncated_key, archive.sends_length = "salt2-4", False
    with pytest.raises(ChandleryError, match="download failed"):
        fetch_model()
    archive.truncated_key = None
    assert fetch_model().files == files


def test_disabling_downloads_stops_sncosmos_own(archive):
    """The suite's conftest.py has disabled them."""
    archive.files["P48_g"] = CURVE
    with pytest.raises(OSError, match="downloads are turned off"):
        sncosmo.get_bandpass("ztfg")
    assert archive.requested_paths == []


def test_two_of_sncosmos_names_share_a_key_exactly_if_they_share_a_curve():
    pairs = {
        (make_band_key(name), arguments)
        for (name, _), (_, arguments, _) in _BANDPASSES._loaders.items()
    }
    keys, curves = zip(*pairs, strict=True)
    assert len(set(keys)) == len(set(curves)) == len(pairs)


def test_an_alias_and_a_remeasured_curve_resolve_to_their_own_files(archive):
    archive.files["V_LC3009"] = CURVE
    assert fetch_band("SWOPE2::V1").name == "cspv3009"
    with pytest.raises(ChandleryError, match=r"ztf_v0\.hdf5"):
        fetch_band("ztf::g")
    assert [get_usual_system(label) for label in ("swope2::v1", "ztf::g")] == ["csp", "ab"]
