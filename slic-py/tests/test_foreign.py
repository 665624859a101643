"""Arrays that come through DLPack, on the host and on a GPU."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import disc, patches, photo

import slic_rs
from slic_rs import InputError, segment


class Bare:
    """An array of a library that has DLPack, and is unknown to the package."""

    def __init__(self, array):
        self.array, self.shape, self.dtype = array, array.shape, array.dtype

    def __dlpack__(self, stream=None):
        """As before DLPack 1.0."""
        return self.array.__dlpack__(stream=stream)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


class Plain(Bare):
    """One of a library that follows the array API standard too."""

    device = "cpu"
    uint32, int32, uint8 = np.uint32, np.int32, np.uint8

    def __array__(self, dtype=None, copy=None):
        return self.array

    def __array_namespace__(self):
        return self

    def zeros(self, shape, dtype, device):
        return Plain(np.zeros(shape, dtype))

    def asarray(self, values, device=None):
        return Plain(np.asarray(values))

    def astype(self, array, dtype):
        return Plain(array.array.astype(dtype))


class Library:
    """Makes arrays of one library on one device, and reads them back if they are of that kind."""

    def __init__(self, name, device):
        self.name, self.device, self.module = name, device, None if name == "plain" else pytest.importorskip(name)

    def make(self, array):
        if self.name == "torch":
            return self.module.from_numpy(array).to(self.device)
        if self.name == "jax":
            return self.module.device_put(array, self.module.devices(self.device.partition(":")[0])[0])
        return Plain(array) if self.name == "plain" else self.module.asarray(array)

    def read(self, array):
        model = self.make(np.zeros(1, np.uint8))
        assert (type(array), array.device) == (type(model), model.device)
        return array.cpu().numpy() if self.name == "torch" else array.get() if self.name == "cupy" else np.array(array)


def libraries(*names):
    on_cpu = [pytest.param((name, "cpu"), id=name) for name in names if name != "cupy"]
    on_gpu = [
        pytest.param((name, "cuda:0"), id=f"{name}-gpu", marks=pytest.mark.gpu) for name in names if name != "plain"
    ]
    return pytest.mark.parametrize("library", on_cpu + on_gpu, indirect=True)


@pytest.fixture
def library(request):
    return Library(*request.param)


@libraries("plain", "torch", "cupy", "jax")
@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int16, np.float16, np.float32])
def test_labels_are_of_the_images_kind(library, dtype):
    image, mask = photo() > 60 if dtype is bool else photo().astype(dtype), disc((48, 64))
    expected = segment(image, mask=mask, convert2lab=False, compactness=1, device="cpu").labels
    for given in (mask, library.make(mask)):
        result = segment(library.make(image), mask=given, convert2lab=False, compactness=1)
        assert_array_equal(library.read(result.labels), expected, strict=True)


@libraries("plain", "torch", "cupy", "jax")
def test_the_stand_ins_give_signed_labels(library):
    options = {"mask": disc((48, 64)), "start_label": 0, "n_segments": 9}
    assert_array_equal(library.read(slic_rs.slic(library.make(photo()), **options)), slic_rs.slic(photo(), **options))
    assert_array_equal(library.read(slic_rs.cuda_slic.slic(library.make(photo()))), slic_rs.cuda_slic.slic(photo()))


@libraries("torch", "cupy")
@pytest.mark.parametrize(
    ("view", "options"),
    [
        (lambda batch: batch, {"frames": 0}),
        (lambda batch: batch.swapaxes(1, 3), {"frames": 0, "channel_axis": 1}),
        (lambda batch: batch.swapaxes(0, 1), {"frames": 1}),
        (lambda batch: batch[1:, 3::2, 5:-5], {"frames": 0}),
        (lambda batch: batch[2].swapaxes(0, 2), {"channel_axis": 0, "channels": [2, 0]}),
        (lambda batch: batch[..., 1], {"crop": np.s_[:, 3:, :40], "channel_axis": None}),
    ],
    ids=["packed", "channels second", "frames second", "stepped", "picked", "cropped volume"],
)
def test_any_strides(library, view, options):
    batch = np.stack([photo(seed) for seed in range(4)]).astype(np.float32)
    result = segment(view(library.make(batch)), n_segments=20, **options)
    assert_array_equal(library.read(result.labels), segment(view(batch), n_segments=20, device="cpu", **options).labels)


@libraries("cupy")
def test_negative_and_zero_strides(library):
    for view in (lambda space, it: it[::-1], lambda space, it: space.broadcast_to(it[..., :1], it.shape)):
        labels = segment(view(library.module, library.make(photo()))).labels
        assert_array_equal(library.read(labels), segment(view(np, photo()), device="cpu").labels)


@libraries("torch", "cupy")
def test_out(library):
    out, image = library.make(np.zeros((48, 64), np.int32)), library.make(photo())
    assert segment(image, out=out).labels is out
    assert_array_equal(library.read(out), segment(photo()).labels)
    assert_array_equal(segment(image, out=np.zeros((48, 64), np.int64)).labels, library.read(out))
    with pytest.raises(InputError, match="C order"):
        segment(image, out=library.make(np.zeros((64, 48), np.int32)).T)
    with pytest.raises(InputError, match="shares memory"):
        segment(out[:], out=out)
    with pytest.raises(TypeError, match="out has the type"):
        segment(image, out=library.make(np.zeros((48, 64), np.float32)))


@libraries("plain", "torch", "cupy", "jax")
def test_regions_are_of_the_labels_kind(library):
    batch = np.stack([np.moveaxis(photo(seed), -1, 0) for seed in range(3)]).copy()
    found, expected = (
        slic_rs.regions(segment(each, frames=0, channel_axis=1, n_segments=12)) for each in (library.make(batch), batch)
    )
    means = library.read(found.pool(library.make(batch), channel_axis=1))
    assert_array_equal(means, expected.pool(batch, channel_axis=1).astype(means.dtype))
    assert_array_equal(library.read(found.adjacency().edges), expected.adjacency().edges)
    assert_array_equal(library.read(found.frame_offsets), expected.frame_offsets)
    colours = means.astype(np.uint8)
    assert_array_equal(library.read(found.paint(library.make(colours))), expected.paint(colours))
    assert_array_equal(library.read(found.relabel(5)), expected.relabel(5))
    assert_array_equal(found.table()["area"], expected.table()["area"], strict=True)


@libraries("torch")
def test_tensors_of_other_sorts(library):
    tensor = library.make(photo()).float()
    assert_array_equal(
        library.read(segment(tensor.clone().requires_grad_()).labels), library.read(segment(tensor).labels)
    )
    assert_array_equal(library.read(segment(tensor.bfloat16()).labels), library.read(segment(tensor).labels))
    with pytest.raises(TypeError, match="an array has the type"):
        segment(tensor.cfloat())
    with pytest.raises(InputError, match="is empty"):
        segment(tensor[:0])


def test_a_library_without_the_array_api_gets_numpys_arrays():
    assert_array_equal(slic_rs.slic(Bare(photo())), slic_rs.slic(photo()), strict=True)


def test_an_array_is_let_go():
    array = photo()
    before = sys.getrefcount(array)
    segment(Plain(array))
    assert sys.getrefcount(array) == before


def test_another_makers_gpu_is_refused():
    class OnMetal(Plain):
        def __dlpack_device__(self):
            return 8, 0

    with pytest.raises(InputError, match="no NVIDIA GPU"):
        segment(OnMetal(photo()))


@pytest.mark.gpu
def test_an_engine_on_the_cpu_refuses_an_array_on_the_gpu():
    with pytest.raises(InputError, match="is on cuda:0, but the engine runs on cpu"):
        segment(Library("cupy", "cuda:0").make(photo()), device="cpu")


@pytest.mark.gpu
def test_pinned_tensors_are_on_the_host():
    library = Library("torch", "cpu")
    assert_array_equal(library.read(segment(library.make(photo()).pin_memory()).labels), segment(photo()).labels)


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["torch", "cupy"])
@pytest.mark.parametrize("on_default", [False, True])
def test_a_call_waits_for_the_callers_stream(name, on_default):
    torch, library, batch = pytest.importorskip("torch"), Library(name, "cuda:0"), patches((3, 48, 64))
    source, engine, expected = library.make(batch), slic_rs.Engine(), segment(batch, frames=0, device="cpu").labels
    stream = torch.cuda.default_stream() if on_default else torch.cuda.Stream()
    current = torch.cuda.stream(stream) if name == "torch" else library.module.cuda.ExternalStream(stream.cuda_stream)
    calls = [
        (lambda image: engine.segment(image, frames=0).labels, expected),
        (lambda image: engine.regions(image).shapes().sizes, np.bincount(batch.ravel())[np.unique(batch[batch > 0])]),
    ]
    # The second round allocates and compiles nothing, either of which would wait for the whole GPU.
    for call, result in calls * 2:
        with current:
            image = source * 0
            with torch.cuda.stream(stream):
                torch.cuda._sleep(50_000_000)
            image += source
            assert_array_equal(library.read(call(image)), result)


@libraries("torch")
def test_the_example(library):
    example = runpy.run_path(Path(__file__).parents[1] / "examples/superpixel_graphs.py")
    images = library.make(np.stack([np.moveaxis(photo(seed), -1, 0) for seed in range(3)]) / np.float32(255))
    graphs = {name: library.read(part) for name, part in vars(example["superpixel_graphs"](images, 12)).items()}
    first = slic_rs.regions(segment(library.read(images)[0], channel_axis=0, n_segments=12))
    assert_array_equal(graphs["pos"][graphs["batch"] == 0], first.shapes().centroids.astype(np.float32))
    assert_array_equal(*graphs["batch"][graphs["edge_index"]])
    assert graphs["x"].shape == (len(graphs["batch"]), 3) and graphs["batch"][-1] == 2
