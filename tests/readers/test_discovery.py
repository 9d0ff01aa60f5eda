import bz2
import gzip
import io
import os
import tarfile
import tracemalloc

import pytest

from chandlery_pipelines.options import Flag, Frame, ReadOptions
from chandlery_pipelines.readers import limits
from chandlery_pipelines.readers.discovery.files import (
    count_files,
    discover_files,
    discover_uploads,
)
from chandlery_pipelines.readers.registry import read_file
from chandlery_pipelines.readers.source import SourceFile
from tests.readers.files import SNANA, format_columns, make_snana_pair, make_tar, make_zip

SPECTRUM = format_columns()


@pytest.fixture
def discover_written_files(tmp_path):
    """Return a function that writes files and returns the discovered items by relative path."""

    def write_and_discover(files, paths=("",), **options):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        items = list(discover_files([tmp_path / name for name in paths], ReadOptions(**options)))
        by_path = {item.path.removeprefix(f"{tmp_path}/"): item for item in items}
        assert len(by_path) == len(items)
        return by_path

    return write_and_discover


def get_states(items):
    return {
        path: "read" if isinstance(item, SourceFile) else "refused" if item.refused else "skipped"
        for path, item in items.items()
    }


def discover_upload(name, content):
    return {item.path: item for item in discover_uploads([(name, content)], ReadOptions())}


def test_a_directory_yields_data_files_in_order_and_skips_other_files(
    discover_written_files, tmp_path
):
    names = ["b.txt", "a/z.txt", "README", ".git/config", "a/._z.txt", "plot.png"]
    (tmp_path / "loop").symlink_to(tmp_path)
    os.mkfifo(tmp_path / "pipe")
    items = discover_written_files(
        dict.fromkeys(names, SPECTRUM), paths=("", "b.txt", "absent.txt")
    )
    assert [path for path, state in get_states(items).items() if state == "read"] == [
        "a/z.txt",
        "b.txt",
    ]
    assert {path for path, state in get_states(items).items() if state == "refused"} == {
        "absent.txt",
        "pipe",
    }
    assert count_files([tmp_path]) == 7


def test_files_are_loaded_lazily(tmp_path):
    for name in "ab":
        (tmp_path / name).write_text("old")
    items = discover_files([tmp_path], ReadOptions())
    next(items)
    (tmp_path / "b").write_text("new")
    assert next(items).content == b"new"


def test_undecodable_file_names_stay_distinct(discover_written_files):
    names = [os.fsdecode(b"a\xe9.txt"), os.fsdecode(b"a\xe8.txt")]
    assert [
        path.isprintable() for path in discover_written_files(dict.fromkeys(names, SPECTRUM))
    ] == [True, True]


def test_archives_and_compression_are_opened_whatever_their_names(discover_written_files):
    inner = {"./a/b.txt.gz": gzip.compress(SPECTRUM.encode()), "__MACOSX/b.txt": "x"}
    files = {
        "night.tar.gz": make_tar({"in.zip": make_zip(inner)}),
        "c.bz2": bz2.compress(SPECTRUM.encode()),
    }
    items = discover_written_files(files | {"plain": make_tar({"d.txt": SPECTRUM}, "w")})
    contents = {path: item.content for path, item in items.items() if isinstance(item, SourceFile)}
    paths = ["c", "night.tar.gz/in.zip/a/b.txt", "plain/d.txt"]
    assert contents == dict.fromkeys(paths, SPECTRUM.encode())


@pytest.mark.parametrize("make_archive", [make_tar, make_zip])
def test_archive_paths_never_escape(make_archive):
    items = discover_upload(
        "../a.x", make_archive({"../up.txt": SPECTRUM, "/abs.txt": SPECTRUM, "ok.txt": SPECTRUM})
    )
    assert get_states(items) == {
        "a.x/up.txt": "refused",
        "a.x/abs.txt": "refused",
        "a.x/ok.txt": "read",
    }


def test_a_link_in_an_archive_is_not_followed(tmp_path):
    (tmp_path / "outside.txt").write_text(SPECTRUM)
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
        link = tarfile.TarInfo("link.txt")
        link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path / "outside.txt")
        archive.addfile(link)
    assert get_states(discover_upload("a.tar", buffer.getvalue())) == {"a.tar/link.txt": "refused"}


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (make_tar({"a": SPECTRUM})[:-30], "damaged or cut short"),
        (make_tar({"a": "x", "b": "y"}, "w")[:1024], "damaged or cut short"),
        (make_zip({"a": SPECTRUM})[:-30], "damaged or cut short"),
        (gzip.compress(SPECTRUM.encode())[:-4], "damaged or cut short"),
        (make_zip({"[Content_Types].xml": "x"}), "save it as CSV"),
        (make_zip({}), "empty"),
        (
            make_tar({"3": make_tar({"2": make_tar({"1": make_tar({"a": SPECTRUM})})})}),
            "deeper than the limit of 3",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_archive_is_refused(content, reason):
    (item,) = discover_upload("a", content).values()
    assert item.refused
    assert reason in item.reason


@pytest.mark.parametrize(
    ("limit", "size", "make_archive"),
    [
        ("MAX_FILE_BYTES", 2**20, lambda zeros: gzip.compress(zeros, 1)),
        ("MAX_FILE_BYTES", 2**20, lambda zeros: make_zip({"a": zeros})),
        ("MAX_UNPACKED_BYTES", 2**20, lambda zeros: make_tar({"a": zeros})),
        ("MAX_UNPACKED_BYTES", 2**20, lambda zeros: make_zip({"a": zeros})),
        (
            "MAX_UNPACKED_BYTES",
            2**20,
            lambda zeros: make_zip(dict.fromkeys("ab", make_tar({"a": zeros}))),
        ),
        ("MAX_MEMBERS", 3, lambda _: make_tar(dict.fromkeys("abcd", "x"))),
        ("MAX_MEMBERS", 3, lambda _: make_zip(dict.fromkeys("abcd", "x"))),
    ],
)
def test_an_archive_over_a_limit_is_refused_once_in_bounded_memory(
    monkeypatch, limit, size, make_archive
):
    content = make_archive(bytes(20 * 2**20))
    monkeypatch.setattr(limits, limit, size)
    tracemalloc.start()
    (item,) = discover_upload("a", content).values()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert item.refused
    assert "limit" in item.reason
    assert peak < 6 * 2**20


MANIFEST = (
    "File;SN;Date;Redshift;Frame;Flags;trace\nn1/a.txt;2011fe;2011-09-10;0,03;Rest;host, warped;2\n"
)


@pytest.mark.parametrize("paths", [("",), ("manifest.csv",), ("manifest.csv", "n1/a.txt")])
def test_a_manifest_overrides_the_command_line(discover_written_files, paths):
    files = {"manifest.csv": MANIFEST, "n1/a.txt": SPECTRUM}
    items = discover_written_files(files, paths, object="other", instrument="FAST")
    assert get_states(items) == {"manifest.csv": "skipped", "n1/a.txt": "read"}
    assert items["n1/a.txt"].options == ReadOptions(
        "2011fe", "2011-09-10", 0.03, "FAST", Frame.REST, trace=2, flags=[Flag.HOST, Flag.WARPED]
    )


def test_a_manifests_catalog_columns_are_claims(discover_written_files):
    items = discover_written_files(
        {"list.csv": "file,name,mw_ebv\na.txt,2011fe,0.01\n", "a.txt": SPECTRUM}
    )
    assert read_file(items["list.csv"]).claims[0].mw_ebv == 0.01
    assert items["a.txt"].options.object == "2011fe"


@pytest.mark.parametrize(
    ("rows", "reason"),
    [
        ("a.txt,sideways", "line 2: frame is 'sideways'"),
        ("a.txt,rest\na.txt,observer", "twice"),
        ("a.txt,rest\nb.txt,rest,extra\nc.txt,rest", "cannot be read: line 3"),
    ],
)
def test_a_file_with_an_invalid_manifest_entry_is_refused(discover_written_files, rows, reason):
    items = discover_written_files(
        {"manifest.csv": f"file,frame\n{rows}\n", "a.txt": SPECTRUM, "ok.txt": SPECTRUM}
    )
    assert (get_states(items)["a.txt"], get_states(items)["ok.txt"]) == ("refused", "read")
    assert reason in items["a.txt"].reason


@pytest.mark.parametrize(("heading", "cause"), [("date", "spreadsheet"), ("JD", "shortened")])
def test_a_serial_date_or_truncated_jd_is_not_read_as_an_mjd(
    discover_written_files, heading, cause
):
    items = discover_written_files(
        {"manifest.csv": f"file,{heading}\na.txt,40796.2\n", "a.txt": SPECTRUM}
    )
    assert cause in items["a.txt"].reason
    assert items["a.txt"].required_option == ("time_offset" if heading == "JD" else None)


def test_a_manifest_cannot_list_files_outside_its_directory(discover_written_files, tmp_path):
    manifest = f"file,name\n../outside.txt,a\n{tmp_path}/outside.txt,b\ngone.txt,c\nlink.txt,d\n"
    (tmp_path / "in").mkdir()
    (tmp_path / "in/link.txt").symlink_to(tmp_path / "outside.txt")
    items = discover_written_files(
        {"in/manifest.csv": manifest, "outside.txt": SPECTRUM}, ["in/manifest.csv"]
    )
    assert sorted(get_states(items).values()) == ["refused"] * 4 + ["skipped"]


def test_an_uploaded_manifest_never_reads_the_disk(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.txt").write_text(SPECTRUM)
    assert (
        get_states(discover_upload("manifest.csv", b"file,name\na.txt,b\n"))["a.txt"] == "refused"
    )


def test_the_cfa_index_dates_spectra_in_subdirectories_unless_mjd_is_set(discover_written_files):
    files = {
        "cfasnIa_mjdspec.dat": "#Filename MJD\na.flm 49276.49\nb.flm 49280.5\n",
        "sn/a.flm": SPECTRUM,
    }
    items = discover_written_files(files)
    assert get_states(items) == {"cfasnIa_mjdspec.dat": "skipped", "sn/a.flm": "read"}
    assert read_file(items["sn/a.flm"]).spectra[0].mjd == 49276.49
    assert discover_written_files({}, mjd="50000")["sn/a.flm"].options.mjd == "50000"


def test_wisereps_metadata_describes_its_spectra_and_makes_claims():
    metadata = (
        '"IAU name","Obj. Type","Redshift","Spec. ID","JD","Ascii file","Fits file",'
        '"Extinction-Corrected","WL Medium","WL Units","Remarks"\n'
        '"2016coi","SN Ic-BL","0.0036","1","2457575.5","a.txt","a.fits",'
        '"MW","Vacuum","nm","a; b,\nc"'
    )
    items = discover_upload(
        "w.zip", make_zip({"w.csv": metadata, "a.txt": SPECTRUM, "a.fits": "twin"})
    )
    assert get_states(items) == {
        "w.zip/a.fits": "skipped",
        "w.zip/a.txt": "read",
        "w.zip/w.csv": "read",
    }
    expected = ReadOptions(
        "2016coi", "2457575.5", medium="vacuum", wave_unit="nm", flags=[Flag.DEREDDENED]
    )
    assert items["w.zip/a.txt"].options == expected
    assert read_file(items["w.zip/w.csv"]).claims[0].sn_type == "Ic-BL"


def test_snanas_lists_select_light_curves_and_ignore_points(discover_written_files):
    lists = {
        "S.LIST": "a.dat\n##b.dat\ngone.dat\n",
        "S.IGNORE": "IGNORE: 2001C 51933.25 A # cloud\n",
    }
    items = discover_written_files(
        lists | {"a.dat": SNANA, "b.dat": SNANA, "spectrum.txt": SPECTRUM}
    )
    assert get_states(items) == dict.fromkeys(["S.LIST", "S.IGNORE", "b.dat"], "skipped") | {
        "a.dat": "read",
        "spectrum.txt": "read",
        "gone.dat": "refused",
    }
    assert read_file(items["a.dat"]).photometry[0].band.tolist() == ["a", "b"]


@pytest.mark.parametrize("paths", ["", "SET_HEAD.FITS.gz", "SET_PHOT.FITS.gz"])
def test_either_file_of_an_snana_pair_finds_the_other(discover_written_files, paths):
    files = {f"{name}.gz": gzip.compress(content) for name, content in make_snana_pair().items()}
    (source,) = discover_written_files(files, [paths]).values()
    assert len(read_file(source).photometry) == 2


def test_a_salt_model_is_the_same_source_as_a_directory_and_as_an_archive(discover_written_files):
    files = {"salt2_template_0.dat": "0", "salt2_template_1.dat": "1"}
    in_directory = {f"salt2-x/{name}": content for name, content in files.items()}
    sources = discover_written_files(
        in_directory | {"a.tar.gz": make_tar(in_directory), "salt2-x.zip": make_zip(files)}
    ).values()
    assert (len(sources), len({source.content for source in sources})) == (3, 1)
    model = read_file(next(iter(sources))).model
    assert (model.name, model.files["salt2_template_1.dat"]) == ("salt2-x", b"1")
