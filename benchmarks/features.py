"""Each feature as an operation through each interface that offers it."""

from contextlib import contextmanager
from functools import partial

import httpx2
import psycopg

from benchmarks.surveys import NewFileWriter
from benchmarks.tap import fetch_votable
from chandlery import Survey
from chandlery.access import users
from chandlery.access.roles import Role
from chandlery.servers import lifecycle

INTERFACES = ("Command", "Python", "SQL", "Web", "TAP")
NAME = "sim0007"


class Clients:
    """A client of each interface. Each ``bind_*`` method returns an operation to time."""

    def __init__(self, bench, survey, sql, web):
        self.bench, self.survey, self.sql, self.web = bench, survey, sql, web

    def bind_command(self, command_line):
        return partial(self.bench.run_cli, *command_line.split())

    def bind_sql(self, query):
        return lambda: self.sql.execute(query).fetchall()

    def bind_page(self, path):
        return lambda: self.web.get(path).raise_for_status()

    def bind_tap(self, query):
        return partial(fetch_votable, self.web, query)

    def bind_feature(self, command=None, python=None, query=None, page=None, adql=None):
        """Return the operations by interface. ``adql`` is True where ``query`` is also ADQL."""
        operations = (
            command and self.bind_command(command),
            python,
            query and self.bind_sql(query),
            page and self.bind_page(page),
            adql and self.bind_tap(query if adql is True else adql),
        )
        return dict(zip(INTERFACES, operations, strict=True))


@contextmanager
def open_clients(bench):
    login = users.add_user(bench.backend, "timer", Role.UPLOADER)
    with (
        Survey(home=bench.settings.home) as survey,
        psycopg.connect(login.connection_string, autocommit=True) as sql,
        httpx2.Client(
            base_url=lifecycle.start_all_services(bench.settings),
            headers={"Authorization": f"Bearer {login.token}"},
            timeout=300,
            trust_env=False,
        ) as web,
    ):
        yield Clients(bench, survey, sql, web)


def build_features(clients, directory):
    """Return each feature's operations. The survey must have a stored ranking."""
    return (
        _build_listing_features(clients)
        | _build_analysis_features(clients)
        | _build_arrival_features(clients, directory)
    )


def _build_listing_features(clients):
    survey, bind = clients.survey, clients.bind_feature
    return {
        "Status": bind("status", None, "SELECT * FROM survey.row_count", "/", True),
        "Problems": bind(
            "problems", survey.problems, "SELECT * FROM survey.problem", "/problems", True
        ),
        "Supernovae": bind(
            None, survey.supernovae, "SELECT * FROM survey.supernova", "/supernovae", True
        ),
        "A light curve": bind(
            None,
            partial(survey.light_curve, NAME),
            f"SELECT * FROM survey.photometry WHERE name = '{NAME}'",
            f"/supernova?name={NAME}",
            True,
        ),
        "A supernova's spectra": bind(
            None,
            partial(survey.spectra, NAME),
            f"SELECT wave, flux FROM survey.spectrum_data WHERE name = '{NAME}'",
            None,
            True,
        ),
        "A flux ratio": bind(
            "ratio 6420 4430 --format=csv",
            partial(survey.flux_ratio, 6420, 4430),
            "SELECT * FROM survey.flux_ratio(6420, 4430)",
        ),
        "An indicator": bind(
            "indicators --indicator pew_si6355 --format=csv",
            partial(survey.indicators, indicator="pew_si6355"),
            "SELECT * FROM survey.indicator WHERE indicator = 'pew_si6355'",
            None,
            True,
        ),
        "Spectral classes": bind(
            "classes --format=csv",
            survey.spectral_classes,
            "SELECT * FROM survey.spectral_class",
            None,
            True,
        ),
        "FPCA fits": bind(
            "fpca fits --format=csv",
            survey.fpca_fits,
            "SELECT name, band, t_peak, m_peak, dm15, score1, score2 FROM survey.fpca_fit",
            "/fpca",
            True,
        ),
        "Targets": bind("targets", survey.targets, "SELECT * FROM survey.target", "/targets", True),
    }


def _build_analysis_features(clients):
    survey, bind = clients.survey, clients.bind_feature
    ((run_id,),) = clients.bind_sql("SELECT max(run_id) FROM survey.ranking WHERE family = 'R'")()
    leaderboard = (
        f"SELECT family, model, wrms FROM survey.ranking WHERE run_id = {run_id} AND rank <= 5"
    )
    return {
        "Sample": bind(
            "sample --format=csv", survey.sample, "SELECT * FROM survey.sample()", "/sample"
        ),
        "Runs": bind("runs list", survey.runs, "SELECT * FROM survey.cv_run", "/runs", True),
        "A leaderboard": bind(
            f"runs show {run_id}",
            partial(survey.run, run_id),
            f"{leaderboard} AND on_top",
            f"/runs/{run_id}",
            leaderboard,
        ),
        "Distances": bind("distances --format=csv", survey.distances),
        "`compare`": bind(
            "compare c+Rc_6420_5290 c+pew_si4130 --no-store",
            partial(survey.compare, "c+Rc_6420_5290", "c+pew_si4130", store=False),
        ),
    }


def _build_arrival_features(clients, directory):
    ((t0,),) = clients.bind_sql(f"SELECT t0 FROM survey.salt_fit WHERE name = '{NAME}'")()
    writer = NewFileWriter(directory, NAME, t0)

    def bind_arrival(write_file):
        return {
            "Command": lambda: clients.bench.run_cli("ingest", write_file()),
            "Python": lambda: clients.survey.ingest(write_file()),
            "Web": lambda: clients.web.post(
                "/api/uploads", files={"file": write_file().read_bytes()}
            ).raise_for_status(),
        }

    return {
        "One new spectrum": bind_arrival(writer.write_spectrum),
        "One new point": bind_arrival(writer.write_point),
    }
