"""Header keywords for a spectrum's units, frame, medium and applied corrections."""

import re
from collections.abc import Sequence
from dataclasses import replace

from chandlery_pipelines.errors import BadFile
from chandlery_pipelines.options import Corrections, Flag, Frame, HostLight, Medium, ReadOptions
from chandlery_pipelines.readers.accounting.keywords import collect_card_remarks
from chandlery_pipelines.readers.accounting.remarks import Remark, Topic, refuse_ambiguous_remarks
from chandlery_pipelines.readers.common.header import (
    Cards,
    get_first_value,
    get_keyword,
    read_redshift,
    refuse_ambiguous_cards,
)
from chandlery_pipelines.readers.common.units import get_angstroms_per_unit
from chandlery_pipelines.readers.spectra.trace import Trace


def apply_header_keywords(
    trace: Trace, cards: Cards, options: ReadOptions, remarks: Sequence[Remark] = ()
) -> Trace:
    """Set the fields of ``trace`` that the columns did not determine from the header.

    Refuse the header's comments, and any other ``remarks``, if they contradict a default.
    """
    iraf_unit = re.search(r"units=(\w+)", cards.get("wat1001", ""))
    # CUNIT1 is often left over from the raw image, as "deg" or "pixel".
    axis_units = [iraf_unit[1] if iraf_unit else "", cards.get("cunit1", "")]
    wave_unit, flux_unit = get_keyword(cards, "wave_unit"), get_keyword(cards, "flux_unit")
    frame = trace.frame or _read_frame(cards)
    # IRAF's dopcor may have removed the redshift, or only the Earth's motion.
    if not (frame or options.frame) and get_keyword(cards, "doppler_correction"):
        raise BadFile(
            "DOPCOR indicates that the wavelengths were shifted: pass --frame rest or observer",
            option="frame",
        )
    if _is_true(get_keyword(cards, "is_normalized")):
        raise BadFile(
            "CONTNORM indicates that the continuum was divided out: give the calibrated flux"
        )
    # SNfactory's MWEBV and MWRV record a correction that has already been applied.
    is_dereddened = {"mwebv", "mwrv"} <= cards.keys() or _is_true(
        get_keyword(cards, "is_dereddened")
    )
    is_dereddened |= bool(get_keyword(cards, "iraf_dereddening"))
    if options.corrections:
        is_dereddened = options.corrections == Corrections.DUST
    flags = {Flag.DEREDDENED: is_dereddened, Flag.HOST: options.host_light == HostLight.PRESENT}
    trace = replace(
        trace,
        wave_unit=trace.wave_unit
        or wave_unit
        or next(filter(get_angstroms_per_unit, axis_units), ""),
        flux_unit=trace.flux_unit or flux_unit,
        frame=frame,
        medium=trace.medium or _read_medium(cards),
        z=read_redshift(cards),
        flags=frozenset(flag for flag, is_set in flags.items() if is_set),
    )
    if remarks := [*remarks, *collect_card_remarks(cards)]:
        refuse_ambiguous_cards(cards, remarks, options)
        refuse_ambiguous_remarks(remarks, list_open_topics(trace, options), options)
    return trace


def list_open_topics(trace: Trace, options: ReadOptions) -> list[Topic]:
    """List the topics of remarks for which ``trace`` would be read with a default."""
    flags = trace.flags | set(options.flags or ())
    is_stated = {
        Topic.FRAME: trace.frame,
        Topic.MEDIUM: trace.medium,
        Topic.DUST: Flag.DEREDDENED in flags,
        Topic.HOST_LIGHT: Flag.HOST in flags,
        Topic.HOST_CONTAMINATION: Flag.HOST in flags,
    }
    return [topic for topic in is_stated if not is_stated[topic]]


def parse_medium(label: str) -> Medium | None:
    """Parse the medium from a heading such as ``wave_vac``, or from a keyword's value."""
    if "vac" in label.lower():
        return Medium.VACUUM
    return Medium.AIR if "air" in label.lower() else None


def _is_true(text: str) -> bool:
    return text.lower() in ("t", "true", "y", "yes", "1")


def _read_frame(cards: Cards) -> Frame | None:
    frame = get_keyword(cards, "frame").lower()
    if frame.startswith(("rest", "source", "host", "galaxy", "supernova")) or frame == "sn":
        return Frame.REST
    if frame.startswith(("obs", "topo", "helio", "bary")):
        return Frame.OBSERVER
    rest_frame_flag = get_keyword(cards, "is_rest_frame").lower()
    if rest_frame_flag in ("f", "false", "n", "no", "0"):
        return Frame.OBSERVER
    return Frame.REST if _is_true(rest_frame_flag) else None


def _read_medium(cards: Cards) -> Medium | None:
    if medium := parse_medium(get_keyword(cards, "medium")):
        return medium
    if flag := get_keyword(cards, "is_vacuum"):
        return Medium.VACUUM if _is_true(flag) else Medium.AIR
    if (
        get_first_value(cards, "telescop").startswith(("SDSS", "HST", "JWST"))
        or "pypeline" in cards
        or "dmodcls" in cards
    ):
        return Medium.VACUUM
    # ESO's data product standard marks air with obs.atmos, and vacuum by its absence.
    if (descriptor := get_first_value(cards, "tucd1")).startswith("em.wl"):
        return Medium.AIR if "obs.atmos" in descriptor else Medium.VACUUM
    # Axis types of Greisen et al. (2006). WAVELENGTH is non-standard and implies no medium.
    axis_type = get_first_value(cards, "ctype1").partition("-")[0]
    return {"WAVE": Medium.VACUUM, "AWAV": Medium.AIR}.get(axis_type)
