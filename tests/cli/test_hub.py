"""Weights by name: fetched once from a server of the test's own, into the hub's cache."""

import hashlib
import http.server
import json
import os
import subprocess
import threading

import pytest
from helpers import classify, command, refusal, run, weights_of, write_classes

COMMIT = "491b427b45c94c7fb0e78b5474cc919aff584bbf"
GROUP = "--data photos --model resnet18 --image-size 32"


class Hub(http.server.BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.send_response(404 if "missing" in self.path else 200)
        self.send_header("X-Repo-Commit", "c" * 40)
        self.send_header("ETag", f'"{hashlib.sha256(self.server.body).hexdigest()}"')
        self.send_header("Content-Length", len(self.server.body))
        self.end_headers()

    def do_GET(self):
        hub = self.server
        start = int(self.headers.get("Range", "bytes=0-")[6:-1]) if hub.resumes else 0
        hub.requests.append((self.path, start))
        self.send_response(206 if start else 200)
        if start:
            self.send_header("Content-Range", f"bytes {start}-{len(hub.body) - 1}/{len(hub.body)}")
        self.send_header("Content-Length", len(hub.body) - start)
        self.end_headers()
        try:
            self.wfile.write(hub.body[start : hub.cuts.pop(0) if hub.cuts else None])
        except ConnectionError:
            hub.requests.pop()

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    server.body = weights_of("resnet18").read_bytes()
    server.requests, server.cuts, server.resumes = [], [], True
    server.folder = tmp_path / "home/hub/models--timm--resnet18.a1_in1k"
    server.blob = server.folder / "blobs" / hashlib.sha256(server.body).hexdigest()
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "home"))
    for name in ("HF_HUB_CACHE", "HF_HUB_OFFLINE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.chdir(tmp_path)
    write_classes(tmp_path / "photos")
    yield server
    server.shutdown()


def test_two_commands_at_once_fetch_once_into_the_hubs_layout(hub):
    both = [subprocess.Popen(command("group", GROUP, "--out", name)) for name in "ab"]
    assert [one.wait() for one in both] == [0, 0]
    assert "fetching" not in run("group", GROUP, env=os.environ | {"HF_HUB_OFFLINE": "1"}).stderr
    assert hub.requests == [(f"/timm/resnet18.a1_in1k/resolve/{COMMIT}/model.safetensors", 0)]
    assert (hub.folder / "snapshots" / COMMIT / "model.safetensors").resolve() == hub.blob
    assert (hub.folder / "refs/main").read_text() == COMMIT


def test_the_hubs_own_library_finds_the_file(hub):
    library = pytest.importorskip("huggingface_hub")
    run("group", GROUP)
    found = library.try_to_load_from_cache(
        "timm/resnet18.a1_in1k", "model.safetensors", hub.folder.parent
    )
    assert os.path.samefile(found, hub.blob)


def test_a_broken_download_goes_on(hub):
    hub.cuts = [1000, 5000, 5000]
    assert "cannot download" in refusal(GROUP, name="group") and not hub.blob.exists()
    run("group", GROUP)
    assert [start for _, start in hub.requests] == [0, 1000, 5000, 5000]


def test_a_server_that_cannot_resume(hub):
    hub.cuts, hub.resumes = [1000], False
    run("group", GROUP)
    assert hub.blob.read_bytes() == hub.body


def test_other_bytes_are_not_kept_and_a_damaged_copy_is_replaced(hub):
    good, bad = hub.body, hub.body[:-1] + b"?"
    for hub.body in (bad, b"<html>Please log in</html>"):
        assert "cannot download" in refusal(GROUP, name="group")
        assert not any(path.stat().st_size for path in hub.blob.parent.iterdir())
    hub.body = good
    run("group", GROUP)
    hub.blob.write_bytes(bad)
    assert "damaged" in run("group", GROUP).stderr and hub.blob.read_bytes() == good


def test_offline_it_says_which_file_to_bring(hub, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    message = refusal(GROUP, name="group")
    assert "timm/resnet18.a1_in1k/resolve/main/model.safetensors (47 MB)" in message
    place = hub.folder / message.split(" put it at ")[1]
    place.parent.mkdir(parents=True)
    place.write_bytes(hub.body)
    run("group", GROUP)
    assert not hub.requests


def test_any_hub_name_and_the_weights_say_what_they_are(hub, tmp_path):
    flags = "--data photos --image-size 32 --steps 1 --init someone/their-resnet"
    classify(flags, "--out run")
    config = (tmp_path / "run/config.toml").read_text()
    assert 'model = "resnet18"' in config and 'init = "someone/their-resnet"' in config
    classify(flags, "--out run --resume")
    for path in ("runs/gone", "someone/missing", "photos/gone"):
        assert path in refusal("--data photos --init", path, name="group")
    assert len(hub.requests) == 1


def test_photographs_get_the_recipe_that_suits_them(tmp_path):
    weights_of("dinov2-small")
    large, small = (write_classes(tmp_path / str(side), side=side) for side in (100, 32))

    def chosen(*flags):
        result = classify("--dry-run --json --data", *flags)
        return json.loads(result.stdout)["settings"]["model"]["value"], result.stderr.splitlines()

    model, lines = chosen(large)
    assert model == "dinov2-small" and model in lines[0] and lines[2].startswith("time:   about")
    assert chosen(small)[0] == chosen(large, "--cluster sample")[0] == "cifarnet"
    assert chosen(large, "--preset photos")[0] == "resnet18"
    assert chosen(large, "--preset photos --init", weights_of("dinov2-small"))[0] == "dinov2-small"
