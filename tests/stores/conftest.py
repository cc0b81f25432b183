import pytest


@pytest.fixture(params=["files", "memory", "postgres"])
def open_store(request, tmp_path):
    """A factory. Each call opens a further store on the same state."""
    if request.param == "postgres":
        url = request.getfixturevalue("postgres_url")
        from liteproc.stores.postgres import PostgresStore

        def make():
            return PostgresStore(url)
    else:
        from liteproc.stores.files import FileStore
        from liteproc.stores.files.memory import MemoryDisk

        disk = MemoryDisk() if request.param == "memory" else None

        def make():
            return FileStore(str(tmp_path / "state"), disk)

    opened = []

    def open_store():
        opened.append(make())
        return opened[-1]

    yield open_store
    for store in opened:
        store.close()


@pytest.fixture
def store(open_store):
    return open_store()
