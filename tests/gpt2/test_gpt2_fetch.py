"""scripts/fetch-model.sh against a local stand-in for the model hub."""

import os
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

NAMES = ["config.json", "merges.txt", "model.safetensors", "vocab.json"]
CONTENT = {name: name.encode() * 1000 for name in NAMES}


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        name = self.path.removeprefix("/openai-community/gpt2/resolve/main/")
        start = int(self.headers.get("Range", "bytes=0-").removeprefix("bytes=").rstrip("-"))
        self.server.requests.append((name, start))
        if self.server.fault == "not found":
            self.send_error(404)
            return
        content = CONTENT[name]
        start = 0 if self.server.fault == "no ranges" else start
        if start == len(content):
            self.send_error(416)
            return
        self.send_response(206 if start else 200)
        if start:
            self.send_header("Content-Range", f"bytes {start}-{len(content) - 1}/{len(content)}")
        self.send_header("Content-Length", str(len(content) - start))
        self.end_headers()
        cut = self.server.fault == "hangs up" and name == "model.safetensors"
        self.wfile.write(content[start : 5000 if cut else None])


@pytest.fixture
def hub():
    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        server.requests, server.fault = [], None
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "my models"


@pytest.fixture
def fetch(fetch_script, hub, folder):
    env = os.environ | {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}/", "no_proxy": "*"}
    command = [fetch_script, "gpt2", folder]
    return lambda: subprocess.run(command, env=env, capture_output=True, check=False)


def files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_downloads_each_file_once(fetch, hub, folder):
    assert [fetch().returncode, fetch().returncode] == [0, 0]
    assert files(folder) == CONTENT
    assert sorted(hub.requests) == [(name, 0) for name in NAMES]


@pytest.mark.parametrize("later_fault", [None, "no ranges"])
def test_finishes_an_interrupted_download(fetch, hub, folder, later_fault):
    hub.fault = "hangs up"
    assert fetch().returncode == 1
    assert "model.safetensors" not in files(folder)
    hub.fault = later_fault
    assert fetch().returncode == 0
    assert ("model.safetensors", 5000) in hub.requests
    assert files(folder) == CONTENT


def test_finishes_a_download_stopped_just_before_its_rename(fetch, folder):
    folder.mkdir()
    (folder / "vocab.json.part").write_bytes(CONTENT["vocab.json"])
    assert fetch().returncode == 0
    assert files(folder) == CONTENT


def test_never_saves_an_error_page(fetch, hub, folder):
    hub.fault = "not found"
    result = fetch()
    assert result.returncode == 1
    assert b"HF_ENDPOINT" in result.stderr
    assert files(folder) == {}
