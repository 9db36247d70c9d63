"""The real Chromium on PATH, started so that it reaches only for the pages it is given."""

import os
import shutil

import pytest

QUIET_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--no-default-browser-check",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-domain-reliability",
    "--no-pings",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
    "--password-store=basic",
    "--use-mock-keychain",
    *(["--no-sandbox"] if os.geteuid() == 0 else []),  # as root it will not start otherwise
]
# Selenium neither downloads a driver nor sends statistics.
SELENIUM_ENV = {"SE_OFFLINE": "true", "SE_AVOID_STATS": "true"}


def find_chromium():
    return _find("chromium", "chromium-browser", "google-chrome")


def find_chromedriver():
    return _find("chromedriver")


@pytest.fixture(scope="session")
def chromium():
    return find_chromium()


@pytest.fixture(scope="session")
def chromedriver():
    return find_chromedriver()


def _find(*names):
    for path in filter(None, map(shutil.which, names)):
        return path
    give_up = pytest.fail if os.environ.get("CI") else pytest.skip
    return give_up(f"{names[0]} is not on PATH")
