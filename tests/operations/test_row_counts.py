"""survey.row_count agrees with the views that it counts without reading them."""

from chandlery_pipelines.simulation.design import Design
from chandlery_pipelines.simulation.files import write_programme


def test_row_counts_follow_corrections_and_retractions(cli, rows, write, tmp_path):
    def check_row_counts():
        views = ("supernova", "spectrum", "photometry", "salt_fit", "fpca_fit", "cv_run")
        expected = tuple(rows(f"SELECT count(*) FROM survey.{view}")[0][0] for view in views)
        assert rows(f"SELECT {', '.join(views)} FROM survey.row_count") == [expected]
        return expected

    assert check_row_counts() == (0, 0, 0, 0, 0, 0)
    programme = write_programme(tmp_path, Design(supernovae=3, spectra=2, points=40))
    cli("ingest", programme.model, programme.data)
    assert check_row_counts() == (3, 6, 120, 3, 0, 0)

    heading, first_row, *_ = (programme.photometry / "sim0001.csv").read_text().splitlines()
    cli("ingest", write("repeat.csv", heading, first_row))
    cli("curate", "retract", "sim0002.csv", "--why", "a test")
    cli("curate", "retract", "sim0003-1.txt", "--why", "a test")
    assert check_row_counts() == (3, 5, 80, 2, 0, 0)

    cli("curate", "merge", "sim0001", "sim0003", "--why", "a test")
    assert check_row_counts()[:3] == (2, 5, 80)
