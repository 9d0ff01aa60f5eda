from dataclasses import replace

import astropy.units as u
import pytest
from astropy.coordinates import SkyCoord
from hypothesis import given
from hypothesis import strategies as st

from chandlery_pipelines.catalog.consensus import compute_consensus
from chandlery_pipelines.catalog.precedence import SourcedClaim
from chandlery_pipelines.catalog.redshift import count_decimals
from chandlery_pipelines.catalog.sky import Position
from chandlery_pipelines.records import Claim

positions = st.builds(Position, st.floats(0, 360), st.floats(-90, 90))


def resolve_claims(*claims, curated=()):
    entries = [(claim, False) for claim in claims] + [(claim, True) for claim in curated]
    sourced_claims = [
        SourcedClaim(Claim("2002hd", **claim), f"file{index}", by_curator)
        for index, (claim, by_curator) in enumerate(entries)
    ]
    return compute_consensus("2002hd", sourced_claims)


@given(positions, positions)
def test_separations_agree_with_astropy(a, b):
    expected = SkyCoord(*a, unit="deg").separation(SkyCoord(*b, unit="deg")).to_value(u.arcsec)
    assert a.compute_separation(b) == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize(
    ("ra", "dec", "z_helio", "z_cmb"),
    # SN 2006ct and SN 2004dt in Pantheon+ (Scolnic et al. 2022).
    [(182.48762, 47.09553, 0.031448, 0.0321666), (30.55321, -0.09764, 0.019418, 0.0185019)],
)
def test_either_redshift_follows_from_the_other_and_the_position(ra, dec, z_helio, z_cmb):
    position = {"ra": ra, "dec": dec}
    assert resolve_claims(position, {"z_helio": z_helio}).z_cmb == pytest.approx(z_cmb, abs=5e-6)
    assert resolve_claims(position, {"z_cmb": z_cmb}).z_helio == pytest.approx(z_helio, abs=5e-6)


def test_without_a_position_the_other_frame_stays_unknown():
    assert resolve_claims({"z_helio": 0.03}).z_cmb is None


def test_precedence_is_curated_value_then_smallest_error_then_median():
    without_errors = [{"z_helio": z} for z in (0.0300, 0.0301, 0.0305)]
    with_errors = [{"z_helio": 0.0303, "z_err": 1e-4}, {"z_helio": 0.0304, "z_err": 1e-5}]
    assert resolve_claims(*without_errors).z_helio == 0.0301
    assert resolve_claims(*without_errors, *with_errors).z_helio == 0.0304
    assert (
        resolve_claims(
            *without_errors, *with_errors, curated=[{"z_helio": 0.01}, {"z_helio": 0.02}]
        ).z_helio
        == 0.02
    )


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        # Expected: z_helio, z_err, z_conflict.
        ((0.02, 1e-5), (0.0213, 0.005), (0.02, 1e-5, False)),
        ((0.02, 1e-5), (0.06, 0.01), (0.02, 1e-5, True)),
        # 5 log10(0.0315 / 0.03) is 0.106, and 5 log10(0.0314 / 0.03) is 0.099.
        ((0.03, 1e-5), (0.0314, 1e-5), (0.03, 1e-5, False)),
        ((0.03, 1e-5), (0.0315, 1e-5), (0.03, 1e-5, True)),
        (("0.0200", None), (0.0205, 0.01), (0.02, None, False)),
        (("0.0200", None), (0.0205, 0.001), (0.02, None, False)),
        (("0.02", None), (0.0205, 0.001), (0.0205, 0.001, False)),
        (("0.020000", None), (0.0205, 0.0004), (0.0205, 0.0004, False)),
        (("0.030", None), ("0.0313", None), (0.03, None, False)),
        (("0.02", None), (0.024, 1e-5), (0.024, 1e-5, False)),
        (("0.02", None), ("0.03", None), (0.02, None, True)),
        # SN 2003ch in Blondin et al. (2012) and in Pantheon+.
        (("0.0250", None), (0.02862, 0.00012), (0.02862, 0.00012, True)),
    ],
)
def test_one_redshift_is_adopted_with_its_own_error(first, second, expected):
    claims = [
        {"z_helio": float(z), "z_err": z_err, "z_decimals": None if z_err else count_decimals(z)}
        for z, z_err in (first, second)
    ]
    for ordered in (claims, claims[::-1]):
        supernova = resolve_claims(*ordered)
        assert (supernova.z_helio, supernova.z_err, supernova.z_conflict) == expected


property_claims = st.fixed_dictionaries(
    {
        "z_helio": st.sampled_from([0.02, 0.0201, 0.0213, 0.05]),
        "z_cmb": st.sampled_from([0.021, 0.022]),
        "z_err": st.sampled_from([None, 1e-5, 0.01]),
        "mw_ebv": st.sampled_from([0.01, 0.02, 0.3]),
        "v_pec": st.sampled_from([-100.0, 200.0]),
        "v_pec_err": st.sampled_from([None, 150.0, 900.0]),
        "host_log_mass": st.sampled_from([9.0, 10.5]),
    }
)


@given(st.lists(property_claims, min_size=1, max_size=5), st.randoms())
def test_each_property_is_one_whole_claim_in_any_order(claims, random):
    supernova = resolve_claims(*claims)
    shuffled = resolve_claims(*random.sample(claims, len(claims)))
    assert replace(shuffled, conflicts=[]) == replace(supernova, conflicts=[])
    for fields in ("z_helio z_cmb z_err", "mw_ebv", "v_pec v_pec_err", "host_log_mass"):
        adopted = {field: getattr(supernova, field) for field in fields.split()}
        assert any(adopted.items() <= claim.items() for claim in claims)


def test_a_vague_reddening_does_not_replace_one_without_an_error():
    supernova = resolve_claims({"mw_ebv": 0.043}, {"mw_ebv": 0.2, "mw_ebv_err": 0.15})
    assert (supernova.mw_ebv, supernova.conflicts) == (0.043, [])


def test_redshifts_in_different_frames_conflict_without_a_position():
    assert resolve_claims({"z_helio": 0.02}, {"z_cmb": 0.05}).z_conflict
    assert not resolve_claims({"z_helio": 0.02}, {"z_cmb": 0.0212}).z_conflict


@pytest.mark.parametrize(
    ("field", "guess", "measured"),
    [
        ("z_helio", 0.025, 0.0412),
        ("mw_ebv", 0.02, 0.2),
        ("sn_type", "Ia", "Ia-91bg"),
        ("v_pec", 0.0, 1500.0),
        ("host_log_mass", 9.0, 10.5),
    ],
)
def test_a_setting_decides_only_among_earlier_claims(field, guess, measured):
    setting = SourcedClaim(Claim("2002hd", **{field: guess}), "set by curator", curated=True)
    stated = SourcedClaim(Claim("2002hd", **{field: measured}), "catalog.csv")

    def resolve_sequence(*claims):
        supernova = compute_consensus("2002hd", claims)
        return getattr(supernova, field), len(supernova.conflicts)

    assert resolve_sequence(stated, setting) == (guess, 0)
    assert resolve_sequence(setting, stated) == (guess, 1)
    assert resolve_sequence(setting, stated, setting) == (guess, 0)
    assert resolve_sequence(replace(setting, provisional=True), stated) == (measured, 0)


def test_a_curators_heliocentric_redshift_also_replaces_the_cmb_one():
    stated = {"ra": 30.55321, "dec": -0.09764, "z_helio": 0.03, "z_cmb": 0.029}
    assert resolve_claims(stated, curated=[{"z_helio": 0.019418}]).z_cmb == pytest.approx(
        0.0185, abs=1e-5
    )


@pytest.mark.parametrize(
    ("types", "expected", "disputed"),
    [
        (["Ia", "Ia-norm"], "Ia-norm", False),
        (["Ia", "Ia-91bg"], "Ia-91bg", False),
        (["Ia-norm", "Ia-02cx"], "Ia-02cx", True),
        (["Ia", "Ic"], "Ic", True),
    ],
)
def test_peculiar_and_specific_types_take_precedence(types, expected, disputed):
    supernova = resolve_claims(*({"sn_type": sn_type} for sn_type in types))
    assert (supernova.sn_type, bool(supernova.conflicts)) == (expected, disputed)


def test_a_distant_position_is_reported_as_a_conflict_and_not_used():
    supernova = resolve_claims({"ra": 210.77, "dec": 54.27}, {"ra": 210.77, "dec": 55.27})
    assert (supernova.ra, supernova.dec) == (210.77, 54.27)
    assert "3600 arcsec" in supernova.conflicts[0]
