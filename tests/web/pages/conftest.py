import pytest

from sleepbounds.app.access.tokens import create_token
from sleepbounds.auth import Scope
from sleepbounds.web import create_app
from tests.support.browser import chromium, tab


@pytest.fixture
def setup():
    return "embedded"


@pytest.fixture
def client(service):
    client = create_app(service).test_client()
    client.environ_base["HTTP_ACCEPT"] = "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"
    return client


@pytest.fixture
def sign_in(service, client):
    def sign_in(scopes=Scope, name="physician", **options):
        token = create_token(service, name, scopes)
        return client.post("/app/sign-in", data={"token": f" {token}\n"} | options.pop("data", {}), **options)

    return sign_in


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def page(browser, live):
    with tab(browser, live.url) as opened:
        yield opened
