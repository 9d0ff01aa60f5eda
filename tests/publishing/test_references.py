import io

import numpy as np
import pytest
from astropy.io import fits

from chandlery.publishing.bibtex import format_citation, format_entry
from chandlery.publishing.papers import find_paper
from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.options import ReadOptions
from chandlery_pipelines.readers.registry import read_file
from chandlery_pipelines.readers.source import SourceFile
from chandlery_pipelines.references import find_references
from tests.fixtures.survey import build_spectrum_text

BIBCODE, OTHER_BIBCODE, DOI = "2012AJ....143..126B", "2011A&A...526A..81B", "10.5281/zenodo.1_2"
REFERENCES_QUERY = """
    SELECT file_name, reference FROM survey.file_reference JOIN survey.file USING (file_id)
    ORDER BY 1, 2
"""


def read_references(name, content):
    return read_file(SourceFile(name, content, ReadOptions())).references


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f" {BIBCODE} ", [BIBCODE]),
        ("https://ui.adsabs.harvard.edu/abs/2011A%26A...526A..81B/abstract", [OTHER_BIBCODE]),
        (rf"2011A\&A...526A..81B; doi:{DOI}.", [OTHER_BIBCODE, DOI]),
        ("(https://doi.org/10.1016/0370-2693(82)91219-9)", ["10.1016/0370-2693(82)91219-9"]),
        ("Blondin et al. 2012, AJ 143, 126", []),
        ("2012AJ...143..126B", []),
    ],
)
def test_references_are_found_as_users_paste_them(text, expected):
    assert list(find_references(text)) == expected


def test_text_headers_state_references():
    spectrum = f"# REFERENCE: Blondin et al. (2012), {BIBCODE}\n{build_spectrum_text()}"
    assert read_references("a.txt", spectrum.encode()) == (BIBCODE,)
    curve = f"SURVEY: X\nSNID: 2011fe\nDOI: {DOI}\nVARLIST: MJD FLT FLUXCAL FLUXCALERR\n"
    assert read_references("a.dat", f"{curve}OBS: 55800 B 100 1\n".encode()) == (DOI,)


def test_the_comment_that_cites_the_fits_standard_is_no_reference():
    image = fits.PrimaryHDU(np.linspace(1e-15, 2e-15, 400))
    image.header.update(CRVAL1=3600.0, CDELT1=10.0, CRPIX1=1, REFERENC=BIBCODE)
    image.header["COMMENT"] = "volume 376, page 359; bibcode: 2001A&A...376..359H"
    image.writeto(stream := io.BytesIO())
    assert read_references("a.fits", stream.getvalue()) == (BIBCODE,)


def test_an_unknown_paper_gets_no_author_or_title():
    paper = find_paper("2031ApJ...999....1X")
    assert format_citation(paper) == "2031ApJ...999....1X"
    assert "author" not in format_entry(paper)
    assert "title" not in format_entry(paper)


def test_the_doi_of_a_known_paper_gives_its_entry():
    entry = format_entry(find_paper("10.1051/0004-6361/201015792"))
    assert entry.startswith("@article{2011A&A...526A..81B,")
    assert "journal = {A\\&A},\n  volume = {526},\n  pages = {A81}," in entry


def test_an_option_replaces_the_header_and_reads_nothing_again(survey, write, rows, derivations):
    path = write("a.txt", f"# BIBCODE: {BIBCODE}", build_spectrum_text())
    survey.ingest(path)
    assert rows(REFERENCES_QUERY) == [("a.txt", BIBCODE)]
    spectra = rows("SELECT * FROM survey.spectrum")
    derivations()

    survey.add_reference(DOI, file="*.txt")
    survey.ingest(path, reference=OTHER_BIBCODE)
    survey.ingest(path)
    assert rows(REFERENCES_QUERY) == [("a.txt", DOI), ("a.txt", OTHER_BIBCODE)]
    assert rows("SELECT * FROM survey.spectrum") == spectra
    assert not derivations()

    survey.remove_reference(DOI)
    assert survey.references()["reference"].tolist() == [OTHER_BIBCODE]
    with pytest.raises(ChandleryError, match="neither a bibcode"):
        survey.ingest(path, reference="Blondin 2012")
    with pytest.raises(ChandleryError, match="No stored file"):
        survey.add_reference(DOI, instrument="FAST")


def test_free_text_in_a_manifest_is_reported_and_its_file_is_stored(cli, write, rows):
    write("night/a.txt", build_spectrum_text())
    write("night/b.txt", build_spectrum_text(mjd=55820))
    manifest = write("night/manifest.csv", "file,reference", f"a.txt,{BIBCODE}", "b.txt,in prep.")
    result = cli("ingest", manifest.parent)
    assert (result.code, rows("SELECT count(*) FROM survey.spectrum")) == (0, [(2,)])
    assert "'in prep.'" in result.err
    assert rows(REFERENCES_QUERY) == [("a.txt", BIBCODE)]


def test_a_model_takes_references_when_it_is_added_and_later(cli, programme, rows):
    assert cli("models", "add", programme.model, "--reference", BIBCODE).code == 0
    ((model,),) = rows("SELECT model FROM survey.salt_model")
    assert cli("references", "add", DOI, "--model", model).code == 0
    assert rows("SELECT reference FROM survey.model_reference ORDER BY 1") == [(DOI,), (BIBCODE,)]
    assert cli("references", "remove", BIBCODE, "--model", model).code == 0
    assert rows("SELECT reference FROM survey.model_reference") == [(DOI,)]
