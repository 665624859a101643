"""The test files whose metadata decides what they mean, and those that are refused by name."""

import gzip
import io
import itertools
import struct
from typing import Any

import h5py
import hdf5plugin
import imagecodecs
import mrcfile
import nibabel
import numpy as np
import rasterio
import tifffile
import zarr
from fixture_kit import ALPHA, PALETTE, PICTURE, ROOT, VOLUME, Array, expect, pattern, refuse
from PIL import Image

ROWS, COLUMNS = np.mgrid[:40, :48]
SMOOTH = np.dstack([ROWS * 5, COLUMNS * 4, 200 - ROWS - COLUMNS]).astype("u1")
RGBA = np.dstack([PICTURE, ALPHA])
GREY: dict[str, Any] = {"photometric": "minisblack"}


def near(name: str, array: Array, axes: str, **more: Any) -> None:
    """Records that `name` must read as `array`, give or take the rounding of a decoder."""
    reference = f"{name.replace('.', '_')}{more.get('options', {}).get('level', '')}.npy"
    np.save(ROOT / reference, array)
    expect(name, array, axes, near=reference, **more)


def patch_tag(name: str, code: int, value: Any) -> None:
    with tifffile.TiffFile(ROOT / name, mode="r+b") as file:
        file.pages.first.tags[code].overwrite(value)


def colours() -> None:
    stains = pattern((2, 3, 4, 5), "u1")
    for name, options in [("stains.ome.tif", GREY), ("stains_imagej.tif", {"imagej": True})]:
        tifffile.imwrite(expect(name, stains, "ZCYX", colour="separate"), stains, metadata={"axes": "ZCYX"}, **options)
    tifffile.imwrite(expect("bands.tif", PICTURE, "YXC", colour="separate"), PICTURE, planarconfig="contig", **GREY)
    tifffile.imwrite(expect("cmyk.tif", RGBA, "YXC", colour="CMYK"), RGBA, photometric="separated")

    lab = np.dstack([PICTURE[..., 0].astype(float) * 100 / 255, PICTURE[..., 1:].view("i1")]).astype("f4")
    tifffile.imwrite(expect("cielab.tif", lab, "YXC", colour="Lab"), PICTURE, photometric="cielab")
    deep = pattern((3, 7, 9))
    lab = np.stack([deep[0].astype(float) * 100 / 65280, *(deep[1:] / 256 - 128)]).astype("f4")
    tifffile.imwrite(
        expect("icclab.tif", lab, "CYX", colour="Lab"), deep, photometric="icclab", planarconfig="separate"
    )

    picture = Image.fromarray(SMOOTH[:8, :10])
    picture.convert("YCbCr").save(ROOT / "ycbcr.tif")
    near("ycbcr.tif", SMOOTH[:8, :10], "YXC", colour="RGB")
    # Two cells of 2 x 2 pixels, as TIFF 6.0 lays them out: grey, and then red.
    cells = np.array([10, 20, 30, 40, 128, 128, 76, 76, 76, 76, 85, 255] * 2, "u1").reshape(2, 4, 3)
    tifffile.imwrite(ROOT / "subsampled.tif", cells, photometric="ycbcr", subsampling=(1, 1), metadata=None)
    patch_tag("subsampled.tif", 530, (2, 2))
    red = [255, 0, 0]
    near("subsampled.tif", np.array([[[10] * 3, [20] * 3, red, red], [[30] * 3, [40] * 3, red, red]], "u1"), "YXC")


def palettes() -> None:
    table = np.zeros((3, 65536), "u2")
    table[0, 0::2] = table[2, 1::2] = 65535
    path = expect("palette16.tif", (table.T[VOLUME[0]] >> 8).astype("u1"), "YXC", colour="RGB")
    tifffile.imwrite(path, VOLUME[0], colormap=table, metadata=None, byteorder=">")
    for name in ["palette.png", "palette.tif"]:
        expect(name, PICTURE[..., 0], "YX", options={"labels": True})
    indices = PICTURE[..., 0] // 4 % 4
    few = Image.fromarray(indices)
    few.putpalette(PALETTE[:4].tobytes())
    few.save(expect("two_bits.png", indices, "YX", options={"labels": True}), bits=2, transparency=0)


def alphas() -> None:
    for name, array in [("rgba.PNG", RGBA), ("rgba.tif", RGBA), ("planar_rgba.tif", RGBA.transpose(2, 0, 1))]:
        expect(name, array, "CYX" if "planar" in name else "YXC", options={"alpha": "channel"}, colour="separate")
        expect(name, ALPHA[..., 0], "YX", options={"alpha": "only"})
    refuse("grey.png", "no alpha", options={"alpha": "only"})
    five = np.dstack([RGBA, ALPHA // 2])
    path = expect("alpha_between.tif", five[..., [0, 1, 2, 4]], "YXC", alpha=True, colour="separate")
    tifffile.imwrite(path, five, photometric="rgb", extrasamples=["unassalpha", "unspecified"])
    expect("alpha_between.tif", ALPHA[..., 0], "YX", options={"alpha": "only"})


def tiff_axes() -> None:
    def save(name: str, shape: tuple[int, ...], given: str, axes: str, **more: Any) -> None:
        array = pattern(shape, "u1")
        tifffile.imwrite(expect(name, array, axes, **more), array, metadata={"axes": given} if given else {})

    save("four_slices.tif", (4, 5, 6), "ZYX", "ZYX")
    save("three_slices_last.tif", (5, 6, 3), "XYZ", "XYZ")
    save("four_channels.tif", (4, 5, 6), "CYX", "CYX", colour="separate")
    save("two_channels_last.tif", (5, 6, 2), "YXC", "YXC")
    save("angles.tif", (2, 5, 6), "AYX", "QYX", names=["angle", "y", "x"])
    save("narrow_pages.tif", (2, 5, 6, 2), "", "QQQQ")
    save("three_planes.tif", (3, 5, 6), "", "CYX", notes=["channel_axis = none"])
    movie = pattern((2, 2, 3, 5), "u1")
    path = expect("movie.tif", movie, "TZYX", steps=["1.5 s", "3 µm", "0.5 µm", "0.25 µm"])
    metadata = {"axes": "TZYX", "spacing": 3, "unit": "um", "finterval": 1.5}
    tifffile.imwrite(path, movie, imagej=True, resolution=(4, 2), metadata=metadata)

    info = struct.pack("<10i3d", 0, 0, 5, 3, 2, 1, 2, 1, 0, 0, 0.25e-6, 0.5e-6, 3e-6)
    path = expect("zeiss.lsm", movie, "TZYX", steps=[None, "3 µm", "0.5 µm", "0.25 µm"])
    tifffile.imwrite(path, movie, metadata=None, extratags=[(34412, "B", 64, info, True)], **GREY)
    path = expect("akoya.qptiff", VOLUME, "CYX", colour="separate")
    tifffile.imwrite(path, VOLUME, description="<PerkinElmer-QPI-ImageDescription/>", metadata=None)
    path = expect("metamorph.stk", VOLUME, "ZYX")
    planes = [(33629, "2I", 5, [1] * 10, True)]
    tifffile.imwrite(path, VOLUME, truncate=True, description="planes", extratags=planes, **GREY)


def series_and_levels() -> None:
    with tifffile.TiffWriter(expect("two_volumes.tif", VOLUME[:2], "ZYX", series=[1, 2])) as file:
        file.write(VOLUME[:2], **GREY)
        file.write(VOLUME[2:], **GREY)
    expect("two_volumes.tif", VOLUME[2:], "ZYX", options={"series": 2}, series=[2, 2])
    refuse("two_volumes.tif", "no series 3", "has 2", options={"series": 3})
    refuse("uint16.npy", "no level 1", options={"level": 1})

    tiled: dict[str, Any] = {"tile": (16, 16), "compression": "zlib", "metadata": None}
    path = expect("slide.svs", SMOOTH, "YXC", voxel="0.5 x 0.5 µm", series=[1, 3], level=[0, 2])
    with tifffile.TiffWriter(path) as file:
        file.write(SMOOTH, description="Aperio Image Library v1\n48x40 |AppMag = 20|MPP = 0.5", **tiled)
        file.write(SMOOTH[::8, ::8], metadata=None)
        file.write(SMOOTH[::4, ::4], **tiled)
        file.write(PICTURE[:3], subfiletype=1, metadata=None)
    facts: dict[str, Any] = {"voxel": "2 x 2 µm", "series": [1, 3], "level": [1, 2]}
    expect("slide.svs", SMOOTH[::4, ::4], "YXC", options={"level": 1}, **facts)
    expect("slide.svs", PICTURE[:3], "YXC", options={"series": 3}, series=[3, 3])

    stack = pattern((2, 8, 12))
    path = expect("levels.ome.tif", stack, "CYX", voxel="1 x 1 µm", level=[0, 2])
    with tifffile.TiffWriter(path) as file:
        file.write(stack, subifds=1, metadata={"axes": "CYX", "PhysicalSizeX": 1, "PhysicalSizeY": 1})
        file.write(stack[:, ::2, ::2], subfiletype=1)
    expect("levels.ome.tif", stack[:, ::2, ::2], "CYX", options={"level": 1}, voxel="2 x 2 µm", level=[1, 2])


def ome_sets() -> None:
    whole = pattern((2, 3, 2, 4, 5), "u1")
    part = '<TiffData FirstT="{0}" IFD="0" PlaneCount="6"><UUID FileName="t{0}.ome.tif">urn:uuid:{0}</UUID></TiffData>'
    sizes = 'DimensionOrder="XYCZT" SizeX="5" SizeY="4" SizeZ="3" SizeC="2" SizeT="2"'
    image = f"<Image><Pixels {sizes}>{part.format(0)}{part.format(1)}</Pixels></Image>"
    pointer = '<BinaryOnly MetadataFile="all.companion.ome" UUID="urn:uuid:9"/>'
    for folder, body, times in [("set", image, [0, 1]), ("companion", pointer, [0, 1]), ("half_set", image, [0])]:
        (ROOT / folder).mkdir()
        for t in times:
            text = f'<OME UUID="urn:uuid:{t}">{body}</OME>'
            tifffile.imwrite(ROOT / folder / f"t{t}.ome.tif", whole[t], description=text, metadata=None, **GREY)
    (ROOT / "companion/all.companion.ome").write_text(f"<OME>{image}</OME>")
    expect("set/t1.ome.tif", whole, "TZCYX", sources=["set/t0.ome.tif"])
    expect("set", whole, "TZCYX")
    expect("companion/t0.ome.tif", whole, "TZCYX", sources=["companion/t1.ome.tif"])
    two = "<OME>" + '<Image><Pixels DimensionOrder="XYCZT"/></Image>' * 2 + "</OME>"
    path = refuse("unplaced.ome.tif", "pages", options={"series": 2})
    tifffile.imwrite(path, VOLUME[:2], description=two, metadata=None)
    refuse("half_set/t0.ome.tif", "t1.ome.tif", "missing")


def maps() -> None:
    def save(name: str, bands: Array, mask: Array | None = None, **options: Any) -> None:
        count, height, width = bands.shape
        place = {"crs": "EPSG:32632", "transform": rasterio.Affine(2, 0, 691296, 0, -3, 5077640)}
        with rasterio.open(
            ROOT / name, "w", "GTiff", width, height, count, dtype=bands.dtype, **place, **options
        ) as file:
            file.write(bands)
            if mask is not None:
                file.write_mask(mask)
                file.build_overviews([2])

    size = "3 x 2 m"
    holed = pattern((7, 9), "i2")
    holed[:4] = -9999
    save("sparse_strips.tif", holed[None], nodata=-9999, sparse_ok=True, blockysize=2)
    expect("sparse_strips.tif", holed, "YX", voxel=size, nodata="-9999.0")
    path = expect("lowest.tif", pattern((7, 9), "f4"), "YX", nodata="-3.4028234663852886e38")
    tifffile.imwrite(path, pattern((7, 9), "f4"), extratags=[(42113, "s", 0, "-3.40282e+38", True)])

    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True):
        tiles = {"tiled": True, "blockxsize": 32, "blockysize": 32}
        save("map.tif", SMOOTH.transpose(2, 0, 1), COLUMNS > 9, compress="jpeg", photometric="ycbcr", **tiles)
    for level, voxel in enumerate([size, "6 x 4 m"]):
        pixels = tifffile.imread(ROOT / "map.tif", level=level)
        near("map.tif", pixels, "YXC", options={"level": level}, voxel=voxel, level=[level, 2], mask=True, colour="RGB")
    expect("map.tif", COLUMNS > 9, "YX", options={"alpha": "only"}, voxel=size, level=[0, 2])


def jpeg_tiffs() -> None:
    small = SMOOTH[:20, :24]
    cases: list[tuple[str, Array, str, dict[str, Any]]] = [
        ("jpeg_strips.tif", small, "YXC", {"rowsperstrip": 16}),
        ("jpeg_rgb.tif", small, "YXC", {"tile": (16, 16), "compressionargs": {"outcolorspace": "rgb"}}),
        ("jpeg_grey.tif", small.transpose(2, 0, 1)[:2], "ZYX", {"tile": (16, 16), **GREY}),
    ]
    for name, array, axes, options in cases:
        tifffile.imwrite(ROOT / name, array, compression="jpeg", **options)
        near(name, tifffile.imread(ROOT / name), axes)
    Image.fromarray(small).save(ROOT / "jpeg_libtiff.tif", compression="jpeg")
    near("jpeg_libtiff.tif", np.asarray(Image.open(ROOT / "jpeg_libtiff.tif")), "YXC")


def orientations() -> None:
    grey, exif = PICTURE[..., 0], Image.Exif()
    exif[274] = 6
    Image.fromarray(grey).save(expect("turned.png", grey, "YX", orientation=6), exif=exif)
    flat = np.full((8, 8), 128, "u1")
    Image.fromarray(flat).save(expect("turned.jpg", flat, "YX", orientation=6), exif=exif)
    tifffile.imwrite(expect("turned.tif", grey, "YX", orientation=3), grey, extratags=[(274, "H", 1, 3, True)])
    frames = [Image.fromarray(plane) for plane in (grey, grey[::-1])]
    frames[0].save(expect("animation.png", grey, "YX", notes=["2 frames"]), save_all=True, append_images=frames[1:])


def niftis() -> None:
    def save(name: str, array: Array, kind: Any = nibabel.Nifti1Image, order: str = "<") -> None:
        header = kind.header_class(endianness=order)
        header.set_data_dtype(array.dtype)
        header.set_xyzt_units("mm", "msec")
        nibabel.save(kind(array, np.diag([-1, 2, 5, 1]), header), ROOT / name)

    size = "1 x 2 x 5 mm"
    for name, kind, order in [
        ("scan.nii", nibabel.Nifti1Image, ">"),
        ("scan.nii.gz", nibabel.Nifti1Image, "<"),
        ("wide.nii", nibabel.Nifti2Image, ">"),
    ]:
        save(name, VOLUME, kind, order)
        expect(name, VOLUME, "XYZ", voxel=size)
    movie = pattern((3, 4, 5, 2), "f4")
    save("movie.nii.gz", movie, nibabel.Nifti2Image)
    expect("movie.nii.gz", movie, "XYZT", steps=["1 mm", "2 mm", "5 mm", "1 ms"])
    vectors = pattern((3, 4, 2, 1, 3), "i1")
    save("vectors.nii", vectors)
    expect("vectors.nii", vectors[:, :, :, 0], "XYZC", voxel=size, colour="separate")
    rgb = pattern((3, 4, 2, 3), "u1")
    save("rgb.nii", rgb.view([(name, "u1") for name in "RGB"])[..., 0])
    expect("rgb.nii", rgb, "XYZC", voxel=size, colour="RGB")
    scaled = nibabel.Nifti1Image(pattern((3, 4, 5), "f4") * 1000, np.eye(4), dtype="i2")
    nibabel.save(scaled, ROOT / "scaled.nii")
    expect("scaled.nii", nibabel.load(ROOT / "scaled.nii").get_fdata(), "XYZ", voxel="1 x 1 x 1")
    save("complex.nii", np.zeros((2, 2, 2), "c8"))
    refuse("cut.nii", "truncated").write_bytes((ROOT / "scaled.nii").read_bytes()[:200])
    refuse("complex.nii", "complex", "not supported")


def mrcs() -> None:
    mrcfile.new(expect("packed.map.gz", VOLUME, "ZYX"), VOLUME, compression="gzip").close()
    volumes = pattern((3, 2, 4, 5))
    path = expect("volumes.mrc", volumes, "QZYX", names=["volume", "z", "y", "x"], steps=[None, "2 Å", "2 Å", "2 Å"])
    mrcfile.write(path, volumes, voxel_size=2)
    expect("volumes.mrc", volumes[1], "ZYX", options={"series": 2}, series=[2, 3], voxel="2 x 2 x 2 Å")


def named_folders() -> None:
    planes = pattern((3, 2, 4, 5), "u1")

    def save(folder: str, name: str, count: int = 6) -> None:
        (ROOT / folder).mkdir()
        for z, c in itertools.islice(itertools.product(range(3), range(2)), count):
            np.save(ROOT / folder / name.format(z=z, c=c, stain=["dapi", "gfp"][c], n=2 * z + c), planes[z, c])

    save("z_and_c", "img_z{z}_c{c}")
    expect("z_and_c", planes, "ZCYX", colour="separate")
    save("c_first", "C{c}-scan{z:03}")
    expect("c_first", planes.transpose(1, 0, 2, 3), "CZYX")
    save("two_numbers", "img_{z}_{c}")
    refuse("two_numbers", "2 numbers vary", "img_#_#")
    save("short_grid", "img_z{z}_c{c}", 5)
    refuse("short_grid", "have no file")
    save("stains", "{stain}_{z}")
    expect("stains", planes[:, 1], "ZYX", options={"series": 2}, series=[2, 2], notes=["dapi_#, gfp_#"])
    save("clocked", "img_{n}_at_{z}h")
    expect("clocked", planes.reshape(6, 4, 5), "ZYX")
    save("holed", "img_{n}")
    (ROOT / "holed/img_3.npy").unlink()
    expect("holed", planes.reshape(6, 4, 5)[[0, 1, 2, 4, 5]], "ZYX", notes=["from 2 to 4"])


def nexus() -> None:
    def data_group(file: h5py.File, name: str) -> h5py.Group:
        group = file.create_group(name)
        group.attrs.update(NX_class="NXdata", signal="data", axes=["angle", "sample_y", "."])
        return group

    facts: dict[str, Any] = {"names": ["angle", "sample_y", ""], "steps": [None, "0.5 µm", None], "notes": ["signal"]}
    with h5py.File(
        expect("signal.nxs", VOLUME, "QQQ", dataset="/entry/scan/data", **facts), "w", libver="latest"
    ) as file:
        group = data_group(file, "entry/scan")
        group["data"], group["data_errors"], group["sample_y"] = VOLUME, VOLUME[::-1], np.arange(8) * 0.5
        group["sample_y"].attrs["units"] = "um"
        data_group(file, "entry/dark")["data"] = VOLUME[:2]
        file.attrs["default"], file["entry"].attrs["default"] = "entry", np.bytes_("scan")
    with h5py.File(expect("old_signal.nxs", VOLUME, "QQQ", notes=["signal"]), "w", libver="latest") as file:
        file.create_group("data").attrs["NX_class"] = "NXdata"
        file["data/counts"], file["data/errors"] = VOLUME, VOLUME[::-1]
        file["data/counts"].attrs["signal"] = 1
    for name, default in [("lost_signal.nxs", True), ("lost_link.nxs", False)]:
        with h5py.File(refuse(name, "frames.h5"), "w", libver="latest") as file:
            data_group(file, "scan")["data"] = h5py.ExternalLink("frames.h5", "/data")
            file["matrix"] = np.eye(3)[None]
            file.attrs.update({"default": "scan"} if default else {})

    with h5py.File(ROOT / "conventions.h5", "w", libver="latest") as file:
        grid = file.create_dataset("grid", data=VOLUME[:2])
        grid.attrs["_FillValue"] = np.uint16([259])
        grid.attrs["_Netcdf4Coordinates"] = np.int32([2, 1, 0])
        for axis, (name, step) in enumerate([("time", 1), ("lat", 0.5), ("lon", 0.25)]):
            file[name] = np.arange(grid.shape[axis]) * step
            file[name].make_scale(name)
            file[name].attrs["_Netcdf4Dimid"] = np.int32(2 - axis)
            grid.dims[axis].attach_scale(file[name])
        expect("conventions.h5:/grid", VOLUME[:2], "TYX", nodata="259.0", voxel="1 x 0.5 x 0.25")
        picture = file.create_dataset("picture", data=PICTURE.transpose(2, 0, 1))
        picture.attrs.update(IMAGE_SUBCLASS=np.bytes_("IMAGE_TRUECOLOR"), INTERLACE_MODE=np.bytes_("INTERLACE_PLANE"))
        expect("conventions.h5:/picture", PICTURE.transpose(2, 0, 1), "CYX", colour="RGB")
        file.create_dataset("zfp", data=pattern((8, 8), "f4"), **hdf5plugin.Zfp(reversible=True))
        refuse("conventions.h5:/zfp", "the ZFP filter is not supported")
        file.create_dataset("bzip2", data=np.zeros((20, 20), "u2"), **hdf5plugin.BZip2())
        refuse("conventions.h5:/bzip2", "the bzip2 filter is not supported")


def ome_zarrs() -> None:
    stains = pattern((3, 4, 6), "u1")

    def pyramid(group: zarr.Group, paths: list[str], array: Array = stains, **more: Any) -> None:
        axes = [{"name": "c", "type": "channel"}, *[{"name": n, "type": "space", "unit": "micrometer"} for n in "yx"]]
        levels = []
        for n, path in enumerate(paths):
            group.create_array(path, data=array[:, :: 1 << n, :: 1 << n])
            levels.append(
                {"path": path, "coordinateTransformations": [{"type": "scale", "scale": [1, 1 << n, 2 << n]}]}
            )
        group.attrs.update(multiscales=[{"version": "0.4", "axes": axes, "datasets": levels}], **more)

    size, small = "1 x 2 µm", stains[:, ::2, ::2]
    path = expect("nested.zarr", stains, "CYX", voxel=size, level=[0, 2], colour="separate")
    pyramid(zarr.open_group(path, zarr_format=2), ["scale0/image", "scale1/image"])
    expect("nested.zarr", small, "CYX", options={"level": 1}, voxel="2 x 4 µm", level=[1, 2])
    expect("nested.zarr:/scale1/image", small, "CYX", voxel="2 x 4 µm", level=[1, 2])
    path = expect("bioformats2raw.zarr", stains, "CYX", voxel=size, series=[1, 2])
    root = zarr.open_group(path, zarr_format=2, attributes={"bioformats2raw.layout": 3})
    pyramid(root.create_group("2"), ["0"])
    pyramid(root.create_group("10"), ["0"], stains[::-1], omero={"channels": [{"label": name} for name in "RGB"]})
    expect("bioformats2raw.zarr", stains[::-1], "CYX", options={"series": 2}, voxel=size, series=[2, 2], colour="RGB")
    attributes = {"_ARRAY_DIMENSIONS": ["y", "x"]}
    path = expect("xarray.zarr", VOLUME[0], "YX", nodata="259.0")
    zarr.create_array(path, data=VOLUME[0], zarr_format=2, fill_value=259, attributes=attributes)


def refusals() -> None:
    grey = PICTURE[..., 0]
    Image.fromarray(grey > 99).save(refuse("fax.tif", "CCITT Group 4", "not supported"), compression="group4")
    tifffile.imwrite(refuse("lzma.tif", "LZMA", "not supported"), grey, compression="lzma")
    refuse("deep.jpg", "12-bit JPEG").write_bytes(imagecodecs.jpeg8_encode(VOLUME[0] >> 4, bitspersample=12))
    refuse("old.hdf", "HDF4 is not supported").write_bytes(b"\x0e\x03\x13\x01" + bytes(60))
    Image.fromarray(grey).save(refuse("misnamed.png", "WebP is not supported"), format="webp")
    packed = io.BytesIO()
    np.save(packed, grey)
    refuse("packed.npy.gz", "gzipped NPY", "unpack").write_bytes(gzip.compress(packed.getvalue(), mtime=0))


ALL = [
    *[colours, palettes, alphas, tiff_axes, series_and_levels, ome_sets, maps, jpeg_tiffs, orientations],
    *[niftis, mrcs, named_folders, nexus, ome_zarrs, refusals],
]
