"""Threads and forked children that write and read every format in one folder, all at once.

Usage: soak.py FOLDER ROUNDS. A hang ends it with every thread's stack, and a wrong value with an exception.
"""

import faulthandler
import itertools
import os
import signal
import sys
import threading
import traceback
import warnings
from concurrent.futures import ThreadPoolExecutor

from numpy.testing import assert_array_equal
from support import patches

import slic_rs

ENDINGS = [".npy", ".tif", ".ome.tif", ".h5", ".nxs", ".zarr", ".ome.zarr", ".nii", ".nii.gz", ".mrc"]
# Each worker has files of its own, and a dataset in each container that all of them share.
NAMES = [*(f"{{}}{ending}" for ending in ENDINGS), "shared.h5:/{}", "shared.zarr:/{}"]
THREADS = 3
PATIENCE = 60
IMAGE = patches((6, 16, 20))
LABELS = slic_rs.segment(IMAGE, n_segments=12).labels


def one_round(worker, number, source):
    """Writes labels, by turns from an array and from file to file, and reads them back."""
    name = NAMES[number % len(NAMES)].format(worker)
    if number // len(NAMES) % 2:
        slic_rs.segment_file("image.zarr", name, n_segments=12, device="cpu")
    else:
        slic_rs.write_labels(name, slic_rs.segment(source, n_segments=12, device="cpu"))
    assert_array_equal(slic_rs.read_image(name), LABELS)


def in_a_child(work):
    child = os.fork()
    if child == 0:
        try:
            faulthandler.register(signal.SIGALRM, chain=True)
            signal.alarm(PATIENCE)
            work()
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    _, status = os.waitpid(child, 0)
    assert status == 0, f"a child ended with status {status}"


def soak(rounds):
    """Returns how many rounds the threads took, and how many the children."""
    slic_rs.write_image("image.zarr", IMAGE)
    source = slic_rs.open_image("image.zarr")
    has_ended = threading.Event()

    def keep_busy(thread):
        for number in itertools.count(5 * thread):
            one_round(f"thread{thread}", number, source)
            if has_ended.is_set():
                return number + 1 - 5 * thread

    with ThreadPoolExecutor(THREADS) as pool:
        threads = [pool.submit(keep_busy, thread) for thread in range(THREADS)]
        try:
            for number in range(rounds):
                faulthandler.dump_traceback_later(2 * PATIENCE, exit=True)
                in_a_child(lambda: one_round("child", number, source))  # noqa: B023
        finally:
            has_ended.set()
    faulthandler.cancel_dump_traceback_later()
    assert not [name for name in os.listdir() if name.startswith(".")], "a temporary file is left"
    return sum(thread.result() for thread in threads), rounds


if __name__ == "__main__":
    # Writers do wait for each other here, and Python warns of a fork beside threads.
    warnings.simplefilter("ignore")
    os.chdir(sys.argv[1])
    print(*soak(int(sys.argv[2])))
