import json
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from liteproc.events import Abandoned
from liteproc.expressions import Template
from liteproc.graph import Http, Secret


class Site(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        self.server.seen.append(self)
        with suppress(ConnectionError):
            match self.path.split("/")[1:]:
                case ["busy", form]:
                    wait = "7" if form == "seconds" else formatdate(time.time() + 3600, usegmt=True)
                    self.answer(503, "try later", {"Retry-After": wait})
                case ["moved", where]:
                    elsewhere = f"http://localhost:{self.server.server_port}/"
                    self.answer(307, "", {"Location": {"here": "/", "away": elsewhere}.get(where, self.path)})
                case ["endless", size]:
                    self.answer(200, "")
                    while True:
                        self.wfile.write(b"x" * int(size))
                        time.sleep(0.005)
                case ["refuse", *_]:
                    self.answer(403, f"{self.path} {self.headers['X-Key']}")
                case ["drop"]:
                    pass
                case _:
                    echo = json.dumps({"method": self.command, "path": self.path, "body": body})
                    self.answer(201, echo, {"Content-Type": "application/json", "Set-Cookie": "a=b"})

    do_POST = do_GET

    def answer(self, code, text, headers=None):
        self.send_response_only(code)
        for header in (headers or {}).items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(text.encode())


@pytest.fixture
def site():
    with ThreadingHTTPServer(("127.0.0.1", 0), Site) as server:
        server.seen, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def http(url, **templates):
    return Http(Template(url), output="got", **{name: Template(value) for name, value in templates.items()})


def test_values_stay_in_their_component(bench, site):
    action = http(
        "{{ base }}/a/{{ up }}/{{ v }}?k=1", query={"q": "{{ v }}", "no": None}, json={"v": "{{ v }}"}
    )
    done = bench.run(action, {"base": site.url, "up": "..", "v": "../?&#é"})
    quoted = "..%2F%3F%26%23%C3%A9"
    path = f"/a/%2E%2E/{quoted}?k=1&q={quoted}"
    assert (done.code, done.output["got"]) == (
        201,
        {"method": "POST", "path": path, "body": '{"v":"../?&#é"}'},
    )
    bench.run(http(site.url))
    assert site.seen[0].headers["Idempotency-Key"] == f"{bench.nonce}-1"
    assert "Cookie" not in site.seen[1].headers


def test_a_bad_request_is_never_sent(bench, site):
    for action in (
        http(site.url, headers={"X": "a\r\nY: b"}),
        http(site.url, method="GET /"),
        http(site.url + "/\n"),
        http("no-scheme"),
    ):
        failed = bench.run(action)
        assert failed.answered and not failed.retry
    assert not site.seen


def test_retry_after(bench, site):
    failed = bench.run(http(f"{site.url}/busy/seconds"))
    assert (failed.failure.code, failed.retry_after_ms) == (503, 7000)
    assert failed.failure.message.endswith("503 Service Unavailable: try later")
    assert 3_500_000 < bench.run(http(f"{site.url}/busy/date")).retry_after_ms <= 3_600_000


def test_redirects_stay_within_the_origin(bench, site):
    assert "another origin" in bench.run(http(f"{site.url}/moved/away")).failure.message
    assert len(site.seen) == 1
    assert bench.run(http(f"{site.url}/moved/here", json=[1])).output["got"]["body"] == "[1]"
    assert "after 10 others" in bench.run(http(f"{site.url}/moved/loop")).failure.message


def test_endless_responses_are_cut_off(bench, site):
    slow = bench.run(http(f"{site.url}/endless/1"), timeout_ms=200)
    assert (slow.failure.code, slow.answered) == ("timeout", False)
    assert "16 MB" in bench.run(http(f"{site.url}/endless/4000000")).failure.message


def test_stop_aborts_the_exchange(bench, site):
    attempt = bench.prepare(http(f"{site.url}/endless/1"))
    with ThreadPoolExecutor() as pool:
        outcome = pool.submit(attempt.run)
        bench.until(lambda: site.seen)
        attempt.stop()
    assert outcome.result() == Abandoned(42, 1)


def test_only_a_request_that_was_sent_is_in_doubt(bench, site):
    assert not bench.run(http(f"{site.url}/drop")).answered
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        refused = bench.run(http(f"http://127.0.0.1:{deaf.getsockname()[1]}"))
    assert refused.answered and refused.retry and "ConnectError" in refused.failure.kinds


def test_an_echoed_secret_is_masked(bench, site, monkeypatch):
    monkeypatch.setenv("KEY", "a b/c+d")
    action = http(site.url + "/refuse/{{ $secrets.K }}", headers={"X-Key": "{{ $secrets.K }}"})
    assert bench.run(action, secrets={"K": Secret(env="KEY")}).failure.message.endswith(": /refuse/*** ***")
