import json
from decimal import Decimal

import pytest

from chandlery import ChandleryError, Survey
from chandlery.samples.cuts import PECULIAR_TYPES, Cuts
from chandlery.samples.serialization import serialize_cuts
from chandlery_pipelines.catalog.consensus import ORDINARY_TYPES
from tests.fixtures.survey import build_spectrum_text, fetch_rows


@pytest.fixture(scope="module")
def survey(programme, reset_survey):
    reset_survey()
    with Survey() as survey:
        survey.ingest(programme.model, programme.data)
        yield survey


@pytest.fixture
def curation_ids(survey):
    """Collects the ids of corrections, and undoes them after the test."""
    ids = []
    yield ids
    for curation_id in ids:
        survey.undo(curation_id, why="the test is over")


def get_names(table):
    return set(table["name"].tolist())


def test_the_command_python_and_sql_give_one_sample(survey, run_cli):
    result = run_cli("sample", "--z-min", "0.04", "--max-color", "0.1", "--format", "json")
    in_sql = "SELECT name FROM survey.sample(z_min => 0.04, max_color => 0.1)"
    in_python = get_names(survey.sample(z_min=0.04, max_color=0.1))
    assert in_python
    assert {row["name"] for row in json.loads(result.out)} == in_python
    assert {name for (name,) in fetch_rows(survey.backend, in_sql)} == in_python
    assert f"{len(in_python)} of 30 supernovae" in result.err


def test_the_defaults_in_sql_are_those_in_python(survey):
    ((arguments,),) = fetch_rows(
        survey.backend,
        "SELECT pg_get_expr(proargdefaults, 0) FROM pg_proc WHERE oid = 'survey.sample'::regproc",
    )
    defaults = fetch_rows(survey.backend, f"SELECT {arguments}")[0]
    # These two arguments add to the default lists.
    expected = [*serialize_cuts(Cuts(exclude_types=[], exclude_flags=[])).values()]
    actual = [float(value) if isinstance(value, Decimal) else value for value in defaults]
    assert actual[: len(expected)] == expected


def test_redshift_and_color_cuts_agree_with_the_simulated_values(survey, programme):
    sample = survey.sample(z_min=0.04, z_max=0.07, max_color=0.1, spectra=False)
    inside = [truth for truth in programme.truths if 0.04 < truth.z_cmb <= 0.07]
    # A fitted color is within 0.04 of the true one.
    assert {t.name for t in inside if t.params.c < 0.06} <= get_names(sample)
    assert get_names(sample) <= {t.name for t in inside if t.params.c < 0.14}
    assert sample.meta["removed"]["redshift"] == 30 - len(inside)
    assert len(sample) + sum(sample.meta["removed"].values()) == 30


@pytest.mark.parametrize(
    ("cuts", "cut"),
    [
        ({"age": 60}, "age"),
        ({"max_chi2": 0.001}, "fit quality"),
        ({"max_delta_bv": 1e-9}, "calibration"),
        ({"min_snr": 1e4}, "signal to noise"),
        ({"exclude_types": "ia"}, "type"),
    ],
)
def test_each_cut_is_reported_as_the_cause_of_its_removals(survey, cuts, cut):
    default_members = get_names(survey.sample())
    everyone = survey.sample(everyone=True, **cuts)
    assert {row["cut"] for row in everyone if row["name"] in default_members} == {cut}


def test_peculiar_types_and_host_light_are_excluded_by_default_and_can_be_included(
    survey, curation_ids
):
    first, second, third = survey.sample()[:3]
    curation_ids.append(survey.set(first["name"], sn_type="Ia-91bg", why="Ti II"))
    curation_ids.append(survey.set(second["name"], sn_type="IIn", why="hydrogen"))
    curation_ids += [
        survey.flag_spectrum(id_, "host", why="nucleus") for id_ in third["spectrum_ids"]
    ]

    assert survey.why(first["name"]) == "Its type is Ia-91bg."
    assert survey.why(second["name"]) == "Its type is IIn."
    assert "is flagged host" in survey.why(third["name"])
    names = {first["name"], second["name"], third["name"]}
    for cuts, expected in [
        ({"exclude_types": ["Ia-91T"], "exclude_flags": ["warped"]}, set()),
        ({"exclude_types": [], "exclude_flags": []}, set()),
        ({"include_types": ["Ia-91bg"]}, {first["name"]}),
        ({"include_flags": ["host"], "exclude_flags": ["warped"]}, {third["name"]}),
        ({"exclude_types": ["none", "non-Ia"], "exclude_flags": None}, names - {second["name"]}),
    ]:
        assert get_names(survey.sample(**cuts)) & names == expected
        arguments = ", ".join(f"{name} => CAST(:{name} AS text[])" for name in cuts)
        members = fetch_rows(survey.backend, f"SELECT name FROM survey.sample({arguments})", **cuts)
        assert {name for (name,) in members} & names == expected
    with pytest.raises(ChandleryError, match="IIn is excluded as part of non-Ia"):
        survey.sample(include_types="IIn")

    # A saved list is complete, so the defaults are not added to it again.
    survey.save_sample("lenient", include_flags="host")
    assert get_names(survey.sample("lenient", exclude_flags="warped")) & names == {third["name"]}


@pytest.mark.parametrize(
    ("sn_type", "excluded_by"),
    [
        *((sn_type, None) for sn_type in (*ORDINARY_TYPES, "Ia-HV")),
        *((sn_type, sn_type) for sn_type in PECULIAR_TYPES),
        *(
            (sn_type, "Ia-pec")
            for sn_type in ("SN Ia-SC", "Ia-02es", "Ia-09dc", "Ia pec (91bg)", "Ia/c")
        ),
    ],
)
def test_a_subtype_without_a_name_in_the_cut_counts_as_peculiar(
    survey, curation_ids, sn_type, excluded_by
):
    member = survey.sample()["name"][0]
    curation_ids.append(survey.set(member, sn_type=sn_type, why="a new spectrum"))
    excluding_types = [
        excluded_type
        for excluded_type in PECULIAR_TYPES
        if member not in get_names(survey.sample(exclude_types=["none", excluded_type]))
    ]
    assert excluding_types == ([excluded_by] if excluded_by else [])


def test_a_short_spectrum_counts_only_for_a_range_that_it_covers(survey, write):
    member = survey.sample()[0]
    short = build_spectrum_text(member["name"], member["t0"] + 60, wave=(3600, 6500))
    survey.ingest(write("short.txt", short))
    cuts = {"age": 57, "window": 4, "max_delta_bv": None}
    outside = survey.why(member["name"], **cuts)
    inside = survey.why(member["name"], wave_max=5800, **cuts)
    survey.retract("short.txt", why="the test is over")
    assert (outside, inside) == ("short.txt does not cover 3690 to 7060 Å.", "It is in the sample.")


def test_a_saved_sample_keeps_its_cuts_and_can_be_refined(survey, run_cli):
    excluded_name = survey.sample(z_min=0.05)["name"][0]
    assert (
        run_cli(
            "samples", "save", "far", "--z-min", "0.05", "--exclude", excluded_name.upper()
        ).code
        == 0
    )
    assert get_names(survey.sample("far")) == get_names(survey.sample(z_min=0.05)) - {excluded_name}
    assert get_names(survey.sample("far", z_max=0.06)) < get_names(survey.sample("far"))
    listing = json.loads(run_cli("samples", "list", "--format", "json").out)
    (listed,) = (row for row in listing if row["sample"] == "far")
    assert listed["n"] == len(survey.sample("far"))
    assert "left out by name" in run_cli("sample", "--sample", "far", "--why", excluded_name).out


def test_a_saved_sample_is_replaced_only_on_request(survey, run_cli):
    survey.save_sample("kept", z_min=0.05)
    survey.save_sample("kept", z_min=0.05)
    with pytest.raises(ChandleryError, match="--replace"):
        survey.save_sample("kept", z_min=0.9)
    assert len(survey.sample("kept")) > 0
    assert run_cli("samples", "save", "kept", "--z-min", "0.9", "--replace").code == 0
    assert len(survey.sample("kept")) == 0


def test_a_saved_sample_stays_valid_when_excluded_names_are_renamed_or_removed(
    survey, curation_ids, write
):
    member = survey.sample()["name"][0]
    survey.ingest(write("stray.csv", "name,sn_type", "stray,IIb"))
    survey.save_sample("picky", exclude=[member, "stray"], exclude_types="IIb")
    survey.retract("stray.csv", why="the test needs it gone")
    curation_ids.append(survey.add_alias(member, "2020zz", why="its IAU name"))
    assert survey.why("2020zz", "picky") == "It was left out by name."


@pytest.mark.parametrize(
    ("cuts", "cause"),
    [
        ({"zmin": 0.1}, "no cut 'zmin'"),
        ({"z_min": 0.1, "z_max": 0.05}, "must be below"),
        ({"window": 0}, "window must be greater than 0"),
        ({"max_color": float("nan")}, "must be a number"),
        ({"z_min": float("inf")}, "z_min=inf is invalid"),
        ({"exclude_types": "91bg"}, "no type '91bg'"),
        ({"exclude_flags": "hots"}, "no flag 'hots'"),
        ({"include_flags": "hots"}, "no flag 'hots'"),
        ({"include_flags": "host", "exclude_flags": "host"}, "host is in both"),
        ({"exclude": "1999zz"}, "no supernova called 1999zz"),
    ],
)
def test_invalid_cuts_are_rejected(survey, cuts, cause):
    with pytest.raises(ChandleryError, match=cause):
        survey.sample(**cuts)
