import pytest

from sleepbounds.app import create_token
from sleepbounds.auth import Scope
from sleepbounds.web import create_app


@pytest.fixture
def setup():
    return "embedded"


@pytest.fixture
def client(service):
    return create_app(service).test_client()


@pytest.fixture
def sign_in(service, client):
    def sign_in(scopes=Scope, **options):
        token = create_token(service, "physician", scopes)
        return client.post("/app/sign-in", data={"token": f" {token}\n"} | options.pop("data", {}), **options)

    return sign_in
