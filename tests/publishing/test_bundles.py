import hashlib
import io
import json
import re
import zipfile

import numpy as np
import pytest

from chandlery.publishing.bundles import archive
from chandlery.publishing.bundles.verification import verify_bundle
from chandlery_pipelines.errors import ChandleryError
from tests.fixtures.latex import check_layout, needs_latex, run_latex
from tests.publishing.runs import RANK_OPTIONS

INPUTS = "inputs/run-2.npz"


@pytest.fixture(scope="module")
def exported_path(ranked_survey, tmp_path_factory):
    ranked_survey.add_reference(["10.5281/zenodo.1_2", "2031A&A...999L...1X"], file="sim*.csv")
    return ranked_survey.export_run(2, output=tmp_path_factory.mktemp("bundle") / "run.zip")


@pytest.fixture
def files(exported_path):
    return read_zip(exported_path)


@pytest.fixture
def list_failures(tmp_path):
    """Zips the files with new checksums, and returns the names of those that fail to verify."""

    def verify_files(files):
        manifest = json.loads(files.pop("manifest.json"))
        manifest["sha256"] = {name: hashlib.sha256(files[name]).hexdigest() for name in files}
        table = verify_bundle(write_zip(tmp_path, files | {"manifest.json": json.dumps(manifest)}))
        return [record["file"] for record in table.to_records() if not record["same"]]

    return verify_files


def read_zip(path):
    with zipfile.ZipFile(path) as bundle:
        return {name: bundle.read(name) for name in bundle.namelist()}


def write_zip(directory, files):
    with zipfile.ZipFile(directory / "edited.zip", "w", zipfile.ZIP_DEFLATED) as bundle:
        for name, content in files.items():
            bundle.writestr(name, content)
    return directory / "edited.zip"


def replace_once(content, pattern, replace_match):
    edited, count = re.subn(pattern, replace_match, content.decode(), count=1)
    assert count == 1
    return edited.encode()


def replace_array(content, name, edit_array):
    arrays = dict(np.load(io.BytesIO(content)))
    np.savez(stream := io.BytesIO(), **arrays | {name: edit_array(arrays[name])})
    return stream.getvalue()


def test_a_bundle_verifies_without_a_survey(exported_path, run_cli, monkeypatch):
    monkeypatch.delattr("chandlery.backend.Backend.engine")
    result = run_cli("runs", "verify", exported_path)
    assert result.code == 0, result.out + result.err


def test_a_bundle_holds_no_paths_or_credentials(files, settings, programme):
    text = b"".join(content for name, content in files.items() if not name.endswith(".npz"))
    for secret in (settings.home, programme.spectra.parent, "postgresql://", "password"):
        assert str(secret).encode() not in text


@needs_latex
def test_the_paper_compiles_with_every_citation(files, tmp_path):
    with zipfile.ZipFile(write_zip(tmp_path, files)) as bundle:
        bundle.extractall(tmp_path)
    for program in ("pdflatex", "bibtex", "pdflatex", "pdflatex"):
        log = run_latex(tmp_path, "paper", program)
    assert "undefined" not in log
    assert "-hubble.pdf" in log.replace("\n", "")
    check_layout(log)


@pytest.mark.parametrize(
    ("name", "pattern"),
    [
        ("tables/candidates.csv", r"(?<=\n2,c\+Rc,40,)[^,]+,\d+,-?\d\.\d\d(\d)"),
        ("tables/candidates.csv", r"\n2,c\+Rc,4(0),"),
        ("tables/residuals.csv", r",3\d\.\d\d(\d)"),
        ("tables/supernovae.csv", r",1\d\.\d\d(\d)"),
        ("tables/leaderboard.tex", r"(\d) \\pm"),
        ("methods.txt", r"which leaves \d(\d)"),
        ("methods.tex", r"0\.2(7)"),
        ("run.json", r'"sigma": -?\d\.\d(\d)'),
        ("run.json", r'"screening": "\d+ of \d(\d)'),
    ],
)
def test_one_changed_digit_fails_despite_new_checksums(files, list_failures, name, pattern):
    def increment_digit(match):
        start = match.start(1) - match.start()
        return f"{match[0][:start]}{(int(match[1]) + 1) % 10}{match[0][start + 1 :]}"

    files[name] = replace_once(files[name], pattern, increment_digit)
    assert name in list_failures(files)


@pytest.mark.parametrize("key", ["gain", "attempts"])
def test_an_erased_result_fails(files, list_failures, key):
    pattern = rf'"{key}": \w+'
    files["run.json"] = replace_once(files["run.json"], pattern, lambda _: f'"{key}": null')
    assert "run.json" in list_failures(files)


def test_a_changed_input_fails_even_if_no_score_depends_on_it(files, list_failures):
    files[INPUTS] = replace_array(files[INPUTS], "v_pec", lambda values: np.full_like(values, 7))
    assert list_failures(files) == [INPUTS]


def test_a_missing_or_an_added_table_fails(files, list_failures):
    files["tables/extra.csv"] = files.pop("tables/leaderboard.csv")
    assert list_failures(files) == ["tables/extra.csv", "tables/leaderboard.csv"]


def test_differences_in_the_last_bits_pass(files, list_failures):
    for name in ("tables/candidates.csv", "tables/residuals.csv", "run.json"):
        text = re.sub(
            r"(?<=[ ,])-?\d+\.\d{7,}(?=[,\n])",
            lambda match: repr(float(match[0]) * (1 + 1e-9)),
            files[name].decode(),
        )
        assert text.encode() != files[name]
        files[name] = text.encode()
    assert list_failures(files) == []


def test_a_changed_figure_fails_its_checksum(files, tmp_path):
    files["figures/01-selection.pdf"] += b" "
    table = verify_bundle(write_zip(tmp_path, files))
    assert set(table["fault"]) == {None, "Its checksum differs from the manifest's."}


def test_a_bundle_that_a_desktop_zipped_again_verifies(files, tmp_path):
    files["methods.txt"] = files["methods.txt"].replace(b"\n", b"\r\n")
    renamed = {f"run 2/{name}".replace("/", "\\"): content for name, content in files.items()}
    extras = {"run 2/": b"", "run 2/.DS_Store": b"x", "__MACOSX/run 2/._manifest.json": b"x"}
    assert all(verify_bundle(write_zip(tmp_path, renamed | extras))["same"])


def test_a_stored_condition_is_text_and_user_columns_stay_private(ranked_survey, tmp_path):
    columns = tmp_path / "columns.csv"
    rows = [f"sim{number:04},{number * 7 % 11}" for number in range(1, 31)]
    columns.write_text("\n".join(["name,local_color", *rows]))
    ranked_survey.compare(
        "c+local_color", columns=columns, where="name <> 'sim0003'", **RANK_OPTIONS
    )
    path = ranked_survey.export_run(output=tmp_path / "run.zip")
    cuts = json.loads(read_zip(path)["run.json"])["cuts"]
    assert (cuts["where"], cuts["column_values"]) == ("name <> 'sim0003'", {"local_color": {}})
    assert all(ranked_survey.verify_run(path)["same"])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("manifest.json", '{"format": "chandlery run", "format_version": 2}', "Upgrade Chandlery"),
        ("manifest.json", "[", "manifest is damaged"),
        ("copy/manifest.json", "{}", "not one run's bundle"),
        ("run.json", '{"n": "many"}', "run.json is damaged"),
        ("tables/residuals.csv", "name,mu\nsim0001", "residuals.csv is damaged"),
        (INPUTS, "text", "not an archive of plain arrays"),
    ],
)
def test_an_unreadable_file_is_named(files, tmp_path, name, content, message):
    with pytest.raises(ChandleryError, match=message):
        verify_bundle(write_zip(tmp_path, files | {name: content}))


def test_an_array_that_needs_pickle_is_refused(files, tmp_path):
    files[INPUTS] = replace_array(files[INPUTS], "names", lambda names: names.astype(object))
    with pytest.raises(ChandleryError, match="not an archive of plain arrays"):
        verify_bundle(write_zip(tmp_path, files))


def test_a_truncated_or_oversized_zip_is_refused(exported_path, tmp_path, monkeypatch):
    (tmp_path / "part.zip").write_bytes(exported_path.read_bytes()[:-100])
    with pytest.raises(ChandleryError, match="is damaged, or is no zip file"):
        verify_bundle(tmp_path / "part.zip")
    monkeypatch.setattr(archive, "MAX_BYTES", 10**6)
    with pytest.raises(ChandleryError, match="too large"):
        verify_bundle(write_zip(tmp_path, {"zeros.txt": bytes(2 * 10**6)}))
