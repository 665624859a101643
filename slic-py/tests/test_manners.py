"""Threads, signals, forks, other libraries, and the command."""

import doctest
import os
import re
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import patches, photo, run_command, run_python, slic_command

import slic_rs
from slic_rs import _engine, _native, segment

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="it needs Linux")


def test_progress(capsys, device):
    seen = []
    segment(photo(), progress=seen.append, device=device)
    fractions = [progress.fraction for progress in seen]
    assert fractions == sorted(fractions) and fractions[-1] == 1 and "assign" in {progress.stage for progress in seen}
    segment(photo(), progress=True, device=device)
    assert re.fullmatch(r"(\rslic: +\d+%){2,}\rslic: 100%\n", capsys.readouterr().err)


def test_a_callback_cancels_by_raising_and_may_use_the_engine(device):
    engine, inner = slic_rs.Engine(device), []

    def cancel(_):
        inner.append(engine.segment(photo()).labels)
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        engine.segment(photo(), progress=cancel)
    assert_array_equal([engine.segment(photo()).labels], inner)


@on_linux
def test_ctrl_c_from_another_thread_cancels(device):
    """The timer needs the GIL, and the job would run for a minute or more."""
    image, out = patches((128, 256, 256)), np.zeros((128, 256, 256), np.uint32)
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        segment(image, max_num_iter=100_000, out=out, device=device)
    assert not out.any()


def test_threads_share_an_engine(device):
    engine, images = slic_rs.Engine(device), [photo(seed) for seed in range(24)]
    regions = engine.regions(segment(photo()))

    def work(image):
        return engine.segment(image).labels, segment(image, device=device).labels, regions.pool(image)

    with ThreadPoolExecutor(6) as pool:
        np.testing.assert_equal(list(pool.map(work, images)), [work(image) for image in images])


FORK = """
    import multiprocessing, threading, numpy as np, slic_rs
    from support import patches

    image, engine = patches((600, 600), channels=3), slic_rs.Engine({device!r})
    engine.device  # To answer, "auto" opens any GPU.
    slic_rs.write_image({path!r}, image)
    file = slic_rs.open_image({path!r})

    def work(_=None):
        regions = engine.regions(engine.segment(file, merge="similar"))
        slic_rs.write_labels({path!r} + f"{{_}}.zarr", regions.relabel())
        return regions.table(image, axes=True), slic_rs.slic(image, mode="fast", device={device!r})

    def refusal(call):
        try:
            eval(call)
        except slic_rs.SlicError as error:
            return str(error)

    def keep_busy():
        while not done.is_set():
            engine.segment(file)

    expected, regions, done = work(), engine.regions(image[..., 0]), threading.Event()
    threading.Thread(target=keep_busy).start()
    try:
        with multiprocessing.get_context("fork").Pool(2) as pool:
            np.testing.assert_equal(pool.map(work, range(2)), [expected] * 2)
            print(*pool.map(refusal, ["regions.shapes()", "slic_rs.Engine('cuda')"]))
    finally:
        done.set()
"""


@on_linux
def test_a_forked_child_works(device, tmp_path):
    said = run_python(FORK.format(device=device.replace("cuda:0", "auto"), path=str(tmp_path / "image.zarr")))
    assert "call regions() again" in said
    assert device == "cpu" or '"spawn"' in said


@on_linux
def test_threads_and_forks_write_and_read_every_format(tmp_path):
    """`SLIC_SOAK_ROUNDS` sets how many children there are."""
    rounds = os.environ.get("SLIC_SOAK_ROUNDS", "48")
    done = subprocess.run([sys.executable, Path(__file__).with_name("soak.py"), tmp_path, rounds], capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    of_threads, of_children = map(int, done.stdout.split())
    assert of_threads >= 3 and of_children == int(rounds)


@on_linux
def test_the_extension_neither_exports_nor_needs_the_drivers_symbols():
    listing = subprocess.run(["readelf", "-W", "--dyn-syms", "-d", _native.__file__], capture_output=True, text=True)
    assert "PyInit__native" in listing.stdout
    assert re.findall(r"\bcu[A-Z]\w+|libcuda|libpython", listing.stdout) == []


@pytest.mark.gpu
@pytest.mark.parametrize("first", ["ours", "theirs"])
def test_beside_pytorch_and_cupy_in_either_order(first):
    """Each is loaded globally, which is when symbols can clash, and has used the GPU before the other is loaded."""
    pytest.importorskip("torch"), pytest.importorskip("cupy")
    said = run_python(f"""
        import ctypes, numpy as np
        from support import photo

        def ours():
            import slic_rs._native
            ctypes.CDLL(slic_rs._native.__file__, ctypes.RTLD_GLOBAL)
            return slic_rs.segment(photo(), device="cuda").labels

        def theirs():
            ctypes.CDLL("libcuda.so.1", ctypes.RTLD_GLOBAL)
            import cupy, torch
            return torch.from_numpy(photo()).cuda().clone(), cupy.asarray(photo()).copy()

        {first}()
        images, expected = theirs(), ours()
        import slic_rs
        print([slic_rs.segment(image).labels.tolist() == expected.tolist() for image in images])
    """)
    assert said == "[True, True]\n"


def test_importing_loads_only_what_is_used():
    said = run_python("""
        import sys, slic_rs._command
        print("numpy" in sys.modules)
        from slic_rs import *
        segment([[0, 9], [0, 9]])
        print({"skimage", "scipy", "pandas", "torch", "h5py", "zarr", "dask"} & set(sys.modules))
    """)
    assert said == "False\nset()\n"
    assert set(slic_rs.__all__) <= set(dir(slic_rs))


def test_docstrings():
    assert [name for name in slic_rs.__all__ if not getattr(slic_rs, name).__doc__] == []
    failed, attempted = doctest.testmod(_engine)
    assert failed == 0 < attempted


def test_the_command():
    assert run_command("--version") == f"slic {slic_rs.__version__}\n"
    refused = subprocess.run([slic_command(), "info", "none.tif"], capture_output=True, text=True)
    assert (refused.returncode, refused.stderr.startswith("error: none.tif")) == (1, True)
