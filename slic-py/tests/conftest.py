"""Tests of the installed package. One that needs a GPU, or a library that is missing, shows as skipped."""

import functools
import os
import signal

import pytest

import slic_rs

# JAX would take three quarters of the GPU.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
# A shell starts background jobs with Ctrl-C ignored, and the tests that send it would then wait for their whole jobs.
signal.signal(signal.SIGINT, signal.default_int_handler)


@functools.cache
def why_no_gpu():
    try:
        slic_rs.gpus()
    except slic_rs.DeviceUnavailableError as error:
        return str(error)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and why_no_gpu():
        pytest.skip(why_no_gpu())


@pytest.fixture(params=["cpu", pytest.param("cuda:0", marks=pytest.mark.gpu)])
def device(request):
    return request.param


@pytest.fixture
def no_gpu():
    if not why_no_gpu():
        pytest.skip("this machine has a GPU")
