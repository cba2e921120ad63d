"""One exchange with a search engine, against a server that misbehaves."""

import os
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from django_phil_sitemap.notify import http


class Scripted(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        with suppress(OSError):
            for chunk in self.server.chunks:
                self.wfile.write(chunk)
                self.server.over.wait(self.server.pause)

    def log_message(self, *args):
        pass


@pytest.fixture
def server(monkeypatch):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Scripted)
    server.requests, server.pause, server.waits, server.over = 0, 0, [], threading.Event()
    server.url = f"http://127.0.0.1:{server.server_port}/"
    threading.Thread(target=server.serve_forever, args=[0.01]).start()
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setenv("SSL_CERT_FILE", os.devnull)  # Loading them would take most of the time.
    monkeypatch.setattr(http, "time", SimpleNamespace(sleep=server.waits.append))
    threads = set(threading.enumerate())
    yield server
    server.over.set()
    server.shutdown()
    server.server_close()
    for thread in set(threading.enumerate()) - threads:
        thread.join(5)


def answer(status, *headers):
    return ["\r\n".join([f"HTTP/1.0 {status} X", *headers, "", ""]).encode("latin-1")]


@pytest.mark.parametrize("status", [200, 202])
def test_the_status_is_returned(server, status):
    server.chunks = answer(status)
    assert http.send(server.url) == status


@pytest.mark.parametrize(
    "start", [b"HTTP/1.0 200 X\r\nA: ", b"HTTP/1.0 302 X\r\nLocation: /\r\n\r\n"]
)
def test_the_timeout_covers_an_answer_that_trickles(server, monkeypatch, start):
    monkeypatch.setattr(http, "TIMEOUT", 0.1)
    server.chunks, server.pause = [start, *[b"x"] * 200], 0.02
    began = time.monotonic()
    with pytest.raises(http.NotDelivered, match="timed out"):
        http.send(server.url)
    assert time.monotonic() - began < 2


UNREADABLE = [
    "", "soon", "-1", "1.5", "nan", "\xb2", "1 Jan 2026 , :", "Thu, 01 Jan 2026 00:00:00 +9999",
    "Thu, 01 Jan 99999999999999999999 00:00:00 GMT", "Thu, 01 Jan 2026 00:00:00 +" + "9" * 30,
]  # fmt: skip


@pytest.mark.parametrize(
    ("status", "values", "waits"),
    [
        (429, [None, *UNREADABLE], []),
        (503, [None, *UNREADABLE], [1, 2]),
        (429, ["5", " 005 "], [5, 5]),
        (503, ["61", "9" * 5_000, "Fri, 31 Dec 2999 23:59:59 GMT"], []),
    ],
)
def test_retry_after(server, status, values, waits):
    for value in values:
        server.chunks = answer(status, *([] if value is None else [f"Retry-After: {value}"]))
        server.requests, server.waits[:] = 0, []
        with pytest.raises(http.NotDelivered, match=f"HTTP {status}"):
            http.send(server.url)
        assert (server.waits, server.requests) == (waits, len(waits) + 1), value
