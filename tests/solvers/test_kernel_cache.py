"""Kernels answer whatever state their cache is in, and use it wherever they can read it."""

import errno
import runpy
import tempfile

import pytest
from numba.core import caching, config

SOURCE = (
    "from gapweight.solvers.compiled import kernel\n@kernel\ndef scaled(x):\n    return {} * x\n"
)


@pytest.fixture
def install(tmp_path, monkeypatch):
    monkeypatch.setattr(config, "CACHE_DIR", "")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "home"))
    (tmp_path / "install").mkdir()
    (tmp_path / "install/module.py").write_text(SOURCE.format(2))
    return tmp_path / "install"


def call(install):
    """What a new process would get, and whether it had to compile."""
    scaled = runpy.run_path(str(install / "module.py"), run_name="__main__")["scaled"]
    return scaled(3), "compiled" if scaled.stats.cache_misses else "loaded"


def make_read_only(folder, monkeypatch):
    """Permissions would not bind root."""
    create = tempfile.TemporaryFile

    def refuse(dir):
        if dir.startswith(str(folder)):
            raise OSError(errno.EROFS, "Read-only file system")
        return create(dir=dir)

    monkeypatch.setattr(tempfile, "TemporaryFile", refuse)


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("kept", [0, 40])
def test_a_file_that_was_cut_short_is_replaced(install, suffix, kept):
    call(install)
    [file] = install.rglob(f"*.{suffix}")
    file.write_bytes(file.read_bytes()[:kept])
    assert [call(install), call(install)] == [(6, "compiled"), (6, "loaded")]


def test_a_disk_that_fills_fails_no_call_and_revives_no_old_code(install, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    call(install)
    (install / "module.py").write_text(SOURCE.format(10))
    monkeypatch.setattr(caching.IndexDataCacheFile, "_save_data", full)
    assert [call(install), call(install)] == [(30, "compiled")] * 2


@pytest.mark.parametrize("chosen", [False, True], ids=["beside the source", "NUMBA_CACHE_DIR"])
@pytest.mark.parametrize("writable_home", [False, True])
def test_a_read_only_cache_is_used(install, monkeypatch, chosen, writable_home):
    monkeypatch.setattr(config, "CACHE_DIR", str(install / "kernels") if chosen else "")
    call(install)
    make_read_only(install if writable_home else install.parent, monkeypatch)
    assert call(install) == (6, "loaded")


def test_a_read_only_install_without_a_cache_keeps_one_in_the_home(install, monkeypatch):
    make_read_only(install, monkeypatch)
    assert [call(install), call(install)] == [(6, "compiled"), (6, "loaded")]


def test_a_chosen_folder_that_can_be_written_is_the_only_one_read(install, monkeypatch):
    call(install)
    monkeypatch.setattr(config, "CACHE_DIR", str(install.parent / "chosen"))
    assert call(install) == (6, "compiled")
