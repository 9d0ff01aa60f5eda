"""Photometry in columns: magnitudes or fluxes, with one row for each point or for each night."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from chandlery_pipelines.arrays import Bools, Strings
from chandlery_pipelines.errors import BadFile, BadRow
from chandlery_pipelines.names import make_name_key
from chandlery_pipelines.options import Corrections, HostLight, ReadOptions
from chandlery_pipelines.readers.accounting.columns import (
    UsedColumns,
    account_for_columns,
    find_used_columns,
    select_open_rules,
)
from chandlery_pipelines.readers.accounting.keywords import collect_card_remarks
from chandlery_pipelines.readers.accounting.remarks import Remark, Topic, refuse_ambiguous_remarks
from chandlery_pipelines.readers.common.claim_columns import (
    read_table_claims,
    refuse_ambiguous_claims,
    select_claim_columns,
)
from chandlery_pipelines.readers.common.claims import CLAIM_KEYS
from chandlery_pipelines.readers.common.header import (
    Cards,
    HeaderIdentity,
    read_identity,
    refuse_ambiguous_cards,
)
from chandlery_pipelines.readers.common.values import parse_name
from chandlery_pipelines.readers.photometry import labels
from chandlery_pipelines.readers.photometry.flags import COLUMN_RULES
from chandlery_pipelines.readers.photometry.fluxes import (
    RowFluxes,
    assign_magnitude_roles,
    read_fluxes,
)
from chandlery_pipelines.readers.photometry.points import (
    PhotometryRows,
    describe_omitted_rows,
    group_light_curves,
)
from chandlery_pipelines.readers.photometry.times import TIME_KEYS, read_times
from chandlery_pipelines.readers.photometry.wide import (
    MAX_BAND_COUNT,
    find_band_columns,
    stack_band_columns,
)
from chandlery_pipelines.readers.source import SourceFile
from chandlery_pipelines.readers.tabular.table import Table
from chandlery_pipelines.records import Claim, Photometry, Reading

MISSING_NAME_MESSAGE = "the file does not name its supernova: pass --object"
_TOPICS = (Topic.K_CORRECTION, Topic.DUST, Topic.HOST_LIGHT, Topic.HOST_CONTAMINATION)
# A "type" column is seldom the supernova's type.
_CLAIM_KEYS = tuple(key for key in CLAIM_KEYS if key != "sn_type")
_SKYPORTAL_HEADINGS = ("id", "instrument_name", "limiting_mag")
_SKYPORTAL_REMARK = Remark("AB", source="SkyPortal's default for such tables")


def is_photometry(table: Table) -> bool:
    has_times = any(key in table for key in TIME_KEYS)
    if "wave" in table:  # in photometry, each band's effective wavelength
        has_bands = has_times and "band" in table and ("mag" in table or "flux" in table)
        return has_bands and len(set(table.get_strings("wave"))) <= MAX_BAND_COUNT
    if ("mag" in table or "flux" in table) and (has_times or "band" in table):
        return True
    # Without times, magnitudes beside a name are a catalog's.
    return (has_times or "name" not in table) and ("mag" in table or bool(find_band_columns(table)))


def read_photometry(table: Table, cards: Cards, source: SourceFile) -> Reading:
    options = source.options
    if band_columns := find_band_columns(table):
        table = stack_band_columns(table, band_columns)
    table = assign_magnitude_roles(table)
    used_columns: UsedColumns = {}
    fluxes = read_fluxes(table, cards, options, used_columns)
    is_usable, notes = _find_usable_rows(fluxes)
    # A row that is left out needs no valid time, band or name.
    rows = table if is_usable.all() else table.select_rows(is_usable)

    mjd = read_times(rows, options, used_columns)
    identity = read_identity(cards, source.name, options)
    instruments = labels.read_instruments(rows, identity.instrument, options, used_columns)
    bands = labels.read_bands(rows, cards, instruments, options)
    names = _read_names(rows, identity.name, options)
    systems = labels.read_systems(rows, cards, fluxes.unit_system[is_usable], used_columns)
    claim_columns = select_claim_columns(rows, options, _CLAIM_KEYS)
    used_columns |= {index: key for key, index in claim_columns.indices.items()}
    used_columns |= find_used_columns(rows, ("name", "band"))
    # An unused column cannot change the meaning of a row that is only a limit.
    detections = rows.select_rows(~fluxes.is_limit[is_usable])
    usage = account_for_columns(detections, used_columns, select_open_rules(COLUMN_RULES, options))

    remarks = [*usage.remarks, *collect_card_remarks(cards)]
    if all(heading in table for heading in _SKYPORTAL_HEADINGS):
        remarks.append(_SKYPORTAL_REMARK)
    if not options.mag_system:
        labels.refuse_conflicting_system(remarks, bands[systems == ""])
    refuse_ambiguous_cards(cards, remarks, options)
    refuse_ambiguous_claims(rows, claim_columns.indices, remarks, options)
    _refuse_altered_fluxes(
        [*remarks, Remark(source.name.replace("_", " "), source="the file name")], options
    )

    points = PhotometryRows(
        names,
        labels.infer_instruments(instruments, bands, names, source.name, remarks),
        mjd,
        bands,
        fluxes.flux[is_usable],
        fluxes.flux_err[is_usable],
        systems,
        fluxes.is_limit[is_usable],
    )
    curves, _ = group_light_curves(points, options)
    distinct_curves = tuple(map(_remove_repeated_points, curves))
    repeat_count = len(rows) - sum(curve.mjd.size for curve in distinct_curves)
    return Reading(
        "photometry table",
        f"{fluxes.description}; {_describe_curves(distinct_curves)}",
        _read_claims(rows, names.tolist(), identity, claim_columns.indices, options),
        photometry=distinct_curves,
        notes=(
            *notes,
            *describe_omitted_rows(repeat_count, "as repeats of a measurement"),
            *usage.notes,
            *claim_columns.notes,
        ),
        columns=usage.mapping,
    )


def _find_usable_rows(fluxes: RowFluxes) -> tuple[Bools, tuple[str, ...]]:
    """Return the mask of the limits and measurements that no flag rejects, and notes."""
    is_complete = np.isfinite(fluxes.flux) & np.where(
        fluxes.is_limit, fluxes.flux > 0, np.isfinite(fluxes.flux_err) & (fluxes.flux_err > 0)
    )
    if not is_complete.any():
        raise BadFile("no row has both a measurement and a positive error")
    if not (is_usable := is_complete & ~fluxes.is_bad).any():
        raise BadFile(
            "the quality flag rejects every row: pass --column unused=HEADING to ignore it",
            option="column",
        )
    return is_usable, (
        *describe_omitted_rows(int(fluxes.is_bad.sum()), "because a column flags them as bad"),
        *describe_omitted_rows(
            int((~is_complete & ~fluxes.is_bad).sum()), "for lack of a measurement or an error"
        ),
    )


def _refuse_altered_fluxes(remarks: Sequence[Remark], options: ReadOptions) -> None:
    if options.host_light == HostLight.PRESENT:
        raise BadFile(
            "photometry with the host's light cannot be fitted: subtract it", option="host_light"
        )
    refuse_ambiguous_remarks(remarks, _TOPICS, options)
    if options.corrections == Corrections.DUST:  # which does not account for a K-correction
        refuse_ambiguous_remarks(remarks, [Topic.K_CORRECTION], replace(options, corrections=None))


def _remove_repeated_points(curve: Photometry) -> Photometry:
    """Keep the first of equal points, and of one measurement in several magnitude systems."""
    if np.unique(curve.mjd).size == curve.mjd.size:
        return curve
    columns = (curve.band, curve.mjd, curve.flux, np.nan_to_num(curve.flux_err), curve.mag_system)
    systems: dict[tuple[object, ...], str] = {}
    first_indices: dict[tuple[object, ...], int] = {}
    for index, point in enumerate(zip(*(column.tolist() for column in columns), strict=True)):
        band, mjd, flux, flux_err, system = point
        if systems.setdefault((band, mjd, round(flux_err / (flux or 1), 3)), system) == system:
            first_indices.setdefault(point, index)
    indices = list(first_indices.values())
    point_fields = ("mjd", "band", "flux", "flux_err", "mag_system", "is_limit")
    return replace(curve, **{name: getattr(curve, name)[indices] for name in point_fields})


def _describe_curves(curves: Sequence[Photometry]) -> str:
    bands = sorted({band for curve in curves for band in curve.band.tolist()})
    systems = {system for curve in curves for system in curve.mag_system.tolist()}
    system_names = sorted(system or "each band's usual" for system in systems)
    return f"bands {', '.join(bands[:20])}; magnitude system: {', '.join(system_names)}"


def _read_names(table: Table, default: str | None, options: ReadOptions) -> Strings:
    names = [default or ""] * len(table)
    if "name" in table:
        column_names = table.parse_column("name", lambda cell: cell and parse_name(cell))
        distinct_keys = {make_name_key(name) for name in set(column_names) if name}
        if options.object and len(distinct_keys) > 1:
            raise BadFile(
                "--object gives one name, but the table contains several supernovae",
                option="object",
            )
        if distinct_keys and not options.object:
            names = column_names
    if "" in names:
        if any(names):
            raise BadRow("the supernova's name is missing", table.lines[names.index("")])
        raise BadFile(MISSING_NAME_MESSAGE, option="object")
    keys_by_name = {name: make_name_key(name) for name in dict.fromkeys(names)}
    names_by_key = {key: name for name, key in reversed(keys_by_name.items())}
    return np.array([names_by_key[keys_by_name[name]] for name in names])


def _read_claims(
    table: Table,
    names: list[str],
    identity: HeaderIdentity,
    indices: Mapping[str, int],
    options: ReadOptions,
) -> tuple[Claim, ...]:
    """Return the claims of the rows, and of the header if it names the table's only supernova."""
    position_indices = {key: index for key, index in indices.items() if key in ("ra", "dec")}
    other_indices = {key: index for key, index in indices.items() if key not in position_indices}
    claims = read_table_claims(table, names, options, other_indices)
    if len(position_indices) == 2:
        centroids = read_table_claims(table, names, replace(options, z=None), position_indices)
        claims = _add_median_positions(claims, centroids)
    name_keys = {make_name_key(claim.name) for claim in claims}
    header_claims = (claim for claim in identity.claims if {make_name_key(claim.name)} == name_keys)
    return tuple(dict.fromkeys((*claims, *header_claims)))


def _add_median_positions(claims: Sequence[Claim], centroids: Sequence[Claim]) -> tuple[Claim, ...]:
    """Give each of ``claims`` the median of its points' ``centroids``."""
    positions_by_name: dict[str, list[Claim]] = {}
    for centroid in centroids:
        if centroid.dec is not None:
            positions_by_name.setdefault(centroid.name, []).append(centroid)
    medians = {
        name: sorted(positions, key=lambda claim: claim.dec or 0)[len(positions) // 2]
        for name, positions in positions_by_name.items()
    }
    return tuple(
        replace(claim, ra=medians[claim.name].ra, dec=medians[claim.name].dec)
        if claim.name in medians
        else claim
        for claim in claims
    )
