"""The real Chromium on PATH, started so that it reaches only for the pages it is given."""

import os
import shutil
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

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


def browse(way, profile, url):
    """The argv of a job that opens `url`. See browse.py for the ways."""
    script = os.path.join(os.path.dirname(__file__), "browse.py")
    return [sys.executable, "-P", script, way, find_chromium(), str(profile), url, *QUIET_FLAGS]


class Site(ThreadingHTTPServer):
    """Loopback pages. `/set...` sets a cookie; `loaded` has each page's cookies once it has run."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Page)
        self.loaded = {}
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def url(self, page):
        return f"http://127.0.0.1:{self.server_port}/{page}"

    def handle_error(self, request, client_address):
        """Browsers are stopped in the middle of requests."""

    def close(self):
        self.shutdown()
        self.server_close()


class _Page(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        if self.path.startswith("/set"):
            self.send_header("Set-Cookie", "login=kept; Max-Age=86400")
        self.end_headers()
        self.wfile.write(b"<p>A page<script>fetch(location, {method: 'POST'})</script>")

    def do_POST(self):
        self.server.loaded[self.path[1:]] = self.headers.get("Cookie", "")
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_):
        pass
