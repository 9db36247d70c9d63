import os

import pytest
import uvloop
from hypothesis import HealthCheck, settings

from tests.support.daemon import Daemon

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def private_home(tmp_path_factory, monkeypatch):
    """No test sees the real home folder, job file or state."""
    home = tmp_path_factory.mktemp("home")
    for name in list(os.environ):
        if name.startswith(("SLOTD_", "BROWSER_SLOT_", "XDG_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("TZ", "UTC")
    return home


@pytest.fixture
def daemon(tmp_path):
    """Not yet started. The test fails if the daemon ever logged a traceback."""
    daemon = Daemon(tmp_path)
    yield daemon
    daemon.close()
    if daemon.errors.exists():
        assert "Traceback" not in daemon.errors.read_text(), daemon.errors.read_text()


@pytest.fixture(params=["subreaper", "portable"])
def either_daemon(request, daemon):
    """Once with the Linux extras, and once tracking processes only as on macOS."""
    daemon.flags = ["--no-subreaper"] if request.param == "portable" else []
    return daemon


def pytest_asyncio_loop_factories(config, item):
    return {"uvloop": uvloop.new_event_loop}
