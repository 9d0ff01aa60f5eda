import pytest

from tests.fixtures.survey import build_spectrum_text

CURRENT_FILES = "SELECT file_name FROM survey.spectrum ORDER BY 1"


@pytest.mark.parametrize("direction", [1, -1])
def test_the_later_reduction_is_current_in_either_order(cli, write, rows, direction):
    paths = [
        write(name, build_spectrum_text(mjd=mjd, slope=index / 10, wave=(start, 7400)))
        for index, (name, mjd, start) in enumerate(
            [
                ("a.flm", 55814, 3600),
                ("a-corrected.flm", 55814, 3600),
                ("b_v9.txt", 55815.217, 3600),
                ("b_v10.txt", 55815.217, 4800),
            ]
        )
    ]
    report = "".join(cli("ingest", path).err for path in paths[::direction])
    assert rows(CURRENT_FILES) == [("a-corrected.flm",), ("b_v10.txt",)]
    assert "a-corrected.flm is a new reduction of a.flm" in report


def test_one_of_three_reductions_stays_when_names_and_arrival_disagree(cli, write, rows):
    for index, name in enumerate(["a-corrected.txt", "b.txt", "a.txt"]):
        cli("ingest", write(name, build_spectrum_text(mjd=55814.217, slope=index / 10)))
    assert rows(CURRENT_FILES) == [("a-corrected.txt",)]


def test_exposures_that_share_a_whole_julian_date_are_both_current(cli, write, rows):
    paths = [write(f"{n}.txt", build_spectrum_text(mjd=2455815, slope=n / 10)) for n in (1, 2)]
    assert "1.txt and 2.txt have one date" in cli("ingest", *paths).err
    assert rows(CURRENT_FILES) == [("1.txt",), ("2.txt",)]
