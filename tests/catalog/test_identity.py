import pytest
from hypothesis import given
from hypothesis import strategies as st

from chandlery_pipelines.catalog.identity import group_identities
from chandlery_pipelines.catalog.precedence import SourcedClaim
from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.names import format_name
from chandlery_pipelines.records import Claim


def make_claim(name, arcsec_north):
    return Claim(name, ra=210.774, dec=54.273 + arcsec_north / 3600)


def group_names(claims, curated=(), separated_pairs=(), epochs=None):
    sourced_claims = [
        SourcedClaim(claim, "file", claim in curated) for claim in (*claims, *curated)
    ]
    return {
        identity.name: sorted(identity.aliases.values())
        for identity in group_identities(sourced_claims, separated_pairs, lambda keys: epochs or {})
    }


@pytest.mark.parametrize(
    ("spelling", "expected"),
    [
        ("SN 2006ax", "2006ax"),
        ("sn2006AX", "2006ax"),
        ("AT2006ax", "2006ax"),
        ("SN_2006_ax", "2006ax"),
        ("sn1998v", "1998V"),
        ("SN\N{NO-BREAK SPACE}1998V ", "1998V"),
        ("ZTF20abwdwoa", "ZTF20abwdwoa"),
    ],
)
def test_iau_names_have_one_spelling(spelling, expected):
    assert format_name(spelling) == expected


@pytest.mark.parametrize("spelling", ["", " - ", "x" * 101, "a\0b"])
def test_invalid_names_are_refused(spelling):
    with pytest.raises(ChandleryError, match="not a name"):
        format_name(spelling)


def test_names_from_different_surveys_are_joined_by_position():
    claims = [make_claim("PTF11kly", 0.5), make_claim("SN 2011fe", 0), make_claim("ZTF11far", 5)]
    assert group_names(claims) == {"2011fe": ["2011fe", "PTF11kly"], "ZTF11far": ["ZTF11far"]}


@pytest.mark.parametrize(
    ("name", "epochs", "is_merged"),
    [
        ("ZTF27aaaaaaa", {}, False),
        ("ASASSN-27ab", {}, False),
        ("SNF20060320-001", {}, True),
        ("PS1-06ab", {}, True),
        ("candidate", {}, False),
        ("candidate", {"candidate": 53830.0}, True),
        ("candidate", {"candidate": 61500.0}, False),
        ("candidate", {"candidate": 54200.0, "2006ax": 53830.0}, False),
        ("ZTF03aaaaaaa", {"ztf03aaaaaaa": 53830.0}, True),
    ],
)
def test_a_match_by_position_needs_compatible_dates(name, epochs, is_merged):
    groups = group_names([make_claim("2006ax", 0), make_claim(name, 1)], epochs=epochs)
    assert len(groups) == (1 if is_merged else 2)


def test_an_alias_does_not_merge_distant_positions():
    claims = [
        Claim("SDSS-1", ("2034at",), ra=101.0, dec=1.0),
        Claim("SDSS-2", ("2034at",), ra=111.0, dec=-1.0),
    ]
    identities = group_identities([SourcedClaim(claim, "file") for claim in claims])
    assert [(i.name, len(i.conflicts)) for i in identities] == [("SDSS-1", 1), ("SDSS-2", 1)]
    assert group_names([*claims, Claim("2034at", ra=111.0, dec=-1.0)]) == {
        "SDSS-1": ["SDSS-1"],
        "2034at": ["2034at", "SDSS-2"],
    }


def test_names_from_one_series_are_not_merged_by_position():
    assert group_names([make_claim("1980N", 0), make_claim("1981D", 0)]).keys() == {
        "1980N",
        "1981D",
    }
    assert len(group_names([make_claim("ZTF18aaa", 0), make_claim("ZTF21bbb", 0)])) == 2


def test_only_a_curator_joins_two_iau_names():
    link = Claim("2005df", ("2005dg",))
    assert group_names([link, Claim("2005dg")]).keys() == {"2005df", "2005dg"}
    assert group_names([Claim("2005dg")], curated=[link]) == {"2005df": ["2005df", "2005dg"]}


def test_a_separated_pair_is_not_merged_by_position():
    claims = [make_claim("PTF11kly", 0.5), make_claim("2011fe", 0)]
    assert len(group_names(claims, separated_pairs=[frozenset({"ptf11kly", "2011fe"})])) == 2


names = st.sampled_from(["2011fe", "sn2011FE", "2012cg", "PTF11kly", "ptf11kly", "ZTF11a", "ZTF2"])
claim_lists = st.lists(
    st.builds(make_claim, names, st.sampled_from([0, 0.7, 1.4, 2.1, 9]))
    | st.builds(Claim, names, st.tuples(names)),
    max_size=8,
)


@given(claim_lists, st.randoms())
def test_the_order_of_claims_does_not_matter(claims, random):
    assert group_names(random.sample(claims, len(claims))) == group_names(claims)
