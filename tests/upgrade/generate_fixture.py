"""Write `released.dump` and `released.json`: a small survey as commit 8209137 stores it.

    python tests/upgrade/generate_fixture.py /path/to/8209137/.venv/bin/chandlery

Only the command line and the documented Python of that installation are used, on invented data
in a temporary home. The tokens and passwords in `released.json` belong to no other survey.
"""

import argparse
import json
import os
import shlex
import shutil
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

INITIAL_COUNT = 35
"""Supernovae ingested before the runs. An FPCA basis needs 30."""
TOTAL_COUNT = 42
PIXEL_SLICE = slice(0, 1080, 3)
"""Of the simulated pixels: 3500 to 7800 Å, every 12 Å."""
IDLE_TIMEOUT_SECONDS = 900

SIMULATION_SCRIPT = f"""
from pathlib import Path

from chandlery_pipelines.simulation.design import Design
from chandlery_pipelines.simulation.files import write_programme

write_programme(Path("simulation"), Design(supernovae={TOTAL_COUNT}, spectra=1, points=60, seed=1))
"""

CURATION_COMMANDS = [
    "set sim0010 --sn-type Ia-91T --host-log-mass 10.4",
    "set sim0011 --z-helio 0.2",
    "undo 2",
    "alias sim0012 2022zz",
    "merge sim0013 duplicate13",
    "separate sim0014 neighbor14",
    "retract retracted.txt",
    "reject sim0015-1.txt",
    "flag sim0016-1.txt telluric warped",
    "ends sim0017-1.txt si6355 5930 6320",
    "reject-measurement sim0018-1.txt pew_si5972",
]

# Run 1 is from `rank`, run 2 from `compare`, and run 3 from the schedule.
RECORDED_COMMANDS = [
    "runs list",
    "runs show 1",
    "runs show 2",
    "runs show 3",
    "runs residuals 1",
    "runs diff 1 3",
    "distances 1",
    "distances 1 --model c+Rc",
    "distances 1 --frozen",
    "distances 2",
    "forward 1",
    "forward 1 --each",
    "forward 2",
    "sample --all",
    "sample --sample nearby",
    "samples list",
    "schedules list",
    "fpca bases",
    "fpca fits sim0001",
    "fpca models --run 1",
    "indicators sim0017",
    "indicators sim0018 --all",
    "classes",
    "curate log",
    "problems",
    "config show",
    'sql "SELECT * FROM file ORDER BY file_id"',
    'sql "SELECT * FROM supernova ORDER BY name"',
    'sql "SELECT * FROM alias ORDER BY 1, 2"',
    'sql "SELECT * FROM spectrum ORDER BY spectrum_id"',
    'sql "SELECT * FROM salt_fit ORDER BY name"',
    "sql \"SELECT * FROM photometry WHERE name = 'sim0005' ORDER BY mjd, band\"",
]


@dataclass(frozen=True)
class ReleasedCli:
    """The released `chandlery` command, bound to a temporary home."""

    executable: Path
    directory: Path

    def run_command(self, command, expected_status=0):
        environment = {k: v for k, v in os.environ.items() if not k.startswith("CHANDLERY_")}
        environment |= {
            "CHANDLERY_HOME": str(self.directory / "home"),
            "CHANDLERY_DOWNLOADS": "false",
            "CHANDLERY_WORKERS": "1",
        }
        process = subprocess.run(
            [self.executable, *shlex.split(command)],
            cwd=self.directory,
            env=environment,
            capture_output=True,
            text=True,
        )
        if process.returncode != expected_status:
            raise RuntimeError(
                f"`chandlery {command}` exited with {process.returncode}, expected "
                f"{expected_status}:\n{process.stdout}{process.stderr}"
            )
        return process.stdout

    def fetch_rows(self, command):
        return json.loads(self.run_command(f"{command} --format json"))

    def wait_until_idle(self):
        deadline = time.monotonic() + IDLE_TIMEOUT_SECONDS
        while tasks := self.fetch_rows("sql 'SELECT * FROM work'"):
            if time.monotonic() > deadline:
                raise TimeoutError(f"Tasks remain after {IDLE_TIMEOUT_SECONDS} s: {tasks}")
            time.sleep(2)


def write_lines(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(lines) + "\n")


def read_spectrum(path):
    """Return the header as a dict, and the data lines."""
    lines = path.read_text().splitlines()
    header = dict(line[2:].split(": ") for line in lines if line.startswith("#"))
    return header, [line for line in lines if not line.startswith("#")]


def format_header(header):
    return [f"# {key}: {value}" for key, value in header.items()]


def simulate_files(cli):
    """Write the simulated files into `initial/` and `later/`, with downsampled spectra."""
    interpreter = cli.executable.with_name("python")
    subprocess.run([interpreter, "-c", SIMULATION_SCRIPT], cwd=cli.directory, check=True)
    source = cli.directory / "simulation/data"
    columns, *catalog = (source / "catalog.csv").read_text().splitlines()
    for batch, rows in {
        "initial": catalog[:INITIAL_COUNT],
        "later": catalog[INITIAL_COUNT:],
    }.items():
        destination = cli.directory / batch
        write_lines(destination / f"{batch}_catalog.csv", [columns, *rows])
        for name in (row.partition(",")[0] for row in rows):
            shutil.copy(source / f"photometry/{name}.csv", destination)
            header, pixels = read_spectrum(source / f"spectra/{name}-1.txt")
            write_lines(
                destination / f"{name}-1.txt", [*format_header(header), *pixels[PIXEL_SLICE]]
            )


def ingest_with_options(cli):
    """Ingest the spectra of sim0001 to sim0003 without headers, so that options describe them."""
    headers = {}
    for name, file_name in {
        "sim0001": "with_options.txt",
        "sim0002": "corrected.txt",
        "sim0003": "night/in_manifest.txt",
    }.items():
        path = cli.directory / f"initial/{name}-1.txt"
        headers[name], pixels = read_spectrum(path)
        write_lines(cli.directory / file_name, pixels)
        path.unlink()
    mjd = {name: float(header["MJD"]) for name, header in headers.items()}
    z_helio = (cli.directory / "initial/initial_catalog.csv").read_text().split()[1].split(",")[3]
    write_lines(
        cli.directory / "night/manifest.csv",
        ["file,object,mjd,flags", f"in_manifest.txt,sim0003,{mjd['sim0003']},telluric"],
    )
    cli.run_command(
        f"ingest with_options.txt --object sim0001 --mjd {mjd['sim0001']} --z {z_helio}"
    )
    cli.run_command(f"ingest corrected.txt --object sim0002 --mjd {mjd['sim0002'] + 30}")
    cli.run_command(f"ingest corrected.txt --mjd {mjd['sim0002']}")
    cli.run_command("ingest night")


def ingest_special_cases(cli):
    """Ingest the superseding, refused and retracted files, and the names to merge or separate."""
    header, pixels = read_spectrum(cli.directory / "initial/sim0004-1.txt")
    write_lines(cli.directory / "superseding_spectrum.txt", [*format_header(header), *pixels[5:]])

    columns, *points = (cli.directory / "initial/sim0005.csv").read_text().splitlines()
    flux_index = columns.split(",").index("flux")
    revised = [point.split(",") for point in points[:12]]
    for fields in revised:
        fields[flux_index] = f"{1.02 * float(fields[flux_index]):.1f}"
    write_lines(cli.directory / "superseding_photometry.csv", [columns, *map(",".join, revised)])

    header, pixels = read_spectrum(cli.directory / "initial/sim0006-1.txt")
    header["MJD"] = float(header["MJD"]) + 10
    write_lines(cli.directory / "retracted.txt", [*format_header(header), *pixels])
    write_lines(cli.directory / "refused.txt", ["# OBJECT: sim0006", *pixels])  # has no date

    write_lines(cli.directory / "duplicates.csv", ["name,sn_type", "duplicate13,Ia"])
    write_lines(cli.directory / "aliases.csv", ["name,alias", "sim0014,neighbor14"])

    cli.run_command(
        "ingest superseding_spectrum.txt superseding_photometry.csv retracted.txt "
        "duplicates.csv aliases.csv"
    )
    cli.run_command("ingest refused.txt", expected_status=1)


def add_user(cli, name, role):
    (user,) = cli.fetch_rows(f"users add {name} --role {role}")
    url = urlsplit(user.pop("connection_string"))
    return user | {"login": unquote(url.username), "password": unquote(url.password)}


def build_survey(cli):
    """Fill the survey, and return its users' credentials."""
    simulate_files(cli)
    cli.run_command("models add simulation/toy-hsiao")
    ingest_with_options(cli)
    cli.run_command("ingest initial")
    ingest_special_cases(cli)
    for command in CURATION_COMMANDS:
        cli.run_command(f"curate {command} --who curator1 --why 'upgrade fixture'")
    users = [add_user(cli, "reader1", "reader"), add_user(cli, "curator1", "curator")]

    cli.run_command("fpca train")
    cli.run_command("fpca models --color-cut 0.4")
    cli.run_command("rank --family c+Rc --family x1+c+S --folds 5 --repeats 2")
    cli.run_command("compare R_6420_4430 c+v_abs_si6355 c+dm15 c+Q --folds 5 --repeats 2")

    # No cron schedule: it would become due in a test that runs after its next time.
    cli.run_command("samples save nearby --z-max 0.075 --max-delta-bv inf --exclude sim0020")
    cli.run_command("schedules set nearby --after 3 --family c+S --folds 4 --repeats 2 --seed 7")
    cli.run_command("schedules set nearby --after 100 --job fpca-models")
    cli.wait_until_idle()
    cli.run_command("ingest later")
    cli.wait_until_idle()
    return users


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("executable", type=Path, help="the chandlery command of commit 8209137")
    executable = parser.parse_args().executable.absolute()
    output_directory = Path(__file__).parent

    # Not TMPDIR, which the servers that root starts may be unable to enter.
    with tempfile.TemporaryDirectory(prefix="chandlery-fixture-", dir="/tmp") as directory:
        cli = ReleasedCli(executable, Path(directory))
        cli.directory.chmod(0o711)
        try:
            users = build_survey(cli)
            outputs = {command: cli.fetch_rows(command) for command in RECORDED_COMMANDS}
            cli.run_command("backup released.dump")
        finally:
            cli.run_command("down")
        shutil.copyfile(cli.directory / "released.dump", output_directory / "released.dump")

    expected = json.dumps({"users": users, "outputs": outputs}, indent=1)
    (output_directory / "released.json").write_text(expected + "\n")


if __name__ == "__main__":
    main()
