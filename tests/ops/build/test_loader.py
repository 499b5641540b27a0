"""The loader, on a stand-in source that compiles in a moment."""

import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
from filelock import FileLock

from fedgraph.errors import InputError
from fedgraph.ops.build import extension, loader, toolchain
from fedgraph.ops.build.extension import Extension
from fedgraph.ops.build.loader import BuildError

STAND_IN = """
#include <Python.h>
#include "answer.h"
#define JOIN_EXPANDED(a, b) a##b
#define JOIN(a, b) JOIN_EXPANDED(a, b)

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "stand_in", nullptr, -1};

PyMODINIT_FUNC JOIN(PyInit_, TORCH_EXTENSION_NAME)() {
  PyObject* module = PyModule_Create(&definition);
  PyModule_AddIntConstant(module, "answer", ANSWER);
#ifdef __AVX2__
  PyModule_AddIntConstant(module, "avx2", 1);
#endif
  return module;
}
"""


def load():
    return loader.load_extension.__wrapped__("cpu")


@pytest.fixture
def sources(tmp_path, monkeypatch):
    folder = tmp_path / "my package" / "csrc" / "cpu"
    folder.mkdir(parents=True)
    (folder / "module.cpp").write_text(STAND_IN)
    (folder / "answer.h").write_text("#define ANSWER 42\n")
    monkeypatch.setattr(loader, "bundled_dir", lambda name: folder.parents[1] / name)
    monkeypatch.setattr(loader, "PREBUILT", tmp_path / "prebuilt")
    monkeypatch.setenv("FEDGRAPH_CACHE", str(tmp_path / "my cache"))
    monkeypatch.delenv("FEDGRAPH_ISA", raising=False)
    return folder


@pytest.fixture
def builds(monkeypatch):
    calls = []

    def counted(*arguments):
        calls.append(arguments)
        return extension.build(*arguments)

    monkeypatch.setattr(loader, "build", counted)
    return calls


def start_loading(sources, **environment):
    script = (
        "import logging, pathlib, sys; from fedgraph.ops.build import loader;"
        "logging.basicConfig(level='INFO'); loader.bundled_dir = lambda name: pathlib.Path(sys.argv[1]);"
        "print(loader.load_extension('cpu').answer)"
    )
    return subprocess.Popen(
        [sys.executable, "-c", script, sources.parent],
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    )


def test_builds_once_and_again_when_a_header_changes(sources, builds):
    environment = dict(os.environ)
    assert (load().answer, load().answer, len(builds)) == (42, 42, 1)
    assert dict(os.environ) == environment
    assert sorted(path.name for path in sources.iterdir()) == ["answer.h", "module.cpp"]
    (sources / "answer.h").write_text("#define ANSWER 43\n")
    assert (load().answer, len(builds)) == (43, 2)


def test_the_name_changes_with_torch_python_and_the_instruction_set(monkeypatch):
    names = {Extension("cpu", target, {}).name for target in ("avx2", "generic")}
    monkeypatch.setattr(torch, "__version__", "9.9")
    names.add(Extension("cpu", "avx2", {}).name)
    monkeypatch.setattr(extension.sysconfig, "get_config_var", lambda name: ".cpython-399.so")
    names.add(Extension("cpu", "avx2", {}).name)
    assert len(names) == 4


def test_another_compiler_builds_again(sources, builds, monkeypatch):
    load()
    newer = toolchain.Tool(toolchain.find_compiler().path, "g++ 99")
    monkeypatch.setattr(loader, "find_compiler", lambda: newer)
    load()
    assert len(builds) == 2


@pytest.mark.skipif("avx2" not in toolchain.usable_instruction_sets(), reason="needs AVX2")
def test_an_instruction_set_can_be_forced(sources, monkeypatch):
    assert hasattr(load(), "avx2")
    monkeypatch.setenv("FEDGRAPH_ISA", "generic")
    assert not hasattr(load(), "avx2")
    for name, message in (("neon", "cannot run here"), ("avx-512", "Did you mean 'avx512'")):
        monkeypatch.setenv("FEDGRAPH_ISA", name)
        with pytest.raises(InputError, match=message):
            load()


def test_ninja_is_found_off_path_and_torch_under_a_path_with_spaces(sources, tmp_path, monkeypatch):
    from torch.utils import cpp_extension

    tools = tmp_path / "tools"
    tools.mkdir()
    for name in ("as", "ld", "which", toolchain.find_compiler().path.name):
        (tools / name).symlink_to(shutil.which(name))
    (tmp_path / "my torch").symlink_to(cpp_extension.TORCH_LIB_PATH)
    monkeypatch.setattr(cpp_extension, "TORCH_LIB_PATH", str(tmp_path / "my torch"))
    monkeypatch.setenv("PATH", str(tools))
    assert shutil.which("ninja") is None
    assert load().answer == 42


@pytest.mark.parametrize(
    ("variable", "message"), [("PATH", "No C.. compiler .* Install one"), ("CXX", "Correct or unset CXX")]
)
def test_no_compiler(sources, tmp_path, monkeypatch, variable, message):
    monkeypatch.delenv("CXX", raising=False)
    monkeypatch.setenv(variable, str(tmp_path / "nothing"))
    with pytest.raises(BuildError, match=message):
        load()


def test_a_compile_error_is_one_line_and_a_log(sources, tmp_path):
    (sources / "answer.h").write_text("#error no answer\n")
    with pytest.raises(BuildError, match=r"answer\.h.*no answer.*build\.log") as raised:
        load()
    assert "\n" not in str(raised.value)
    assert "FAILED" in next(tmp_path.glob("my cache/kernels/*/build.log")).read_text()


def test_an_unwritable_cache_is_named(sources, monkeypatch):
    monkeypatch.setenv("FEDGRAPH_CACHE", str(sources / "answer.h"))
    with pytest.raises(BuildError, match="Set FEDGRAPH_CACHE"):
        load()


@pytest.mark.parametrize(
    "damage",
    [lambda whole: whole[: len(whole) // 3], lambda whole: whole[:4096].ljust(len(whole), b"\0")],
    ids=["cut-off", "zeroed"],
)
def test_a_damaged_library_is_replaced_without_being_imported(sources, monkeypatch, caplog, damage):
    library = Path(load().__file__)
    whole = library.read_bytes()
    library.unlink()  # this process has it mapped, so it must not change in place
    library.write_bytes(damage(whole))
    imported, import_library = [], loader._import_library
    monkeypatch.setattr(loader, "_import_library", lambda path: imported.append(path) or import_library(path))
    assert load().answer == 42
    assert f"{library} is damaged" in caplog.text
    assert library not in imported
    assert not library.exists()


def test_a_complete_cache_is_only_read(sources, tmp_path):
    Path(load().__file__).with_name("build.lock").unlink(missing_ok=True)
    paths = [tmp_path / "my cache", *(tmp_path / "my cache").rglob("*")]
    for path in paths:
        os.utime(path, (0, 0))
    assert load().answer == 42
    assert not any(path.stat().st_mtime for path in paths)


def test_a_stalled_builder_is_not_waited_for(sources, monkeypatch, caplog):
    library = Path(load().__file__)
    library.unlink()
    monkeypatch.setattr(loader, "LOCK_TIMEOUT_SECONDS", 0.1)
    with ThreadPoolExecutor() as pool, FileLock(library.with_name("build.lock")):
        assert pool.submit(load).result().answer == 42
    assert "stalled" in caplog.text


def test_stale_locks_and_workspaces_are_harmless(sources):
    library = Path(load().__file__)
    library.unlink()
    workspace = library.parents[1] / "building-old"
    workspace.mkdir()
    for lock in (workspace / "lock", library.with_name("lock"), library.with_name("build.lock")):
        lock.touch()
    os.utime(workspace, (0, 0))
    assert load().answer == 42
    assert not workspace.exists()


def test_a_prebuilt_library_needs_no_compiler_and_must_match(sources, monkeypatch, caplog):
    target = toolchain.usable_instruction_sets()[-1]
    monkeypatch.setenv("FEDGRAPH_ISA", target)
    library = Path(load().__file__)
    monkeypatch.delenv("FEDGRAPH_ISA")
    shutil.copytree(
        library.parent, loader.PREBUILT / Extension("cpu", target, extension.read_sources(sources)).name
    )
    monkeypatch.setenv("CXX", "absent")
    assert Path(load().__file__).is_relative_to(loader.PREBUILT)
    monkeypatch.setattr(torch, "__version__", "9.9")
    with pytest.raises(BuildError, match=r"No C\+\+ compiler"):
        load()
    assert "built for another torch" in caplog.text


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_cuda_without_a_gpu():
    with pytest.raises(BuildError, match=r"without CUDA|no GPU"):
        loader.load_extension("cuda")


def test_gpu_code_is_built_for_the_oldest_capable_gpu(monkeypatch):
    capabilities = [(9, 0), (7, 5), (8, 6)]
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", capabilities.__len__)
    monkeypatch.setattr(torch.cuda, "get_device_capability", capabilities.__getitem__)
    architectures = toolchain.usable_gpu_architectures()
    assert (architectures[0], architectures[-1]) == ("sm_86", "sm_80")
    capabilities[:] = [(7, 5)]
    with pytest.raises(BuildError, match="Ampere"):
        toolchain.usable_gpu_architectures()


@pytest.mark.slow
def test_a_killed_build_then_two_at_once(sources, tmp_path):
    # The compiler hangs for the first process only, which is killed while it holds both locks.
    wrapper, started = tmp_path / "g++", tmp_path / "started"
    wrapper.write_text(
        '#!/bin/sh\nif [ "$1" = -MMD ] && [ -n "$STARTED" ]; then echo $$ > "$STARTED"; exec sleep 600; fi\n'
        f'exec {toolchain.find_compiler().path} "$@"\n'
    )
    wrapper.chmod(0o755)
    with start_loading(sources, CXX=str(wrapper), STARTED=str(started)) as victim:
        try:
            while not (started.exists() and started.read_text()):
                assert victim.poll() is None, victim.stdout.read()
                time.sleep(0.05)
        finally:
            victim.kill()
    try:
        assert any(tmp_path.glob("my cache/kernels/building-*/lock"))
        processes = [start_loading(sources, CXX=str(wrapper)) for _ in range(2)]
        outputs = [process.communicate(timeout=150)[0] for process in processes]
    finally:
        os.kill(int(started.read_text()), signal.SIGKILL)
    assert all(output.endswith("42\n") for output in outputs), outputs
    assert sum("Building" in output for output in outputs) == 1
