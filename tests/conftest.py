import pytest

from postgres_server import PostgresServer


@pytest.fixture(scope="session")
def postgres_server():
    """One for each pytest process, so that restarting it disturbs no other test."""
    with PostgresServer() as server:
        yield server


@pytest.fixture
def postgres_url(postgres_server):
    with postgres_server.database() as url:
        yield url


@pytest.fixture(params=["files", "postgres"])
def store_url(request):
    """A new database's URL, or None for flat files: the test runs with each."""
    return request.getfixturevalue("postgres_url") if request.param == "postgres" else None
