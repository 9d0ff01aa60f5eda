import pytest
from fastapi.testclient import TestClient

from chandlery import Survey
from chandlery.access import users
from chandlery.access.roles import Role
from chandlery.web.app import create_app


def create_client(backend, role=Role.CURATOR, name=None):
    token = users.add_user(backend, name or role.value, role).token
    return TestClient(create_app(backend), headers={"Authorization": f"Bearer {token}"})


@pytest.fixture
def sign_in(backend):
    """A factory of clients, each with a new user's token, on an empty survey."""
    return lambda *args, **kwargs: create_client(backend, *args, **kwargs)


@pytest.fixture(scope="module")
def survey(programme, reset_survey):
    """The simulated programme, with a basis, a run and three supernovae ingested after the run."""
    reset_survey()
    late_paths = [programme.photometry / f"{truth.name}.csv" for truth in programme.truths[-3:]]
    early_paths = [path for path in programme.data.rglob("*.*") if path not in late_paths]
    with Survey() as survey:
        survey.ingest(programme.model, *early_paths)
        survey.rank(["R", "x1+c+Rc", "x1+c+spectrum"], repeats=1, folds=5)
        survey.ingest(*late_paths)
        survey.forward()
        survey.fpca_train()
        survey.fpca_models()
        yield survey
