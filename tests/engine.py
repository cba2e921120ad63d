"""A search engine on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest

from django_phil_sitemap.notify import http

KEY = "a-key-0123456789"


class Engine(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((self.path, self.headers["Content-Type"], body))
        status, headers = self.server.answers.pop(0) if self.server.answers else (200, {})
        if status is None:
            self.wfile.write(b"not HTTP\r\n")
            return
        self.send_response(status)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()

    do_POST = do_GET

    def log_message(self, *args):
        pass


@pytest.fixture
def engine(settings, monkeypatch):
    """A search engine on loopback, and a project that believes it is in production."""
    server = HTTPServer(("127.0.0.1", 0), Engine)
    server.requests, server.answers, server.waits = [], [], []
    server.url = f"http://127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, args=[0.01]).start()
    settings.PHIL_SITEMAP_INDEXNOW_KEY = KEY
    settings.PHIL_SITEMAP_INDEXNOW_ENDPOINT = f"{server.url}/indexnow"
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr("django_phil_sitemap.notify.engines.under_test", lambda: False)
    monkeypatch.setattr(http, "time", SimpleNamespace(sleep=server.waits.append))
    yield server
    server.shutdown()
    server.server_close()


def sent(engine):
    bodies = [json.loads(body) for _, _, body in engine.requests]
    engine.requests.clear()
    return sorted(
        url.removeprefix("https://example.com") for body in bodies for url in body["urlList"]
    )
