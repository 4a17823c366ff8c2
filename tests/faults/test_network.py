"""The real hub client, against a server of the tests' own on loopback."""

import hashlib
import json
import socket
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import huggingface_hub
import pytest
from huggingface_hub import constants

from cfi import CfiError
from cfi.models import weights
from cfi.models.weights import download, snapshot

COMMIT, DATA = "c" * 40, b"{}" * 1000
BLOB = hashlib.sha1(DATA).hexdigest()


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        path, status, body = urlsplit(self.path).path, 200, DATA
        headers = {"X-Repo-Commit": COMMIT, "ETag": f'"{BLOB}"'}
        if "/tree/" in path:
            entry = {"type": "file", "size": len(DATA), "oid": BLOB}
            body = json.dumps([entry | {"path": name} for name in ("a.json", "b.json")]).encode()
        elif path.startswith("/api/"):
            body = json.dumps({"id": "owner/model", "sha": COMMIT}).encode()
        elif "/gated/" in path:
            status, headers = 401, {"X-Error-Code": "GatedRepo"}
        elif "/signed/" in path and self.command == "GET":
            status, headers = 302, {"Location": "/expired?signature=SECRET"}
        elif path == "/expired":
            status = 403
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def connect(tmp_path, monkeypatch):
    """Point the client, with an empty cache and no token, at a port on loopback."""
    monkeypatch.delenv("CFI_WEIGHTS", raising=False)
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "torch"))
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)

    def reset():
        huggingface_hub.close_session()
        weights._hub_answers.cache_clear()

    def to(server):
        address = f"http://127.0.0.1:{server.getsockname()[1]}"
        template = address + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        reset()
        return address

    yield to
    reset()


@pytest.fixture
def hub(connect):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield connect(server.socket)
        server.shutdown()


@pytest.fixture(params=["refused", "silent"])
def disconnect(request, connect, monkeypatch):
    def cut():
        monkeypatch.setattr(weights, "SILENCE_SECONDS", 0.2)
        return connect(port)

    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if request.param == "silent":
            port.listen()
        yield cut


def refusal(call, *arguments, **options):
    with pytest.raises(CfiError) as caught:
        call(*arguments, **options)
    assert "\n" not in str(caught.value) and "SECRET" not in str(caught.value)
    return str(caught.value)


def test_no_network(disconnect):
    address = disconnect()
    assert "network, or put a copy in $CFI_WEIGHTS/o/m" in refusal(snapshot, "o/m", files=["*"])
    assert "network, or put a copy in $CFI_WEIGHTS/a.pth" in refusal(download, f"{address}/a.pth")


def test_what_is_cached_needs_no_network(hub, disconnect):
    cached, file = snapshot("owner/model", files=["a.json"]), download(f"{hub}/a.pth")
    disconnect()
    for revision in (None, COMMIT):
        assert snapshot("owner/model", files=["a.json"], revision=revision) == cached
    assert (cached.revision, (cached.folder / "a.json").read_bytes()) == (COMMIT, DATA)
    assert download(f"{hub}/a.pth") == file
    assert "network" in refusal(snapshot, "owner/model", files=["b.json"], revision=COMMIT)


def test_a_gated_model(hub):
    assert "is gated. Accept its terms" in refusal(snapshot, "gated/model", files=["*"])


def test_a_signed_url_is_never_shown(hub, capfd, caplog):
    refusal(snapshot, "signed/model", files=["*"])
    refusal(download, f"{hub}/signed/a.pth")
    refusal(snapshot, f"{hub}/owner/model?token=SECRET", files=["*"])
    assert "SECRET" not in capfd.readouterr().err + caplog.text


def test_a_download_with_other_content_is_not_kept(hub, tmp_path):
    refusal(download, f"{hub}/a.pth", sha256="0" * 64)
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_a_revision_is_never_a_path(hub):
    for revision in ("../../../token", "/etc/hostname", "a/../../b", ""):
        assert "no commit" in refusal(snapshot, "owner/model", files=["*"], revision=revision)


def test_only_a_real_download_shows_progress(hub, capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    snapshot("owner/model", files=["a.json"])
    assert "2.00kB" in capsys.readouterr().err
    snapshot("owner/model", files=["a.json"])
    snapshot("owner/model", files=["absent"])
    assert capsys.readouterr() == ("", "")
