import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from lab import rows_of

from scanshift.base.errors import InputError
from scanshift.pipeline.download import download


class Record(BaseHTTPRequestHandler):
    """Zenodo's record API, on a connection that breaks halfway through every first attempt."""

    def do_GET(self):
        files, start = self.server.files, int(self.headers.get("Range", "bytes=0-")[6:-1])
        entries = [
            {"key": name, "size": len(data), "checksum": f"md5:{hashlib.md5(data).hexdigest()}"}
            | {"links": {"self": self.server.url + name}}
            for name, data in files.items()
        ]
        name = self.path[1:]
        body = files[name][start:] if name else json.dumps({"files": entries}).encode()
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        first = name and name not in dict(self.server.starts)
        self.server.starts += [(name, start)] * bool(name)
        self.wfile.write(body[: len(body) // 2] if first else body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Record) as own:
        own.url, own.starts, own.files = f"http://127.0.0.1:{own.server_port}/", [], {"a.tif": bytes(range(256)) * 1024}
        threading.Thread(target=own.serve_forever, daemon=True).start()
        yield own
        own.shutdown()


def test_a_broken_download_resumes(server, tmp_path):
    download(server.url, tmp_path / "a.tif")
    assert (tmp_path / "a.tif").read_bytes() == server.files["a.tif"]
    assert server.starts == [("a.tif", 0), ("a.tif", 2**17)]


def test_a_wrong_checksum_leaves_nothing(server, tmp_path):
    (tmp_path / "a.tif.part").write_bytes(b"other")
    with pytest.raises(InputError, match="md5"):
        download(server.url, tmp_path / "a.tif")
    assert not list(tmp_path.iterdir())


def test_the_workflow_fetches_only_absent_files_and_then_has_nothing_to_do(server, new_lab):
    lab = new_lab(rows_of(["cs2", "nz20"]), download=server.url, models={}).generate()
    for name in ("s1_cs2.tif", "shapes.json"):
        server.files[name] = (lab.folder / name).read_bytes()
        (lab.folder / name).unlink()
    assert len([job for job in lab.run("tables") if job.startswith("download_slide")]) == 2
    assert lab.table("slides")["annotated"].all() and lab.run("tables") == set()
