"""A handler behind a real nginx, beside what the preset predicts and what `check` says."""

import grp
import pwd
import socket
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer, ThreadingHTTPServer

import httpx
import pytest
from pytest_calibrate.rig.programs import program, until

from calibrate.sim import sweep
from tests.measurements import times
from tests.support import findings
from tests.timers import config_text, metrics_of, nested

TIMEOUT_S = 2
OVERHEAD_S = 0.9  # What a busy machine may add. It is less than what a stream gains before it stalls.
NOBODYS_GROUP = grp.getgrgid(pwd.getpwnam("nobody").pw_gid).gr_name
DONE = b"done"
CONFIG = """
daemon off;
user nobody {group};  # Some builds expect a group of that name too.
master_process off;  # Under root, a worker would become nobody, who cannot enter this folder.
pid nginx.pid;
lock_file nginx.lock;
events {{}}
http {{
    log_format timed '$remote_addr [$time_local] "$request" $status $body_bytes_sent $request_time';
    access_log access.log timed;
    client_body_temp_path body;
    proxy_temp_path proxy;
    fastcgi_temp_path fastcgi;
    scgi_temp_path scgi;
    uwsgi_temp_path uwsgi;
    server {{
        listen 127.0.0.1:{port};
        location / {{
            proxy_pass http://127.0.0.1:{upstream};
            proxy_read_timeout {timeout}s;
        }}
    }}
}}
"""


class Handler(BaseHTTPRequestHandler):
    """Its server has the seconds that each of its `calls` takes, and says whether it `streams`."""

    def do_GET(self):
        server = self.server
        server.began = due = time.monotonic()
        self.send_response(200)
        with suppress(OSError):  # nginx has hung up.
            if server.streams:
                self.end_headers()
            for takes in server.calls:
                due += takes
                if server.closing.wait(due - time.monotonic()):
                    return
                if server.streams:
                    self.wfile.write(b"chunk\n")
            if not server.streams:
                self.end_headers()
            self.wfile.write(DONE)

    def log_message(self, *_):
        pass


@pytest.fixture
def upstream():
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.closing = threading.Event()
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.closing.set()
        server.shutdown()


def configured(folder, upstream_port, timeout_s):
    """Gives the URL that it will have."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    (folder / "nginx.conf").write_text(
        CONFIG.format(group=NOBODYS_GROUP, port=port, upstream=upstream_port, timeout=timeout_s)
    )
    return f"http://127.0.0.1:{port}"


@contextmanager
def nginx_in(folder):
    with subprocess.Popen([program("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "error.log"]) as process:
        try:
            until((folder / "nginx.pid").exists)  # It is written once the port is bound.
            yield
        finally:
            process.terminate()


@pytest.fixture
def url(upstream, tmp_path):
    url = configured(tmp_path, upstream.server_port, TIMEOUT_S)
    with nginx_in(tmp_path):
        yield url


@pytest.fixture
def check(cli, write, monkeypatch):
    monkeypatch.setattr(sweep, "cores", lambda: 1)
    return lambda timers: cli("check", write("fleet.toml", config_text(timers)), "--format", "json")


def outcome_of(url):
    """Once a status has gone out, nginx can only break the answer off."""
    try:
        response = httpx.get(url, timeout=30, trust_env=False)
    except httpx.RemoteProtocolError:
        return "broken off"
    return "answered" if response.content.endswith(DONE) else response.status_code


@pytest.mark.parametrize(
    ("streams", "steps", "outcome"),
    [
        pytest.param(True, [(7, 0.5)], "answered", id="a stream of short calls outlasts the timeout"),
        pytest.param(True, [(3, 4)], "broken off", id="a stream of long calls"),
        pytest.param(True, [(3, 0.5), (1, 4), (3, 0.5)], "broken off", id="a stream that stalls"),
        pytest.param(False, [(3, 0.2)], "answered", id="silent and quick"),
        pytest.param(False, [(7, 0.5)], 504, id="silent, and its short calls add up"),
        pytest.param(False, [(3, 4)], 504, id="silent through long calls"),
    ],
)
def test_outcome_time_and_verdict_match_the_preset(url, upstream, tmp_path, check, streams, steps, outcome):
    """Each step is so many calls of so many seconds."""
    upstream.streams, upstream.calls = streams, [takes for calls, takes in steps for _ in range(calls)]
    assert outcome_of(url) == outcome
    took, was_cut = time.monotonic() - upstream.began, outcome != "answered"
    assert ("upstream timed out" in (tmp_path / "error.log").read_text()) == was_cut

    timers = nested(proxy={"preset": "nginx", "timeout": TIMEOUT_S}, handler={"streams": True} if streams else {})
    for number, (calls, takes) in enumerate(steps):
        timers[f"step{number}"] = {"inside": "handler", "calls": calls, "takes": takes}
    predicted = metrics_of(timers)
    assert (predicted["cut_off_share:proxy"], predicted["attempts_mean:proxy"]) == (was_cut, 1)
    assert abs(took - predicted["time_mean_s:proxy"]) < OVERHEAD_S

    verdict = check(timers)
    assert (verdict.code, list(findings(verdict))) == ((1, ["timers.proxy.timeout"]) if was_cut else (0, []))


class Slow(Handler):
    def do_GET(self):
        time.sleep(float(self.path.partition("=")[2]))
        with suppress(OSError):
            self.send_response(200)
            self.end_headers()


class ManyAtOnce(ThreadingHTTPServer):
    request_queue_size = 512


def share_cut_off(url, seconds):
    with httpx.Client(timeout=60, trust_env=False) as client, ThreadPoolExecutor(100) as pool:
        statuses = list(pool.map(lambda each: client.get(f"{url}/chat?takes={each}").status_code, seconds))
    assert set(statuses) <= {200, 504}
    return statuses.count(504) / len(statuses)


def test_its_own_log_and_config_give_a_limit_that_cuts_off_under_one_percent(cli, tmp_path):
    with ManyAtOnce(("127.0.0.1", 0), Slow) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        url = configured(tmp_path, server.server_port, timeout_s=1)
        with nginx_in(tmp_path):
            assert share_cut_off(url, times(0.45, 600, spread=0.6, seed=1)) > 0.05
        assert "Wrote to nginx.conf" in cli("suggest", "access.log", "--write", ".").text
        with nginx_in(tmp_path):
            assert share_cut_off(url, times(0.45, 600, spread=0.6, seed=2)) < 0.01
        server.shutdown()
    assert not list(tmp_path.glob("*.toml"))
