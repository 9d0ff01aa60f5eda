"""A sample as a NumPy archive.

Equal samples give equal bytes within one installation. The ZIP headers and the compression depend
on the versions of Python and zlib, so deserialize and serialize an older archive before comparing.
"""

from collections.abc import Mapping
from itertools import count, takewhile
from typing import Any

from chandlery_pipelines.ranking.sample import Predictor, Sample, SampleSpectra, ShapeScores
from chandlery_pipelines.ranking.storage.npz import pack_arrays, unpack_arrays
from chandlery_pipelines.ranking.storage.versions import check_format_version

FORMAT_VERSION = 2
"""Version 2 adds ``spectra.scale_variance``. A sample without it is written as version 1."""


def serialize_sample(sample: Sample) -> bytes:
    """Encode ``sample``. The bytes depend on the order of the keys here, but not of the rows."""
    sample = sample.sort_by_name()
    arrays: dict[str, Any] = {
        "names": sample.names,
        "z_cmb": sample.z_cmb,
        "mb": sample.mb,
        "x1": sample.x1,
        "c": sample.c,
        "covariance": sample.covariance,
        "z_err": sample.z_err,
        "v_pec": sample.v_pec,
        "v_pec_err": sample.v_pec_err,
        "host_log_mass": sample.host_log_mass,
    }
    if spectra := sample.spectra:
        arrays |= {
            "spectra.owner": spectra.owner,
            "spectra.phase": spectra.phase,
            "spectra.flux": spectra.flux,
            "spectra.corrected": spectra.corrected,
            "spectra.relative_err": spectra.relative_err,
            "spectra.color_slope": spectra.color_slope,
            "spectra.tilt_err": spectra.tilt_err,
            "spectra.age": spectra.age,
            "spectra.wave_range": spectra.wave_range,
        }
        if spectra.scale_variance.any():
            arrays |= {"format_version": 2, "spectra.scale_variance": spectra.scale_variance}
    if shape := sample.shape:
        arrays |= {
            "shape.scores": shape.scores,
            "shape.covariance": shape.covariance,
            "shape.roughness": shape.roughness,
        }
    for index, predictor in enumerate(sample.predictors):
        arrays |= {
            f"{index}.name": predictor.name,
            f"{index}.measured": predictor.measured,
            f"{index}.err": predictor.err,
            f"{index}.indicator": predictor.indicator,
        }
    return pack_arrays(arrays)


def deserialize_sample(data: bytes) -> Sample:
    arrays = unpack_arrays(data)
    check_format_version(arrays, "sample", FORMAT_VERSION)
    predictor_indices = takewhile(lambda index: f"{index}.name" in arrays, count())
    return Sample(
        names=arrays["names"],
        z_cmb=arrays["z_cmb"],
        mb=arrays["mb"],
        x1=arrays["x1"],
        c=arrays["c"],
        covariance=arrays["covariance"],
        z_err=arrays["z_err"],
        v_pec=arrays["v_pec"],
        v_pec_err=arrays["v_pec_err"],
        host_log_mass=arrays["host_log_mass"],
        spectra=_read_spectra(arrays) if "spectra.owner" in arrays else None,
        predictors=tuple(_read_predictor(arrays, index) for index in predictor_indices),
        shape=_read_shape(arrays) if "shape.scores" in arrays else None,
    )


def _read_spectra(arrays: Mapping[str, Any]) -> SampleSpectra:
    return SampleSpectra(
        owner=arrays["spectra.owner"],
        phase=arrays["spectra.phase"],
        flux=arrays["spectra.flux"],
        corrected=arrays["spectra.corrected"],
        relative_err=arrays["spectra.relative_err"],
        color_slope=arrays["spectra.color_slope"],
        tilt_err=arrays["spectra.tilt_err"],
        age=arrays["spectra.age"].item(),
        wave_range=tuple(arrays["spectra.wave_range"]),
        scale_variance=arrays.get("spectra.scale_variance", ()),
    )


def _read_shape(arrays: Mapping[str, Any]) -> ShapeScores:
    return ShapeScores(
        scores=arrays["shape.scores"],
        covariance=arrays["shape.covariance"],
        roughness=arrays["shape.roughness"],
    )


def _read_predictor(arrays: Mapping[str, Any], index: int) -> Predictor:
    return Predictor(
        name=arrays[f"{index}.name"].item(),
        measured=arrays[f"{index}.measured"],
        err=arrays[f"{index}.err"],
        indicator=arrays[f"{index}.indicator"].item(),
    )
