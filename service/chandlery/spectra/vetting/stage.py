"""The stage that vets a supernova's spectra together. It reads their bins, not their pixels."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection

from chandlery.config import SurveyConfig
from chandlery.db.bulk import fetch_rows
from chandlery.lightcurves.salt_fits import StoredFit, load_preferred_fits
from chandlery.lightcurves.salt_models import load_salt_model
from chandlery.spectra.vetting.curation import load_accepted_ids
from chandlery.spectra.vetting.tables import VettingRow
from chandlery.work.derivation import Derivation, DerivedRows
from chandlery_pipelines.catalog.consensus import ORDINARY_TYPES, Supernova
from chandlery_pipelines.matching.flattening import flatten_bins
from chandlery_pipelines.matching.templates import build_hsiao_templates, build_salt_templates
from chandlery_pipelines.matching.vetting import Expectation, find_faults, match_spectrum

VERSION = 1


class _BinnedSpectrum(NamedTuple):
    spectrum_id: int
    derivation_id: int
    """That of its bins and phase. It changes whenever they are recomputed."""
    phase: float | None
    accepted: bool


def plan_vetting(
    conn: Connection, supernovae: dict[int, Supernova], _: SurveyConfig
) -> Iterator[Derivation]:
    # The templates predict nothing for a supernova of a peculiar type.
    ids = [id_ for id_, sn in supernovae.items() if (sn.sn_type or "Ia") in ORDINARY_TYPES]
    rows = fetch_rows(
        conn,
        """
        SELECT supernova_id, spectrum_id, derivation_id, phase
        FROM store.measured_spectrum JOIN store.binned_flux USING (derivation_id)
        WHERE supernova_id = ANY(:ids) AND joined_to IS NULL
        ORDER BY mjd, file_name, spectrum_id
        """,
        ids=ids,
    )
    if not rows:
        return
    fits, accepted_ids = load_preferred_fits(conn, ids), load_accepted_ids(conn, ids)
    spectra_by_supernova = defaultdict(list)
    for supernova_id, spectrum_id, derivation_id, phase in rows:
        spectra_by_supernova[supernova_id].append(
            _BinnedSpectrum(spectrum_id, derivation_id, phase, spectrum_id in accepted_ids)
        )
    for supernova_id, spectra in spectra_by_supernova.items():
        supernova, fit = supernovae[supernova_id], fits.get(supernova_id)
        expectation = Expectation(
            supernova.z_helio or 0.0, supernova.z_err or 0.0, fit.t0_err if fit else 0.0
        )
        inputs = VERSION, spectra, expectation, fit and (fit.model_digest, fit.params.x1)
        compute = partial(_derive_vetting, conn, supernova_id, spectra, fit, expectation)
        yield Derivation(supernova_id, "", None, inputs, compute)


def _derive_vetting(
    conn: Connection,
    supernova_id: int,
    spectra: Sequence[_BinnedSpectrum],
    fit: StoredFit | None,
    expectation: Expectation,
) -> DerivedRows:
    templates = (
        build_salt_templates(load_salt_model(conn, fit.model_digest), fit.params.x1)
        if fit
        else build_hsiao_templates()
    )
    bins = fetch_rows(
        conn,
        """
        SELECT flux, relative_err
        FROM unnest(CAST(:ids AS bigint[])) WITH ORDINALITY AS spectrum (derivation_id, ordinal)
        JOIN store.binned_flux USING (derivation_id) ORDER BY ordinal
        """,
        ids=[spectrum.derivation_id for spectrum in spectra],
    )
    flat = flatten_bins(*np.array(bins).swapaxes(0, 1))
    estimates = [match_spectrum(flat[[i]], templates, expectation.z) for i in range(len(flat))]
    phases = np.array([spectrum.phase for spectrum in spectra], dtype=np.float64)
    faults = find_faults(estimates, phases, expectation)
    rows = [
        {
            "supernova_id": supernova_id,
            "spectrum_id": spectrum.spectrum_id,
            "matched_z": estimate and (1 + expectation.z) * (1 + estimate.z) - 1,
            "matched_phase": estimate and estimate.phase,
            "correlation": estimate and estimate.correlation,
            "reason": fault,
            "accepted": spectrum.accepted,
        }
        for spectrum, estimate, fault in zip(spectra, estimates, faults, strict=True)
    ]
    return DerivedRows({VettingRow: rows})
