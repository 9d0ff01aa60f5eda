"""Fuzz tests: any input gives valid records or ``BadFile``."""

import json
import random

import numpy as np
import pytest
from astropy.io import fits
from hypothesis import given
from hypothesis import strategies as st

from chandlery_pipelines.errors import BadFile
from chandlery_pipelines.options import ReadOptions
from chandlery_pipelines.readers import bundles
from chandlery_pipelines.readers.discovery.files import discover_uploads
from chandlery_pipelines.readers.registry import read_file
from chandlery_pipelines.readers.source import SourceFile
from tests.readers import files

EVENT = {
    "name": "SN2011fe",
    "ra": [{"value": "14:03:05"}],
    "dec": [{"value": "+54:16:25"}],
    "redshift": [{"value": "0.001"}],
    "photometry": [{"time": "55814", "band": "B", "magnitude": "15", "e_magnitude": "0.1"}],
    "spectra": [{"time": "55814", "data": [["4000", "2"], ["5000", "1"]]}],
}
SAMPLES = {
    "spectrum": "# OBJECT: a\n# MJD: 55814\n# BUNIT: mJy\n# z = 0.1\n"
    "wave (nm),flux,err\n400,1,.1\n500,2,.1\n",
    "csp": "#Redshift: 0.02\n#JDate_of_observation: 2453249.2\n#Epoch: 1\n4000 1e-15\n5000 2e-15\n",
    "ecsv": "# %ECSV 1.0\n# ---\n# datatype:\n# - {name: wave, unit: nm, datatype: float64}\n"
    "# - {name: flux, datatype: float64}\n# meta: {OBJECT: a}\nwave flux\n400 1\n500 2\n",
    "photometry": "name,ra,dec,date,band,mag,mag_err,ul\na,1,2,2011-09-10T01:00,B,15,0.1,0\n",
    "fluxes": "name;mjd;band;flux;flux_err;zp;system\na;55814,5;g;15;1;25;ab\nb;55815;r;;1;25;\n",
    "catalog": "name,aliases,ra,dec,z,mw_ebv,type\n2011fe,b,14:03:05,+54:16:25,0.01,0.1,Ia\n",
    "curve": "wavelength transmission\n4000 0\n4500 1\n5000 0\n",
    "cfa": "#SN zhel tmax(B)\n1993ac 0.0503 49269.2 1.2 Jha07 1.19 0.10\n",
    "manifest": "file,z,trace,flags,frame\na.txt,0.1,1,host,rest\n",
    "osc": json.dumps({"SN2011fe": EVENT}),
    "snana": files.SNANA,
    "snoopy": files.SNOOPY.replace("\n81", "\n5381"),
    "ztf": files.ZTF,
    "atlas": files.ATLAS,
    "fitres": files.FITRES,
    "fits": files.serialize_fits(
        files.make_image_hdu(object="a"), fits.ImageHDU(files.ERROR, name="ERR")
    ),
    "pair": bundles.pack_bundle("set", files.make_snana_pair()),
    "tar": files.make_tar({"a.txt": "4000 1\n5000 2\n"}, "w")[:2048],
    "zip": files.make_zip({"a.txt": "4000 1\n5000 2\n"}),
}
MUTATIONS = [
    *(b"", b"\n", b" ", b",", b";", b"\t", b'"', b"#", b":", b"-", b"0", b"\0", b"\xff"),
    *(b"[", b"("),
    *(b"nan", b"inf", b"1e999", b"-99", b"9" * 30, b"null", b"_", "λ٣".encode(), b"e308", b"{}"),
]


def check_valid_or_refused(name, content):
    for source in discover_uploads([(name, content)], ReadOptions()):
        try:
            reading = read_file(source) if isinstance(source, SourceFile) else None
        except BadFile:
            continue
        if reading is not None:
            assert_valid_reading(reading)


def assert_valid_reading(reading):
    for spectrum in reading.spectra:
        assert np.isfinite(spectrum.wave).all()
        assert (np.diff(spectrum.wave) > 0).all()
        assert spectrum.flux.shape == spectrum.wave.shape
        assert not np.isinf(spectrum.flux).any()
    for curve in reading.photometry:
        assert np.isfinite([curve.mjd, curve.flux]).all()
        assert ((curve.flux_err > 0) != curve.is_limit).all()
    for claim in reading.claims:
        assert (claim.ra is None) == (claim.dec is None)
        assert claim.z_helio is None or -0.01 <= claim.z_helio <= 5


def mutate(content, rng):
    non_blank_indices = [index for index, byte in enumerate(content) if byte not in b" \0"]
    for _ in range(rng.randint(1, 3)):
        offset, mutation = rng.choice(non_blank_indices), rng.choice(MUTATIONS)
        # Binary formats store byte offsets, so most mutations preserve the length.
        removed_count = rng.choice([len(mutation), len(mutation), 0, rng.randint(1, 12)])
        content = content[:offset] + mutation + content[offset + removed_count :]
    return content[: rng.randrange(len(content) + 1)] if rng.random() < 0.1 else content


@pytest.mark.parametrize("format_name", SAMPLES)
def test_corrupt_file_gives_valid_records_or_is_refused(format_name):
    content = (
        SAMPLES[format_name].encode()
        if isinstance(SAMPLES[format_name], str)
        else SAMPLES[format_name]
    )
    for seed in range(60 if format_name in ("fits", "pair", "ecsv") else 250):
        check_valid_or_refused("SN2011fe_manifest.csv", mutate(content, random.Random(seed)))


@given(st.binary() | st.text().map(str.encode), st.sampled_from(["a", "a.csv", "a.LIST", "a.gz"]))
def test_arbitrary_bytes_give_valid_records_or_are_refused(content, name):
    check_valid_or_refused(name, content)
