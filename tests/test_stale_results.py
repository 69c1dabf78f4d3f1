"""The rules that keep results current, one by one. test_random_histories.py tries them together."""

import os
import py_compile
import resource
import shutil
import signal
import subprocess
import sys
import time
from contextlib import chdir, contextmanager
from pathlib import Path

import in_process
import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.numpy import save_file
from test_random_histories import FACTORY, History

from scanshift.base import file_identity
from scanshift.base.bookkeeping import read_book, write_book
from scanshift.base.file_identity import LEDGER, Ledger, sample
from scanshift.base.slide_cache import Entry, SlideCache
from scanshift.base.storage import read_json, whole, write_json
from scanshift.models.programs import open_program
from scanshift.pipeline.freshness.precision import mend_precision
from scanshift.pipeline.planning import paths
from scanshift.slides import annotations
from scanshift.slides.arrays import PixelStore
from scanshift.slides.streaming import Stream

UNSAMPLED = 20_000  # a place in a file of a megabyte


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    monkeypatch.setattr(file_identity, "LARGE_SLIDE", file_identity.WHOLE)
    monkeypatch.setattr(sys, "path", list(sys.path))


def large(name, mark=0):
    content = bytearray(name.encode().ljust(2**20))
    content[UNSAMPLED] = mark
    Path(name).write_bytes(content)


def identities(home="."):
    """Of the two files in the working directory, as a run in `home` notes them."""
    ledger = Ledger(os.path.abspath(home))
    found = {"slide": ledger.identity("slide", is_slide=True), "weights": ledger.identity("weights")}
    ledger.save()
    return found


def go(how):
    how(os.getcwd(), there := f"{os.getcwd()}+")
    os.chdir(there)


def copy_with_new_times(source, target):
    shutil.copytree(source, target, copy_function=shutil.copy)


@pytest.mark.parametrize("home", [".", "out"])
@pytest.mark.parametrize("how", [os.rename, shutil.copytree, copy_with_new_times])
def test_files_keep_their_identity_as_they_move_and_never_get_an_earlier_one_back(how, home):
    large("slide"), large("weights")
    first, sampled = identities(home), sample("slide")
    large("slide", 1), large("weights", 1)
    edited = identities(home)
    assert sample("slide") == sampled and set(first.values()).isdisjoint(edited.values())
    go(how)
    assert identities(home) == edited
    Path(home, LEDGER).write_bytes(b"")
    assert identities(home)["slide"] != first["slide"]


@pytest.mark.parametrize("how", [os.rename, shutil.copytree, copy_with_new_times])
def test_an_edit_right_after_a_move_is_seen_but_in_a_large_slide_whose_copy_lost_all_times(how):
    large("slide"), large("weights")
    Path("shapes").write_text("{}")
    first, ledger = identities(), Ledger(os.getcwd())
    ledger.identity("shapes"), ledger.save()
    go(how)
    large("slide", 1), large("weights", 1)
    now = identities()
    assert now["weights"] != first["weights"]
    assert (now["slide"] == first["slide"]) == (how is copy_with_new_times)


def test_a_file_that_the_release_only_sampled_keeps_its_identity_until_any_byte_changes():
    large("slide"), large("weights")
    then = {}
    for name in ("slide", "weights"):
        own = os.stat(name)
        then[name] = [os.path.abspath(name), own.st_size, own.st_mtime_ns, own.st_ctime_ns, sample(name), name]
    write_json(LEDGER, {"files": then})
    assert identities() == {"slide": "slide", "weights": "weights"}
    large("weights", 1)
    os.utime("weights", ns=(0, then["weights"][2]))
    assert identities()["weights"] != "weights"


def each_damage(path):
    good = path.read_bytes()
    for place in range(len(good)):
        for damaged in (good[:place], good[:place] + bytes([good[place] ^ 1 << place % 8]) + good[place + 1 :]):
            path.write_bytes(damaged)
            yield


def test_bookkeeping_that_is_cut_or_has_a_bit_flipped_anywhere_reads_as_it_was_or_as_absent():
    write_book("book.json", content := {"lineage": "5f", "files": {"a": [1, 2]}})
    for _ in each_damage(Path("book.json")):
        found = read_book("book.json", "lineage", "files")
        assert not found or {key: found[key] for key in content} == content


def test_an_entry_that_is_cut_or_has_a_bit_flipped_anywhere_reads_as_it_was_or_as_absent():
    cache = SlideCache(Path())
    cache.put("entry.npz", Entry({"a": 1}, {"x": np.arange(3), "y": np.ones(2)}))
    for _ in each_damage(Path("entry.npz")):
        if entry := cache.get("entry.npz"):
            assert entry.about == {"a": 1} and [own.tolist() for own in entry.arrays.values()] == [[0, 1, 2], [1, 1]]
        assert cache.has("entry.npz") == bool(entry)


def test_a_damaged_record_of_the_precision_is_mended_from_the_jobs_that_ran():
    write_json(paths.ENCODING.at(encoder="e", scanner="a"), {"jobs": [{"precision": "bf16"}]})
    Path(paths.PRECISION).parent.mkdir()
    Path(paths.PRECISION).write_bytes(b"")
    mend_precision()
    assert read_json(paths.PRECISION) == {"precision": "bf16"}


@pytest.fixture
def history():
    history = History(Path("study").absolute(), 0)
    pd.DataFrame(history.rows).to_csv(history.folder / "slides.csv", index=False)
    sys.modules.pop("history_nets", None)
    with chdir(history.folder / "out"):
        yield history


def run(history, *rules, meanwhile=lambda: None):
    planner, _ = in_process.start(history.folder / "study.yaml")
    kinds = tuple(kind for kind in in_process.COSTLY if kind.rule in rules)
    in_process.due(planner, kinds)
    meanwhile()
    return in_process.run(planner, kinds)


@pytest.mark.parametrize(
    ("edit", "rule", "named"),
    [
        ("swap_labels", "tile", ".geojson"),
        ("retrain_the_head", "import_model", "own.safetensors"),
        ("edit_the_factory", "download_weights", "history_nets.py"),
    ],
)
def test_a_file_that_is_edited_after_the_run_was_planned_fails_the_job_by_name(history, capsys, edit, rule, named):
    with pytest.raises(SystemExit):
        run(history, rule, meanwhile=getattr(history, edit))
    assert f"{named} changed during the run" in capsys.readouterr().err
    assert run(history, rule) == {rule}


def test_a_factory_that_is_edited_after_its_weights_were_stored_encodes_nothing(history, capsys):
    run(history, "tile", "pixels", "download_weights")
    sys.modules.pop("history_nets")
    with pytest.raises(SystemExit):
        run(history, "encode", meanwhile=history.edit_the_factory)
    assert "history_nets.py changed" in capsys.readouterr().err and not Path("results/cache/outputs").exists()


def test_an_edit_that_is_undone_right_after_it_was_read_leaves_nothing_in_the_cache(history, monkeypatch):
    read, row = annotations.read_annotations, history.rows[0]

    def read_the_edit(path, *others):
        history.annotate(row, ["tumor ", "tumor "])
        time.sleep(0.02)  # the file system's clock ticks every few milliseconds
        try:
            return read(path, *others)
        finally:
            history.annotate(row, ["benign", "tumor "])

    with monkeypatch.context() as patched, pytest.raises(SystemExit):
        patched.setattr(annotations, "read_annotations", read_the_edit)
        run(history, "tile")
    run(history, "tile")
    assert set(pd.read_parquet("results/patches/a.parquet").query("specimen == 's0'")["label"]) == {"benign", "tumor"}


def test_a_damaged_store_is_mended_from_the_slide_and_the_others_are_not_decoded(history, monkeypatch):
    run(history, "tile", "pixels")
    good = np.load(store := "results/patches/a.npy")
    np.load(store, mmap_mode="r+")[5, 3, 3] ^= 1
    decoded, apply = [], Stream.apply
    monkeypatch.setattr(Stream, "apply", lambda self, parts, *rest: decoded.extend(parts) or apply(self, parts, *rest))
    assert run(history, "tile", "pixels") == {"pixels"}
    assert np.array_equal(PixelStore(store)[np.arange(len(good))], good)
    assert [part.paths for part in decoded] == [["a1.tif"]]


def test_a_factory_runs_as_its_source_is_whatever_its_bytecode_says():
    (source := Path("edited_net.py")).write_text(FACTORY.format(1))
    py_compile.compile(source)
    before = source.stat()
    source.write_text(FACTORY.format(0))
    os.utime(source, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert not open_program(factory=f"{os.getcwd()}/edited_net:Colours")(torch.rand(1, 3, 4, 4))[0, 3:].any()


@contextmanager
def files_of_at_most(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def by_torch(path):
    with path.open("wb") as stream:
        torch.save(torch.zeros(10**5), stream)


@pytest.mark.parametrize("write", [by_torch, lambda path: save_file({"a": np.zeros(10**5)}, path)])
def test_a_write_that_finds_no_room_is_the_disks_error_whatever_the_library_calls_it(write):
    with pytest.raises(OSError, match="File too large"), files_of_at_most(10**4), whole("weights") as scratch:
        write(scratch)
    assert not os.listdir()


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGHUP, signal.SIGTERM])
def test_job_servers_leave_no_sockets_when_their_run_is_killed_or_its_terminal_closes(tmp_path_factory, ending):
    program = """
import time
from scanshift.pipeline.warm import launch, servers
with servers.job_servers() as addresses:
    for address in addresses.split(":"):
        launch.ask(address, ["absent.py"])  # which waits until the server is up
    print(flush=True)
    time.sleep(100)
"""
    folder = tmp_path_factory.mktemp("t")
    options = {"env": os.environ | {"TMPDIR": str(folder)}, "stdout": subprocess.PIPE, "start_new_session": True}
    with subprocess.Popen(["env", "--default-signal", sys.executable, "-c", program], **options) as main:
        main.stdout.readline()
        assert list(folder.glob("*/networks"))
        (os.kill if ending == signal.SIGKILL else os.killpg)(main.pid, ending)
        main.stdout.read()  # until the servers have ended too
    assert not list(folder.iterdir())


@pytest.mark.parametrize("locked", [".", "results"])
def test_a_run_in_a_read_only_folder_says_where_else_it_can_write(locked):
    Path("study.yaml").write_text("slides: slides.csv")
    Path(locked).mkdir(exist_ok=True)
    Path(locked).chmod(0o555)
    as_a_user = [] if os.geteuid() else ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"]
    command = [*as_a_user, sys.executable, "-m", "scanshift", "run", "study.yaml"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 2 and "Permission denied. Add `--out DIR`" in done.stderr
    assert "Traceback" not in done.stderr
