"""What PyTorch, CuPy and JAX need of a guest. Stand-ins on the host play the cases that need two GPUs."""

import contextlib
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import patches, photo, run_python

import slic_rs
from slic_rs import InputError, _kinds, _native, regions, segment


class Cards:
    """Two pretend GPUs, whose memory is the host's."""

    def __init__(self):
        self.current, self.emptied, self.versions = 0, 0, []

    @contextlib.contextmanager
    def made_current(self, number):
        earlier, self.current = self.current, number
        yield
        self.current = earlier

    def empty_cache(self):
        self.emptied += 1


def pretend_libraries(cards):
    class Device(int):
        """CuPy's is a context."""

        id = property(int)

        def __enter__(self):
            self.context = cards.made_current(self)
            self.context.__enter__()

        def __exit__(self, *error):
            self.context.__exit__(*error)

    class OnCard:
        is_cuda, requires_grad = True, False

        def __init__(self, array, device):
            self.array, self.device = array, Device(device)
            self.shape, self.dtype, self.strides = array.shape, array.dtype, array.strides

        def __dlpack__(self, **arguments):
            if cards.current != self.device:
                raise BufferError("can't export an array on a device that is not the current one")
            return self.array.__dlpack__(**arguments)

        def __dlpack_device__(self):
            return self.array.__dlpack_device__()

    class Tensor(OnCard):
        is_neg = is_inference = staticmethod(lambda: False)

        def get_device(self):
            return self.device

    class CupyArray(OnCard):
        def copy(self):
            return CupyArray(self.array.copy(), cards.current)

    torch = SimpleNamespace(Tensor=Tensor, uint32=np.uint32, int32=np.int32)
    torch.empty = lambda shape, dtype, device: Tensor(np.empty(shape, dtype), device)
    torch.autograd = SimpleNamespace(graph=SimpleNamespace(increment_version=cards.versions.append))
    torch.cuda = SimpleNamespace(current_device=lambda: cards.current, device=cards.made_current)
    torch.cuda.empty_cache, torch.cuda.OutOfMemoryError = cards.empty_cache, type("Full", (RuntimeError,), {})

    pool = SimpleNamespace(free_all_blocks=cards.empty_cache)
    cupy = SimpleNamespace(ndarray=CupyArray, is_available=lambda: True, get_default_memory_pool=lambda: pool)
    cupy.empty = lambda shape, dtype: CupyArray(np.empty(shape, dtype), cards.current)
    runtime = SimpleNamespace(getDevice=lambda: cards.current)
    cupy.cuda = SimpleNamespace(
        runtime=runtime, Device=cards.made_current, memory=SimpleNamespace(OutOfMemoryError=MemoryError)
    )
    return {"torch": (torch, Tensor), "cupy": (cupy, CupyArray)}


@pytest.fixture(params=["torch", "cupy"])
def pretend(request, monkeypatch):
    """The cards, and the class of the one library that seems to be imported."""
    cards = Cards()
    module, array_class = pretend_libraries(cards)[request.param]
    for name in "torch", "cupy":
        monkeypatch.delitem(sys.modules, name, raising=False)
    monkeypatch.setitem(sys.modules, request.param, module)
    yield SimpleNamespace(name=request.param, cards=cards, array=array_class)
    _kinds.foreign_kind.cache_clear()


def test_an_array_is_exported_under_its_own_device(pretend):
    image, expected = pretend.array(photo()[::-1], 1), segment(photo()[::-1]).labels
    labels = segment(image, mask=None).labels
    out = segment(image, out=pretend.array(np.zeros((48, 64), np.int32), 1)).labels
    relabelled = regions(labels).relabel()
    for result in labels, out, relabelled:
        assert result.device == 1
        assert_array_equal(result.array, expected)
    assert pretend.cards.current == 0
    assert pretend.cards.versions == ([out] if pretend.name == "torch" else [])


@pytest.mark.parametrize("failures", [0, 1, 2])
def test_a_librarys_cache_is_emptied_once_when_memory_runs_out(pretend, failures, monkeypatch):
    real, may_fall_back = _native.segment, []

    def short_of_memory(*arguments):
        may_fall_back.append(arguments[-1])
        if len(may_fall_back) <= failures:
            raise slic_rs.OutOfMemoryError("out of memory")
        return real(*arguments)

    monkeypatch.setattr(_native, "segment", short_of_memory)
    with pytest.raises(slic_rs.OutOfMemoryError) if failures == 2 else contextlib.nullcontext():
        assert segment(photo()).count > 0
    assert (pretend.cards.emptied, may_fall_back) == ((1, [False, True]) if failures else (0, [False]))


FILL_THE_CACHE = {
    "torch": "torch.empty(torch.cuda.mem_get_info()[0] - (24 << 20), dtype=torch.uint8, device='cuda')",
    "cupy": "cupy.empty(cupy.cuda.Device().mem_info[0] - (24 << 20), 'u1')",
}


@pytest.mark.gpu
@pytest.mark.parametrize("name", FILL_THE_CACHE)
def test_a_cache_that_holds_the_card_is_emptied(name):
    pytest.importorskip(name)
    said = run_python(f"""
        import numpy as np, slic_rs, {name}
        from support import patches

        scan = patches((16, 2048, 2048))
        image = {name}.asarray(scan{", device='cuda'" * (name == "torch")})
        slic_rs.segment(image[:8, :64, :64])
        results = []
        for call in (lambda: slic_rs.segment(image), lambda: slic_rs.segment(scan)):
            {FILL_THE_CACHE[name]}
            results.append(call())
        {FILL_THE_CACHE[name]}
        print(len(slic_rs.regions(results[0])) == results[1].count, results[1].summary.device)
    """)
    assert said == "True cuda:0\n"


@pytest.mark.parametrize("call", ["segment", "paint", "relabel", "coarsen"])
def test_autograd_learns_that_out_was_written_to(call, device):
    torch = pytest.importorskip("torch")
    image = torch.from_numpy(patches((48, 64))).to(device)
    found = regions(segment(image))
    out = torch.ones(image.shape, dtype=torch.float32 if call == "paint" else torch.int32, device=device)
    if call == "coarsen":
        out = out.view(torch.uint32)
    weights = torch.ones(image.shape, device=device, requires_grad=True)
    loss = (weights * (out.view(torch.int32) if call == "coarsen" else out)).sum()
    write = {
        "segment": lambda: segment(image, out=out),
        "paint": lambda: found.paint(np.ones(len(found), np.float32), out=out),
        "relabel": lambda: found.relabel(out=out),
        "coarsen": lambda: found.coarsen(image, count=3, out=out),
    }[call]
    version = out._version
    write()
    assert out._version > version
    if call != "coarsen":
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            loss.backward()
    with torch.inference_mode():
        out = out.clone()
        write()


def test_jax_without_x64_keeps_large_numbers():
    jnp = pytest.importorskip("jax.numpy")
    assert jnp.asarray(np.int64([1])).dtype == np.int32
    large = np.uint32([[5, 2**31 + 7, 2**32 - 2]])
    found = regions(jnp.asarray(large))
    assert_array_equal(np.asarray(found.ids), large[0], strict=True)
    assert found.majority(large).values.tolist() == large[0].tolist()
    assert found.paint(large[0].astype(np.int64)).tolist() == large.tolist()
    assert found.paint([0.5, 1, 2]).tolist() == [[0.5, 1, 2]]
    assert regions(jnp.asarray([[1, 2]])).ids.dtype == np.int32
    for values, fill in ([1, 2, 2**40], 0), (large[0].astype(np.int64), -1):
        with pytest.raises(InputError, match="jax_enable_x64"):
            found.paint(values, fill)
