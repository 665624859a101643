"""Pooling and painting inside a PyTorch network, against PyTorch's own operations."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import disc, photo, run_python

import slic_rs
from slic_rs import InputError, OptionError

torch = pytest.importorskip("torch")
from torch.autograd import gradcheck, gradgradcheck  # noqa: E402
from torch.testing import assert_close  # noqa: E402

from slic_rs.torch import SuperpixelTokens, ToSLIC, paint, pool, segment  # noqa: E402

REDUCTIONS = ["mean", "sum", "max"]
FLOATS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]
ROWS = 7


def random(*shape, device, dtype=torch.float64, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed), dtype=torch.float64).to(device, dtype)


def some_labels(*shape, device):
    """They have a background, and leave the last of the rows empty."""
    return torch.randint(-1, ROWS - 1, shape, generator=torch.Generator().manual_seed(1)).to(device)


def photos(device, seed=0):
    return torch.from_numpy(np.stack([photo(seed + each) for each in range(3)])).permute(0, 3, 1, 2).to(device) / 255


def scattered(features, labels, reduce):
    index = (labels.flatten(1)[:, None] + 1).expand(-1, features.shape[1], -1)
    table = features.new_zeros((*features.shape[:2], ROWS + 1))
    table = table.scatter_reduce(2, index, features.flatten(2), reduce.replace("max", "amax"), include_self=False)
    return table[..., 1:].mT


@pytest.mark.parametrize("reduce", REDUCTIONS)
@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_pool_keeps_the_type_and_the_layout(device, reduce, dtype, layout):
    labels = some_labels(2, 37, 41, device=device)
    features = random(2, 5, 37, 41, device=device, dtype=dtype).contiguous(memory_format=layout).requires_grad_()
    wide = features.detach().double().requires_grad_()
    values, mask = pool(features, labels, ROWS, reduce=reduce)
    expected = scattered(wide, labels, reduce)
    assert_close(values, expected.to(dtype))
    assert mask.tolist() == [[True] * (ROWS - 1) + [False]] * 2

    weights = random(*values.shape, device=device, dtype=dtype)
    (gradient,) = torch.autograd.grad(values, features, weights)
    assert_close(gradient, torch.autograd.grad(expected, wide, weights.double())[0].to(dtype))
    assert gradient.stride() == features.stride()


@pytest.mark.parametrize("reduce", REDUCTIONS)
@pytest.mark.parametrize("grid", [(4, 6), (2, 2), (2, 2, 3)])
def test_pool_passes_gradcheck(device, reduce, grid):
    labels = some_labels(2, *[2, 4, 6][-len(grid) :], device=device)
    features = random(2, 2, *grid, device=device).requires_grad_()

    def pooled(features):
        return pool(features, labels, reduce=reduce).values

    assert gradcheck(pooled, features)
    assert gradgradcheck(pooled, features)


@pytest.mark.parametrize("channels_last", [False, True])
def test_paint_is_indexing_and_passes_gradcheck(device, channels_last):
    labels = some_labels(2, 4, 5, device=device)
    values = random(2, ROWS, 3, device=device).requires_grad_()

    def painted(values):
        return paint(values, labels, 9, channels_last=channels_last)

    expected = torch.stack(
        [torch.where(at[..., None] < 0, 9, rows[at]) for rows, at in zip(values, labels, strict=True)]
    )
    for dtype in [*FLOATS, torch.int8, torch.int64]:
        assert_close(painted(values.to(dtype)), expected.movedim(-1, 1).to(dtype), rtol=0, atol=0)
    assert painted(values).is_contiguous(memory_format=torch.channels_last) == channels_last
    assert gradcheck(painted, values)
    assert gradgradcheck(painted, values)


@pytest.mark.parametrize("reduce", REDUCTIONS)
def test_patches_give_the_bits_of_their_voxels(device, reduce):
    labels = segment(photos(device), n_segments=20)
    patches = random(3, 9, 3, 4, device=device, dtype=torch.float32)
    voxels = patches.repeat_interleave(16, 2).repeat_interleave(16, 3)
    assert torch.equal(pool(patches, labels, reduce=reduce).values, pool(voxels, labels, reduce=reduce).values)
    on_cpu = pool(voxels.cpu(), labels.int().cpu(), reduce=reduce).values
    assert torch.equal(pool(voxels, labels, reduce=reduce).values.cpu(), on_cpu)


@pytest.mark.parametrize("reduce", REDUCTIONS)
@pytest.mark.parametrize("channel_axis", [1, -1])
@pytest.mark.parametrize("shrink", [1, 8])
def test_regions_pool_tensors_as_they_do_arrays(device, reduce, channel_axis, shrink):
    result = slic_rs.segment(photos(device), frames=0, channel_axis=1, n_segments=9, mask=disc((48, 64)))
    regions = slic_rs.regions(result)
    features = random(3, 5, 48 // shrink, 64 // shrink, device=device).movedim(1, channel_axis).requires_grad_()
    options = {"reduce": reduce, "channel_axis": channel_axis}
    table = regions.pool(features, **options)
    assert_close(table, regions.pool(features.numpy(force=True), **options))
    values, mask = regions.pool(features, padded=True, **options)
    assert torch.equal(values[mask], table) and not values[~mask].any()

    painting = regions.paint(table, channel_axis=channel_axis)
    assert painting.movedim(channel_axis, 1).shape == (3, 5, 48, 64) and painting.is_contiguous()
    assert torch.equal(painting, regions.paint(values, channel_axis=channel_axis))
    assert torch.equal(painting, regions.paint(values.numpy(force=True), channel_axis=channel_axis))
    assert torch.autograd.grad(painting.sum(), features)[0].any()


@pytest.mark.parametrize("channels", [2, 3])
@pytest.mark.parametrize("reduce", REDUCTIONS)
def test_a_tensors_missing_samples_are_an_arrays(device, channels, reduce):
    regions = slic_rs.regions(some_labels(9, 11, device=device), nodata=1)
    image = random(9, 11, channels, device=device).round().clamp(max=1)
    image[regions.paint(regions.ids, -1) == 2] = 1
    image[0, :3, 0] = torch.nan
    assert_close(
        regions.pool(image, reduce=reduce), regions.pool(image.numpy(force=True), reduce=reduce), equal_nan=True
    )


@pytest.mark.parametrize(
    "measure",
    [
        lambda regions, image: regions.pool(image),
        lambda regions, image: regions.paint(regions.pool(image)[:, 0]),
        lambda regions, image: tuple(vars(regions.intensities(image)).values()),
        lambda regions, image: regions.adjacency(image).colour_differences,
        lambda regions, image: regions.adjacency(image).boundary_contrasts,
        lambda regions, image: regions.gradient_histograms(image, 4),
    ],
    ids=["pool", "paint", "intensities", "differences", "contrasts", "histograms"],
)
def test_every_measure_of_regions_has_its_gradient(device, measure):
    regions = slic_rs.regions(some_labels(4, 5, device=device))
    image = random(4, 5, 2, device=device).requires_grad_()
    # The engine's contrasts and histograms are in fixed point, so the steps are larger than by default.
    assert gradcheck(lambda image: measure(regions, image), image, eps=1e-4, atol=1e-3, nondet_tol=1e-12)


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64])
def test_labels_come_in_the_type_that_is_asked_for(device, dtype):
    image = photos(device)[0].requires_grad_()
    options = {"channel_axis": 0, "n_segments": 9, "mask": disc((48, 64)), "start_label": 0}
    expected = torch.from_numpy(slic_rs.segment(image.numpy(force=True), **options).labels.view(np.int32))
    expected = expected.to(device, dtype)
    assert_close(slic_rs.segment(image, dtype=dtype, **options).labels, expected)
    out = torch.zeros_like(expected)
    assert slic_rs.segment(image, out=out, **options).labels is out
    assert_close(out, expected)
    assert_close(slic_rs.regions(expected).relabel(0, out=torch.zeros_like(expected)), expected)
    mask = torch.from_numpy(options["mask"]).to(device)
    assert_close(segment(image[None], mask=mask, n_segments=9, dtype=dtype), expected[None])


class Network(torch.nn.Module):
    def __init__(self, **options):
        super().__init__()
        torch.manual_seed(0)
        self.first = torch.nn.Conv2d(3, 4, 4, stride=4)
        self.tokens = SuperpixelTokens(12, **options)

    def forward(self, images):
        tokens = self.tokens(images, self.first(images))
        return paint(tokens.values.sin(), tokens.labels)


def compiler_for(device):
    """PyTorch's default needs a C++ compiler for the CPU, and takes minutes."""
    torch.compiler.reset()
    return "aot_eager" if device == "cpu" else "inductor"


@pytest.mark.parametrize("max_tokens", [None, 40])
def test_a_network_compiles_into_one_graph(device, max_tokens):
    network = Network(max_tokens=max_tokens).to(device)
    compiled = torch.compile(network, fullgraph=True, backend=compiler_for(device))
    for images in photos(device), photos(device, seed=5)[:2, :, :32]:
        outputs = [each(images) for each in (network, compiled)]
        assert_close(*outputs)
        gradients = [torch.autograd.grad(output.mean(), network.first.weight) for output in outputs]
        assert_close(*gradients, rtol=1e-3, atol=1e-4)


@pytest.mark.filterwarnings("error:Dynamo")
def test_compiled_calls_see_each_input(device):
    def through_regions(images, count):
        regions = slic_rs.regions(slic_rs.segment(images, frames=0, channel_axis=1, n_segments=count))
        return regions.paint(regions.pool(images * 2, channel_axis=1), channel_axis=1) + 1

    def through_operators(images, count):
        return segment(images, n_segments=count) + 1

    for function in through_regions, through_operators:
        compiled = torch.compile(function, backend=compiler_for(device))
        for seed, count in (0, 12), (5, 12), (5, 20), (9, 30):
            assert_close(compiled(photos(device, seed), count), function(photos(device, seed), count))


@pytest.mark.parametrize("kind", [float, torch.tensor])
def test_compiled_calls_see_each_option(kind):
    def labels(images, compactness):
        return segment(images, n_segments=12, spacing=(1, 2), compactness=compactness)

    compiled = torch.compile(labels, backend=compiler_for("cpu"))
    if kind is float:
        assert torch.compile(labels, backend="eager", fullgraph=True)(photos("cpu"), 1.0).any()
    for compactness in 1.0, 9.0, 90.0:
        assert_close(compiled(photos("cpu"), kind(compactness)), labels(photos("cpu"), compactness))


@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning", "ignore::DeprecationWarning", "ignore::FutureWarning")
def test_no_trace_keeps_one_inputs_labels(device):
    network = Network(max_tokens=40).to(device)
    first, second = photos(device), photos(device, seed=5)
    for traced in torch.jit.trace(network, first), torch.export.export(network, (first,)).module():
        assert_close(traced(second), network(second))
    assert_close(torch.jit.trace(Network().to(device), first)(second), network(second))
    with pytest.raises(InputError, match="a trace cannot see this call"):
        torch.jit.trace(lambda images: slic_rs.segment(images[0], channel_axis=0).labels, first)


def test_autocast_gives_narrow_tokens_and_wide_gradients(device):
    network = Network().to(device)
    with torch.autocast(torch.device(device).type, torch.bfloat16):
        output = network(photos(device))
    assert output.dtype == torch.bfloat16
    assert_close(output.float(), network(photos(device)), atol=0.02, rtol=0)
    assert torch.autograd.grad(output.sum(), network.first.weight)[0].abs().min() > 0


def test_the_operators_keep_pytorchs_rules(device):
    labels = some_labels(2, 4, 6, device=device)
    features = random(2, 3, 4, 6, device=device).requires_grad_()
    torch.library.opcheck(torch.ops.slic_rs.pool, (features, labels, ROWS, 0, False, "max"))
    torch.library.opcheck(
        torch.ops.slic_rs.paint, (random(2, ROWS, 3, device=device).requires_grad_(), labels, 0, 1, True)
    )


def test_tokens_are_the_regions_of_each_image(device):
    images = photos(device)
    tokens = SuperpixelTokens(12, max_tokens=30)(images)
    regions = slic_rs.regions(slic_rs.segment(images, frames=0, channel_axis=1, n_segments=12))
    assert tokens.values.shape == (3, 30, 3)
    assert_close(tokens.values[tokens.mask], regions.pool(images, channel_axis=1))
    lengths = torch.tensor([48, 64], device=device)
    assert_close(tokens.positions[tokens.mask], ((regions.shapes().centroids + 0.5) / lengths).float())
    with pytest.raises(OptionError, match="max_tokens is 5, but an image has"):
        SuperpixelTokens(12, max_tokens=5)(images)


def test_to_slic_gives_scikit_images_graph(device):
    skimage = pytest.importorskip("skimage")
    image = photos(device)[0]
    graph = ToSLIC(add_seg=True, add_img=True, n_segments=20)(image)
    pixels = image.permute(1, 2, 0).double().numpy(force=True)
    labels = skimage.segmentation.slic(pixels, start_label=0, n_segments=20)
    assert_array_equal(graph.seg.numpy(force=True), labels[None])
    regions = skimage.measure.regionprops(labels + 1, pixels)
    assert_allclose(graph.x.numpy(force=True), [each.intensity_mean for each in regions], rtol=1e-6)
    assert_allclose(graph.pos.numpy(force=True), [each.centroid[::-1] for each in regions], rtol=1e-6)
    touching = skimage.graph.RAG(labels, connectivity=1).to_directed().edges
    assert graph.edge_index.T.tolist() == sorted(map(list, touching))
    assert torch.equal(graph.img, image[None])


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_to_slic_stands_in_for_pytorch_geometrics(device):
    transforms = pytest.importorskip("torch_geometric.transforms")
    image = photos("cpu")[0]
    theirs = transforms.ToSLIC(add_seg=True, n_segments=20)(image)
    ours = transforms.Compose([ToSLIC(add_seg=True, n_segments=20), transforms.ToDevice("cpu")])(image.to(device))
    assert ours.validate() and ours.is_undirected()
    for name in "x", "pos", "seg":
        assert_close(ours[name], theirs[name])


def test_what_does_not_match_is_named(device):
    labels = some_labels(2, 4, 6, device=device)
    regions = slic_rs.regions(labels, frames=0)
    for call in lambda features: pool(features, labels), regions.pool:
        with pytest.raises(InputError, match=r"shape \(2, 3, 4, 5\) and labels of shape \(2, 4, 6\)"):
            call(random(2, 3, 4, 5, device=device))
        with pytest.raises(InputError, match=f"features are on meta, but the labels are on {device}"):
            call(random(2, 3, 4, 6, device="meta"))
    with pytest.raises(InputError, match=r"shape \(3, 7, 1\) and labels of shape \(2, 4, 6\)"):
        paint(random(3, ROWS, 1, device=device), labels)
    with pytest.raises(TypeError, match=r"labels have the type torch\.float32"):
        pool(random(2, 3, 4, 6, device=device), labels.float())
    with pytest.raises(OptionError, match="reduce is 'min'"):
        pool(random(2, 3, 4, 6, device=device), labels, reduce="min")
    with pytest.raises(OptionError, match="rows is -1"):
        pool(random(2, 3, 4, 6, device=device), labels, -1)
    with pytest.raises(OptionError, match="first_label is -1"):
        paint(random(2, ROWS, 1, device=device), labels, first_label=-1)
    with pytest.raises(OptionError, match="fill is -1"):
        paint(torch.ones(2, ROWS, 1, dtype=torch.uint8, device=device), labels, -1)


def test_a_label_without_a_row_is_never_silent(device):
    labels = some_labels(2, 4, 6, device=device)
    for call in (
        lambda: pool(random(2, 3, 4, 6, device=device), labels, 2).values,
        lambda: paint(random(2, 2, 3, device=device), labels),
    ):
        if device == "cpu":
            with pytest.raises(InputError, match="2 rows from label 0 on have no room"):
                call()
        else:
            assert call().isnan().any()


@pytest.mark.parametrize("shape", [(0, 3, 4, 6), (2, 0, 4, 6), (2, 3, 0, 6)])
def test_empty_batches_pass_through(device, shape):
    features = random(*shape, device=device).requires_grad_()
    labels = some_labels(shape[0], *shape[2:], device=device)
    painting = paint(pool(features, labels, ROWS).values, labels)
    assert painting.shape == torch.autograd.grad(painting.sum(), features)[0].shape == shape


@pytest.mark.gpu
def test_the_work_is_in_the_callers_stream_and_fits_a_cuda_graph():
    labels = segment(photos("cuda"), n_segments=20)
    regions = slic_rs.regions(labels, frames=0, background=-1)
    features = torch.zeros(3, 5, 48, 64, device="cuda", requires_grad=True)

    def step():
        painting = paint(pool(features, labels, 40).values, labels) * regions.paint(
            regions.pool(features), channel_axis=1
        )
        return torch.autograd.grad(painting.sum(), features)[0]

    # Capturing fails if anything waits for the GPU, and would leave out the work of another stream.
    with torch.cuda.stream(torch.cuda.Stream()):
        step()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        gradient = step()
    with torch.no_grad():
        features.normal_()
    graph.replay()
    assert gradient.any() and torch.equal(gradient, step())


def test_the_examples_first_layer_learns(device):
    train = runpy.run_path(Path(__file__).parents[1] / "examples/train_through_pooling.py")["train"]
    assert train(device, trains_first=False) < 0.75 < 0.9 < train(device, trains_first=True)


def test_the_package_does_not_import_pytorch():
    said = run_python("""
        import sys, slic_rs
        from support import photo

        regions = slic_rs.regions(slic_rs.segment(photo(), dtype="int64"))
        regions.paint(regions.pool(photo()[::2, ::2], reduce="sum"))
        print("torch" in sys.modules)
    """)
    assert said == "False\n"
