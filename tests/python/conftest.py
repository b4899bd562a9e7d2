"""The real binary, and a real browser. `cargo test -- --ignored` runs these, and sets SANDLOT."""

import contextlib
import json
import os
import re
import shlex
import shutil
import sqlite3
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import sync_playwright

ROOT = Path(__file__).parents[2]
SANDLOT = os.environ.get("SANDLOT", str(ROOT / "target/debug/sandlot"))
PHONE = {"viewport": {"width": 375, "height": 720}, "has_touch": True, "is_mobile": True}


def wait_until(found):
    """Fails rather than hangs. The limit says nothing about speed."""
    deadline = time.monotonic() + 150
    while not (result := found()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return result


class Sandbox:
    def __init__(self, folder):
        self.folder, self.started = folder, []
        # A key in the environment would let the hub's house seats call a real service.
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not re.search("LLM|_API_KEY|STRIPE|SANDLOT_SERVER", name)
        }
        self.env = {**inherited, "SANDLOT_HOME": str(folder / "home"), "no_proxy": "127.0.0.1"}

    def run(self, line, program=SANDLOT, exits=0, **env):
        command = [program, *shlex.split(line)]
        done = subprocess.run(
            command, check=False, cwd=self.folder, env=self.env | env, capture_output=True, text=True
        )
        assert done.returncode == exits, done.stdout + done.stderr
        return done.stdout + (done.stderr if exits else "")

    def start(self, line, pattern, **env):
        """Gives the process, and the first thing in its output that matches."""
        log = self.folder / f"log-{len(self.started)}"
        with log.open("w") as output:
            command = [SANDLOT, *shlex.split(line)]
            process = subprocess.Popen(
                command, cwd=self.folder, env=self.env | env, stdout=output, stderr=output
            )
        self.started.append(process)

        def found():
            match = re.search(f"({pattern})\\s", log.read_text())
            assert match or process.poll() is None, log.read_text()
            return match

        return process, wait_until(found)[1]

    def close(self):
        for process in self.started:
            process.terminate()
            process.wait()


@pytest.fixture
def sandbox(tmp_path):
    sandbox = Sandbox(tmp_path)
    yield sandbox
    sandbox.close()


@pytest.fixture(scope="session")
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=Path(__file__).with_name("browser.py"))


@pytest.fixture
def visit(chromium):
    """Opens pages, and fails the test on a console error or on a request to another host."""
    problems, pages = [], []

    def visit(link, **device):
        page = chromium.new_context(**{"viewport": {"width": 1180, "height": 860}} | device).new_page()
        is_local = re.compile(r"file:|data:|http://127\.0\.0\.1:").match
        page.route(
            lambda url: not is_local(url), lambda route: (problems.append(route.request.url), route.abort())
        )
        page.on("console", lambda message: message.type == "error" and problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.goto(link)
        pages.append(page)
        return page

    yield visit
    seen = list(problems)
    for page in pages:
        page.context.close()
    assert not seen


def check_layout(page, name):
    """Nothing may stick out sideways. With SCREENSHOTS set to a folder, it also saves a picture."""
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=f"{folder}/{name}.png", full_page=True)
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]


class Hub:
    """A hub on loopback, which keeps its port when it is started again."""

    def __init__(self, sandbox, flags="", **env):
        self.sandbox, self.flags, self.env, self.url = sandbox, flags, env, "http://127.0.0.1:0"
        self.http = httpx.Client(trust_env=False, timeout=60)
        self.start()

    def start(self):
        line = f"serve --listen {self.url.removeprefix('http://')} {self.flags}"
        self.process, self.url = self.sandbox.start(line, r"http://127\S+", **self.env)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def call(self, method, path, token=None, headers=None, **body):
        authorization = {"Authorization": f"Bearer {token}"} if token else {}
        return self.http.request(method, self.url + path, headers=authorization | (headers or {}), **body)

    def get(self, path, token=None):
        return self.call("GET", path, token).raise_for_status().json()

    def post(self, path, token=None, **body):
        return self.call("POST", path, token, json=body)

    def token(self, user):
        return self.sandbox.run(f"admin token create {user}").strip()

    def run(self, token, line):
        return self.sandbox.run(f"{line} --server {self.url}", SANDLOT_TOKEN=token)

    def coworld(self, token, line, program="coworld", **env):
        """The unmodified client, always pointed at this hub."""
        folder = self.sandbox.folder / "client"
        folder.mkdir(exist_ok=True)
        (folder / "credentials.yaml").write_text(f"tokens:\n  {self.url}: {token}\n")
        docker = Path(__file__).with_name("docker_as_oci.py")
        (folder / "docker").write_text(f'#!/bin/sh\nexec {sys.executable} {docker} "$@"\n')
        (folder / "docker").chmod(0o755)
        env |= {
            "SOFTMAX_CONFIG_DIR": str(folder),
            "XDG_CACHE_HOME": str(folder),
            "REAL_DOCKER": shutil.which("docker"),
            "PATH": f"{folder}:{os.environ['PATH']}",
            "COLUMNS": "200",
        }
        return self.sandbox.run(f"{line} --server {self.url}", program=program, **env)

    def rows(self, query):
        with contextlib.closing(sqlite3.connect(self.sandbox.folder / "home/store.sqlite")) as store:
            return store.execute(query).fetchall()

    def fuzz(self, token, selection=""):
        checks = "not_a_server_error,response_schema_conformance,status_code_conformance"
        line = f"run {self.url}/openapi.json -c {checks} -n 30 --seed 1 -H 'Authorization: Bearer {token}' {selection}"
        self.sandbox.run(line, program="schemathesis")


@contextlib.contextmanager
def stand_in(answer):
    """A server on loopback. `answer` takes a path, headers and a body, and gives a status and JSON."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            status, reply = answer(
                self.path, self.headers, self.rfile.read(int(self.headers["content-length"] or 0))
            )
            with contextlib.suppress(OSError):
                self.send_response(status)
                self.end_headers()
                self.wfile.write(json.dumps(reply).encode())

        do_GET = do_POST

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
