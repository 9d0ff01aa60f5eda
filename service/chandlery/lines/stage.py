"""The stage that measures lines. It needs no light curve, so new photometry remeasures nothing."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sqlalchemy import Connection, exists, select
from sqlalchemy.dialects.postgresql import insert

from chandlery.config import SurveyConfig
from chandlery.lines.curation import LineCorrection, load_corrections, select_latest_corrections
from chandlery.lines.tables import IndicatorSlotRow, LinesRow
from chandlery.spectra.observations import Observation, load_observations
from chandlery.work.derivation import Derivation, DerivedRows, compute_fingerprint
from chandlery_pipelines.catalog.consensus import Supernova
from chandlery_pipelines.lines.indicators import list_dependent_indicators, load_indicators
from chandlery_pipelines.lines.measure import LineMeasurements, Measurement, measure_lines
from chandlery_pipelines.lines.variants import SystematicErrors
from chandlery_pipelines.options import Flag

VERSION = 5
"""Increment it when the method changes, so that every spectrum is measured again."""

_NO_DUST = Measurement(reason="the supernova has no Galactic E(B-V)")


def plan_lines(
    conn: Connection, supernovae: dict[int, Supernova], config: SurveyConfig
) -> Iterator[Derivation]:
    # The spectra stage already reports a missing redshift.
    observations = [
        observation
        for observation in load_observations(conn, supernovae, config)
        if observation.supernova.z_helio is not None
    ]
    if not observations:
        return
    layout = _store_layout(conn)
    corrections_by_spectrum = load_corrections(
        conn, [arm.spectrum_id for observation in observations for arm in observation.arms]
    )
    for observation in observations:
        corrections = select_latest_corrections(
            correction
            for arm in observation.arms
            for correction in corrections_by_spectrum.get(arm.spectrum_id, ())
        )
        systematics = SystematicErrors(
            observation.supernova.z_err, Flag.HOST in observation.flags, observation.has_dust
        )
        yield Derivation(
            observation.supernova_id,
            str(observation.spectrum_id),
            observation.file_name,
            (VERSION, layout, observation.inputs, systematics, corrections),
            partial(_derive_lines, conn, observation, systematics, corrections, layout),
        )


def _store_layout(conn: Connection) -> str:
    """Store this process's ordered list of indicators if it is new, and return its fingerprint."""
    indicators = load_indicators().values()
    layout = compute_fingerprint([replace(indicator, function=None) for indicator in indicators])
    if not conn.scalar(select(exists().where(IndicatorSlotRow.layout == layout))):
        slots = [
            {"layout": layout, "slot": slot, "indicator": indicator.name, "unit": indicator.unit}
            | {"description": indicator.description, "predictor": indicator.predictor}
            | {"phase_min": indicator.phases[0], "phase_max": indicator.phases[1]}
            for slot, indicator in enumerate(indicators, start=1)
        ]
        # A separate transaction, or other workers would block on these rows until this batch ends.
        with conn.engine.begin() as separate_conn:
            separate_conn.execute(insert(IndicatorSlotRow).values(slots).on_conflict_do_nothing())
    return layout


def _derive_lines(
    conn: Connection,
    observation: Observation,
    systematics: SystematicErrors,
    corrections: Sequence[LineCorrection],
    layout: str,
) -> DerivedRows:
    end_points = {
        correction.target: correction.ends for correction in corrections if correction.ends
    }
    lines = measure_lines(
        observation.load_spectrum(conn, require_dust=False), systematics, end_points
    )

    overrides = {
        name: _NO_DUST for name, indicator in load_indicators().items() if not indicator.local
    }
    overrides = {} if observation.has_dust else overrides
    rejected = {
        correction.target: correction.why for correction in corrections if not correction.ends
    }
    for target, reason in rejected.items():
        overrides |= dict.fromkeys(
            list_dependent_indicators(target), Measurement(reason=f"rejected: {reason}")
        )
    final_lines = LineMeasurements(
        {name: overrides.get(name, result) for name, result in lines.indicators.items()},
        {name: outline for name, outline in lines.outlines.items() if name not in rejected},
    )
    curated = {
        name
        for correction in corrections
        for name in (correction.target, *list_dependent_indicators(correction.target))
    }
    row: dict[str, Any] = {
        "supernova_id": observation.supernova_id,
        "spectrum_id": observation.spectrum_id,
    }
    row |= {"layout": layout, "curated": sorted(curated), **_pack_measurements(final_lines)}
    return DerivedRows({LinesRow: [row]})


def _pack_measurements(lines: LineMeasurements) -> Mapping[str, Any]:
    *numbers, reasons, _ = zip(*lines.indicators.values(), strict=True)
    measured, measured_err, noise_err = np.array(numbers, dtype=np.float64)
    distinct_reasons = list(dict.fromkeys((None, *reasons)))
    return {
        "measured": measured,
        "measured_err": measured_err,
        "noise_err": noise_err,
        "reason_codes": bytes(map(distinct_reasons.index, reasons)),
        "reasons": distinct_reasons[1:],
        "undetected": [name for name, result in lines.indicators.items() if result.is_undetected],
        "features": list(lines.outlines),
        "outlines": np.array(list(lines.outlines.values()), dtype=np.float64).ravel(),
    }
