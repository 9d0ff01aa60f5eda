"""New supernovae, priorities and sites, on a survey of one night in March 2028."""

import csv
import json

import pytest
from astropy.coordinates import SkyCoord, get_sun
from astropy.time import Time

from chandlery import ChandleryError, Survey
from chandlery.access import users
from chandlery.targets.selection import find_opening_windows
from chandlery_pipelines.simulation.design import Design
from chandlery_pipelines.simulation.files import write_programme

PEAK_MJD = 61850.0  # 2028-03-20, when the Sun is at RA 0, Dec 0
LAST_MJD = PEAK_MJD - 4
NAMES = KNOWN, NO_REDSHIFT, NEAR_SUN, NEARBY = [f"sim000{number}" for number in (1, 2, 3, 4)]
CATALOG = """name,ra,dec,z_helio,mw_ebv
sim0001,180,-30,{0},0.02
sim0002,170,-0.5,,
sim0003,4,0,{2},0.02
sim0004,190,60,0.004,0.02
alert,200,-20,,
"""
ALERT = f"name,mjd,band,mag,mag_err,mag_system\nalert,{LAST_MJD},bessellv,18.9,0.05,ab\n"


@pytest.fixture(scope="module")
def survey(reset_survey, tmp_path_factory):
    reset_survey()
    directory = tmp_path_factory.mktemp("night")
    design = Design(4, spectra=0, points=240, last_peak=PEAK_MJD, days=0, until=LAST_MJD)
    programme = write_programme(directory / "programme", design)
    redshifts = [truth.params.z_helio for truth in programme.truths]
    (directory / "catalog.csv").write_text(CATALOG.format(*redshifts))
    (directory / "alert.csv").write_text(ALERT)
    with Survey() as survey:
        survey.add_model(programme.model)
        survey.ingest(directory / "catalog.csv", directory / "alert.csv", programme.photometry)
        survey.set_site("La Silla", latitude="29:15:25 S", longitude="70.738W")
        yield survey


def list_by_name(survey, **options):
    return {row["name"]: row for row in survey.targets(**{"when": PEAK_MJD - 1, **options})}


def test_supernovae_without_a_redshift_or_a_fit_are_listed(survey):
    targets = list_by_name(survey, when=LAST_MJD)
    assert targets.keys() == {KNOWN, NO_REDSHIFT, NEAR_SUN, "alert"}
    target = targets[NO_REDSHIFT]
    assert target["quality"] == "provisional"
    assert target["t0"] == pytest.approx(PEAK_MJD, abs=3 * target["t0_err"])
    assert "It needs a redshift" in target["explanation"]
    assert targets["alert"]["quality"] == "none"
    assert targets["alert"]["reason"].startswith("There is no fit: ")
    assert targets["alert"]["last_mag"] == pytest.approx(18.9)
    assert len(survey.targets(when=LAST_MJD + 21)) == len(survey.targets(when=LAST_MJD - 30)) == 0


def test_a_supernova_near_the_sun_is_not_observable(survey):
    targets = list_by_name(survey)
    sun = get_sun(Time(PEAK_MJD - 1, format="mjd", scale="tt"))
    for target in targets.values():
        position = SkyCoord(target["ra"], target["dec"], unit="deg")
        expected = SkyCoord(sun.ra, sun.dec).separation(position).deg
        assert target["sun_separation"] == pytest.approx(expected, abs=0.03)
    assert [name for name, target in targets.items() if not target["observable"]] == [NEAR_SUN]
    assert targets[NEAR_SUN]["priority"] == "none"
    assert NEAR_SUN not in survey.export_starlist(when=PEAK_MJD - 1)


def test_priority_follows_the_window_and_the_cuts(survey):
    t0 = list_by_name(survey)[KNOWN]["t0"]
    targets = [list_by_name(survey, when=t0 + days)[KNOWN] for days in (-5, -1, 2)]
    assert [target["priority"] for target in targets] == ["medium", "high", "urgent"]
    assert "Its window is open, with 1 night left." in targets[2]["explanation"]
    nearby = list_by_name(survey, everyone=True)[NEARBY]
    assert nearby["priority"] == "none"
    assert "It would not enter the sample. Its z_cmb is" in nearby["explanation"]
    # A fitted redshift lowers the priority, but never removes a target.
    distant = list_by_name(survey, z_min=0.2)
    assert distant.keys() == {NO_REDSHIFT, "alert"}
    assert distant[NO_REDSHIFT]["priority"] == "low"
    marginal = list_by_name(survey, z_min=1.02 * distant[NO_REDSHIFT]["z_phase"])
    assert marginal[NO_REDSHIFT]["priority"] == "high"


def test_opening_windows_exclude_undated_and_unobservable_supernovae(survey):
    targets = survey.backend.read(find_opening_windows, 1.0, PEAK_MJD - 1)
    assert {target.name for target in targets} == {KNOWN, NO_REDSHIFT}
    assert survey.backend.read(find_opening_windows, 1.0, PEAK_MJD - 9) == []


def test_the_command_writes_a_plan_a_plot_and_a_starlist(survey, run_cli, tmp_path):
    plot, starlist = tmp_path / "airmass.json", tmp_path / "night.lst"
    options = ("targets", "--site", "la silla", "--when", "2028-03-19")
    result = run_cli(*options, "--format", "csv", "--plot", plot, "--starlist", starlist)
    targets = {row["name"]: row for row in csv.DictReader(result.out.splitlines())}
    assert "Night of 2028-03-19 at La Silla (29.257° S, 70.738° W)" in result.err
    assert float(targets[KNOWN]["best_airmass"]) == pytest.approx(1, abs=0.001)
    assert targets[KNOWN]["best_time"].startswith("2028-03-20T04:5")
    assert targets[NEAR_SUN]["window_start"] == ""
    lines = {line[:16].strip(): line[16:] for line in starlist.read_text().splitlines()}
    assert lines.keys() == {KNOWN, NO_REDSHIFT, "alert"}
    assert lines[NO_REDSHIFT].startswith("11 20 00.00 -00 30 00.0 2000.0 vmag=")
    assert {trace["name"] for trace in json.loads(plot.read_text())["data"]} > lines.keys()
    assert "It is only 4° from the Sun." in run_cli(*options).out


def test_a_collaborator_can_plan_a_night(survey):
    with Survey(users.add_user(survey.backend, "guest").connection_string) as collaborator:
        figure = collaborator.plot("airmass", site="La Silla", when=PEAK_MJD)
    assert KNOWN in [trace.name for trace in figure.data]


def test_a_site_limits_the_targets_and_recomputes_nothing(survey, monkeypatch):
    monkeypatch.setattr(survey.backend, "wake_workers", lambda: pytest.fail("Tasks are pending."))
    survey.set_site("pole", latitude=-90, longitude=0)
    polar_day = survey.targets(site="pole", when=PEAK_MJD - 1)
    assert not polar_day["observable"].any()
    assert "Sun below the horizon: never." in polar_day.meta["comments"]
    survey.set_site("pole", latitude=-30, limiting_mag=18.7)
    assert "beyond the limit of 18.7" in list_by_name(survey, site="pole")["alert"]["explanation"]
    survey.remove_site("POLE")
    assert list(survey.sites()["name"]) == ["La Silla"]
    with pytest.raises(ChandleryError, match="Stored sites: La Silla"):
        survey.targets(site="pole")


@pytest.mark.parametrize(
    "properties",
    [
        {"latitude": 91},
        {"latitude": "nan"},
        {"latitude": "-29S"},
        {"longitude": "west"},
        {"max_airmass": 0.5},
        {"airmass": 2},
    ],
)
def test_an_invalid_property_of_a_site_is_named(survey, properties):
    with pytest.raises(ChandleryError, match=f"The site's {min(properties)} is wrong"):
        survey.set_site("La Silla", **properties)
