"""Writes tests/fixtures with the libraries that users have, and a manifest of what each file holds.

Run it after a change, and commit the outcome: python slic-io/tests/make_fixtures.py
"""

# h5py and mrcfile ship no type information.
# mypy: disable-error-code="import-untyped"

import json
import shutil
from typing import Any

import dicom_fixtures
import h5py
import hdf5plugin
import imagecodecs
import meaning_fixtures
import mrcfile
import numpy as np
import tifffile
import value_fixtures
import zarr
import zarr.codecs
from fixture_kit import ALPHA, MANIFEST, PALETTE, PICTURE, ROOT, VOLUME, Array, expect, pattern, refuse
from PIL import Image


def npy() -> None:
    for code in ["?", "i1", ">u2", "<i2", ">i4", "<u8", ">f2", "<f4", ">f8"]:
        array = pattern((3, 4, 5), code)
        np.save(expect(f"{array.dtype.name}.npy", array, "QQQ"), array)
    np.save(expect("fortran.npy", VOLUME, "QQQ"), np.asfortranarray(VOLUME.astype(">u2")))
    with expect("version2.NPY", VOLUME, "QQQ").open("wb") as file:
        np.lib.format.write_array(file, VOLUME, version=(2, 0))
    np.save(refuse("complex.npy", "c8", "not supported"), np.zeros((2, 2), "c8"))
    np.save(refuse("records.npy", "records"), np.zeros((2, 2), [("a", "u1")]))
    np.save(refuse("empty.npy", "empty"), np.zeros((0, 2)))


def pictures() -> None:
    grey, deep = PICTURE[..., 0], pattern((7, 9, 3))
    Image.fromarray(grey).save(expect("grey.png", grey, "YX"))
    Image.fromarray(np.dstack([grey, ALPHA])).save(expect("grey_alpha.png", grey, "YX", alpha=True))
    Image.fromarray(np.dstack([PICTURE, ALPHA])).save(expect("rgba.PNG", PICTURE, "YXC", alpha=True))
    Image.fromarray(grey > 99).save(expect("one_bit.png", (grey > 99).astype("u1") * 255, "YX"))
    expect("rgb16.png", deep, "YXC").write_bytes(imagecodecs.png_encode(deep))
    indexed = Image.fromarray(grey)
    indexed.putpalette(PALETTE.tobytes())
    indexed.save(expect("palette.png", PALETTE[grey], "YXC"))
    indexed.save(expect("palette.tif", PALETTE[grey], "YXC"))
    y, x = np.mgrid[:24, :40]
    smooth = np.dstack([y * 9, x * 5, 200 - x - y]).astype("u1")
    for name, array, axes in [("grey", smooth[..., 0], "YX"), ("rgb", smooth, "YXC"), ("progressive", smooth, "YXC")]:
        path = expect(f"{name}.jpg", array, axes, near=f"{name}_jpg.npy")
        Image.fromarray(array).save(path, quality=90, progressive=name == "progressive")
        np.save(ROOT / f"{name}_jpg.npy", np.asarray(Image.open(path)))


def tiff(name: str, array: Array, axes: str, **options: Any) -> None:
    more = {"notes": ["channel_axis = none"]} if "planar" in name else {}
    tifffile.imwrite(expect(name, array, axes, **more), array, **{"photometric": "minisblack", **options})


def plain_tiffs() -> None:
    tiff("pages.TIF", VOLUME, "ZYX", metadata=None)
    tiff("big_endian_bigtiff.tif", VOLUME, "ZYX", byteorder=">", bigtiff=True, rowsperstrip=2)
    for codec in ["lzw", "zlib", "packbits", "zstd"]:
        tiff(f"{codec}.tif", VOLUME[:2], "ZYX", compression=codec, rowsperstrip=3)
    tiff("predictor.tif", pattern((7, 9, 3)), "YXC", photometric="rgb", compression="lzw", predictor=2, byteorder=">")
    tiff("float_predictor.tif", pattern((7, 9, 3), "f4"), "YXC", photometric="rgb", compression="zlib", predictor=3)
    tiff("tiles.tif", pattern((18, 20), "i1"), "YX", tile=(16, 16))
    planar = {"photometric": "rgb", "planarconfig": "separate"}
    tiff("planar_tiles.tif", pattern((2, 3, 18, 20), "u1"), "ZCYX", tile=(16, 16), compression="lzw", **planar)
    tiff("planar.tif", pattern((3, 7, 9), "f8"), "CYX", **planar)
    tiff("five_channels.tif", pattern((7, 9, 5), "f2"), "YXC", planarconfig="contig")
    tiff("one_bit.tif", pattern((2, 7, 9), "?"), "ZYX")
    tiff("twelve_bits.tif", VOLUME[0] >> 4, "YX", bitspersample=12)
    tiff("one_slice.tif", VOLUME[:1], "ZYX")
    tiff("three_wide.tif", pattern((4, 5, 3)), "ZYX")
    tiff("named_axes.tif", pattern((2, 2, 4, 5)), "CZYX", metadata={"axes": "CZYX"})
    tiff("unnamed_axes.tif", pattern((2, 2, 4, 5)), "QQYX")
    tiff("truncated_form.tif", VOLUME, "ZYX", truncate=True)
    rgba = np.dstack([PICTURE, ALPHA])
    tifffile.imwrite(expect("rgba.tif", PICTURE, "YXC", alpha=True), rgba, photometric="rgb")
    tifffile.imwrite(
        expect("planar_rgba.tif", PICTURE.transpose(2, 0, 1), "CYX", alpha=True),
        rgba.transpose(2, 0, 1),
        photometric="rgb",
        planarconfig="separate",
        metadata=None,
    )
    path = expect("grey_alpha.tif", PICTURE[..., 0], "YX", alpha=True)
    tifffile.imwrite(path, rgba[..., ::3], photometric="minisblack", extrasamples=["unassalpha"])
    path = expect("centimetres.tif", VOLUME[0], "YX", voxel="0.25 x 0.5 cm")
    tifffile.imwrite(path, VOLUME[0], resolution=(2, 4), resolutionunit="centimeter")
    with tifffile.TiffWriter(expect("mixed_pages.tif", VOLUME[:3], "ZYX", series=[1, 2])) as file:
        file.write(VOLUME[0], compression="zlib", rowsperstrip=2)
        file.write(VOLUME[0, :3, :3], subfiletype=1, photometric="minisblack")
        file.write(VOLUME[1])
        file.write(VOLUME[2], compression="lzw", tile=(16, 16))
    with tifffile.TiffWriter(refuse("unequal_pages.tif", "page 2", "[6, 9]", "[7, 9]", "(series)")) as file:
        file.write(VOLUME[0])
        file.write(VOLUME[1, :6])
    expect("unequal_pages.tif", VOLUME[1, :6], "YX", options={"series": 2}, series=[2, 2])


def described_tiffs() -> None:
    scale: dict[str, Any] = {"imagej": True, "resolution": (4, 2)}
    volume = {"axes": "ZYX", "spacing": 3, "unit": "micron"}
    size = "3 x 0.5 x 0.25 µm"
    tifffile.imwrite(expect("imagej.tif", VOLUME, "ZYX", voxel=size), VOLUME, metadata=volume, **scale)
    path = expect("imagej_one_directory.tif", VOLUME, "ZYX", voxel=size)
    tifffile.imwrite(path, VOLUME, metadata=volume, truncate=True, byteorder=">", **scale)
    hyper = pattern((3, 2, 4, 5), "f4")
    tifffile.imwrite(
        expect("hyperstack.tif", hyper, "ZCYX", voxel=size), hyper, metadata={**volume, "axes": "ZCYX"}, **scale
    )
    grey, colours = PICTURE[..., 0], PALETTE.T.astype("u2") * 256
    tifffile.imwrite(expect("imagej_lut.tif", grey, "YX"), grey, imagej=True, colormap=colours)
    sizes = {"PhysicalSizeX": 0.25, "PhysicalSizeY": 0.5, "PhysicalSizeZ": 3000, "PhysicalSizeZUnit": "nm"}
    path = expect("channels.ome.tif", hyper, "CZYX", voxel=size)
    tifffile.imwrite(path, hyper, photometric="minisblack", metadata={"axes": "CZYX", **sizes})
    with tifffile.TiffWriter(expect("two_images.ome.tif", PICTURE, "YXC", series=[1, 2])) as file:
        file.write(PICTURE, photometric="rgb")
        file.write(VOLUME[0, :2])
    expect("two_images.ome.tif", VOLUME[0, :2], "YX", options={"series": 2}, series=[2, 2])
    planes = "".join(f'<TiffData IFD="{2 - z}" FirstZ="{z}"/>' for z in range(3))
    xml = f'<OME><Image><Pixels DimensionOrder="XYZCT" SizeZ="3">{planes}</Pixels></Image></OME>'
    path = expect("reordered.ome.tif", VOLUME[2::-1], "ZYX")
    tifffile.imwrite(path, VOLUME[:3], photometric="minisblack", description=xml, metadata=None)


def folders() -> None:
    folder = expect("slices", VOLUME, "ZYX", notes=["dark.tif", "preview_1.png"])
    folder.mkdir()
    for number, plane in zip(["1", "2", "03", "10", "100"], VOLUME, strict=True):
        tifffile.imwrite(folder / f"slice_{number}.{'TIFF' if number == '2' else 'tif'}", plane)
    tifffile.imwrite(folder / "dark.tif", VOLUME[0])
    Image.fromarray(PICTURE).save(folder / "preview_1.png")
    (folder / "scan_1.log").write_text("5 slices\n")
    (folder / "._slice_1.tif").write_text("a resource fork\n")
    folder = expect("colour_slices", np.stack([PICTURE, PICTURE[::-1]]), "ZYXC")
    folder.mkdir()
    Image.fromarray(PICTURE).save(folder / "9.png")
    Image.fromarray(PICTURE[::-1]).save(folder / "10.png")
    folder = refuse("unequal_slices", "b2.npy", "[6, 9]", "b1.npy", "[7, 9]")
    folder.mkdir()
    np.save(folder / "b1.npy", VOLUME[0])
    np.save(folder / "b2.npy", VOLUME[0, :6])


def mrc() -> None:
    for name, code in [("i8.mrc", "i1"), ("i16.rec", ">i2"), ("u16.MRC", "u2"), ("f16.mrc", "f2")]:
        array = pattern((3, 4, 5), code)
        mrcfile.write(expect(name, array, "ZYX"), array)
    mrcfile.write(expect("image.mrc", VOLUME[0], "YX", voxel="2 x 2 Å"), VOLUME[0], voxel_size=2)
    array = pattern((3, 4, 5), "f4")
    with mrcfile.new(expect("permuted.map", array, "YXZ", voxel="2 x 1 x 3 Å"), array) as file:
        file.set_extended_header(np.zeros(80, "V1"))
        file.voxel_size = (1, 2, 3)
        file.header.mapc, file.header.mapr, file.header.maps = 3, 1, 2


def hdf5() -> None:
    filters: dict[str, Any] = {
        "chunked": {},
        "gzip": {"compression": "gzip", "shuffle": True, "fletcher32": True},
        "lzf": {"compression": "lzf"},
        "bitshuffle": hdf5plugin.Bitshuffle(),
        "blosc": hdf5plugin.Blosc(),
        "zstd": hdf5plugin.Zstd(),
    }
    with h5py.File(refuse("filters.h5", "6 image datasets", "/blosc [5, 7, 9]", "/zstd"), "w") as file:
        for name, options in filters.items():
            file.create_dataset(name, data=VOLUME, chunks=(4, 6, 9), **options)
            expect(f"filters.h5:/{name}", VOLUME, "QQQ")
    refuse("filters.h5:/absent", "no dataset /absent", "/gzip")
    with h5py.File(ROOT / "types.hdf5", "w", libver="latest", userblock_size=512) as file:
        for code in ["?", "i1", ">u2", ">i4", "u8", ">f2", "f4", ">f8"]:
            array = pattern((4, 5), code)
            file[array.dtype.name] = array
            expect(f"types.hdf5:{array.dtype.name}", array, "QQ")
        file["complex"] = np.zeros((2, 2), "c8")
        refuse("types.hdf5:complex", "not supported")
        file.create_dataset("sparse", (4, 5), "u1", chunks=(2, 5), fillvalue=7)[:2] = 1
        expect("types.hdf5:sparse", file["sparse"][:], "QQ")
        labelled = file.create_dataset("labelled", data=PICTURE)
        labelled.attrs["element_size_um"] = [1, 0.5, 0.25]
        for dimension, label in zip(labelled.dims, ["y", "x", "channel"], strict=True):
            dimension.label = label
        expect("types.hdf5:labelled", PICTURE, "YXC", voxel="0.5 x 0.25 µm")


def linked_hdf5() -> None:
    size = "2 x 0.5 x 0.5 mm"
    with h5py.File(expect("scan.nxs", VOLUME, "ZYX", voxel=size), "w") as file:
        group = file.create_group("entry/data")
        group["data"] = VOLUME
        group.attrs["axes"] = ["z", "y", "x"]
        for name, length, step in zip("zyx", VOLUME.shape, [2, 0.5, 0.5], strict=True):
            group[name] = np.arange(length) * step
            group[name].attrs["units"] = "mm"
        file["entry/title"] = "a scan"
        file["shortcut"] = h5py.SoftLink("/entry/data/data")
    expect("scan.nxs:/entry", VOLUME, "ZYX", voxel=size)
    expect("scan.nxs:/shortcut", VOLUME, "QQQ")
    with h5py.File(refuse("master.h5", "lost.h5", "missing", "/entry/frames"), "w") as file:
        file["entry/frames"] = h5py.ExternalLink("scan.nxs", "/shortcut")
        file["entry/lost"] = h5py.ExternalLink("lost.h5", "/data")
    expect("master.h5:/entry/frames", VOLUME, "QQQ", sources=["scan.nxs"])
    refuse("master.h5:/entry/lost", "lost.h5")
    with h5py.File(ROOT / "virtual.h5", "w") as file:
        for name, second in [("whole", "filters.h5"), ("holed", "lost.h5")]:
            layout = h5py.VirtualLayout((10, 7, 9), "u2")
            layout[:5] = h5py.VirtualSource("scan.nxs", "/entry/data/data", VOLUME.shape)
            layout[5:] = h5py.VirtualSource(second, "gzip", VOLUME.shape)
            file.create_virtual_dataset(name, layout)
    expect("virtual.h5:/whole", np.concatenate([VOLUME, VOLUME]), "QQQ", sources=["scan.nxs", "filters.h5"])
    refuse("virtual.h5:/holed", "lost.h5", "missing")


def store(name: str, array: Array, axes: str = "QQQ", **options: Any) -> None:
    zarr.create_array(expect(name, array, axes), data=array, **{"chunks": (3, 7, 5), **options})


def zarrs() -> None:
    store("v3.zarr", VOLUME)
    store("v2.zarr", VOLUME, zarr_format=2)
    store("v2_blosc.zarr", pattern((5, 7, 9), ">f4"), zarr_format=2, compressors={"id": "blosc", "cname": "lz4"})
    keys = {"name": "v2", "separator": "/"}
    store("v2_fortran.zarr", VOLUME, zarr_format=2, order="F", compressors={"id": "zlib"}, chunk_key_encoding=keys)
    codecs = [zarr.codecs.GzipCodec(), zarr.codecs.Crc32cCodec()]
    turned = [zarr.codecs.TransposeCodec(order=(1, 2, 0))]
    store("transposed.zarr", VOLUME, "ZYX", filters=turned, compressors=codecs, dimension_names=list("zyx"))
    holed = pattern((5, 7, 9), "f4")
    holed[:3, :, :5] = np.nan
    store("sparse.zarr", holed, fill_value=np.nan, compressors=None, attributes={"mean": np.nan})
    blosc = zarr.codecs.BloscCodec(cname="zstd", shuffle="bitshuffle")
    store("sharded.zarr", holed, fill_value=np.nan, chunks=(3, 4, 5), shards=(3, 8, 10), compressors=blosc)

    group = zarr.open_group(refuse("group.zarr", "/a/first [7, 9]", "/second"), zarr_format=2)
    group.create_array("a/first", data=VOLUME[0])
    group.create_array("second", data=VOLUME[1])
    expect("group.zarr:/a", VOLUME[0], "QQ")
    expect("group.zarr/second", VOLUME[1], "QQ")

    axes = [{"name": "t", "type": "time"}, {"name": "c", "type": "channel"}]
    axes += [{"name": name, "type": "space", "unit": "nanometer"} for name in "zyx"]
    levels = [
        {"path": f"{n}", "coordinateTransformations": [{"type": "scale", "scale": [1, 1, 9, 2 << n, 2 << n]}]}
        for n in range(2)
    ]
    group = zarr.open_group(expect("pyramid.ome.zarr", VOLUME, "ZYX", voxel="9 x 2 x 2 nm", level=[0, 2]))
    group.attrs["ome"] = json.loads(json.dumps({"version": "0.5", "multiscales": [{"axes": axes, "datasets": levels}]}))
    group.create_array("0", data=VOLUME[None, None])
    group.create_array("1", data=VOLUME[None, None, :, ::2, ::2])
    expect("pyramid.ome.zarr/1", VOLUME[:, ::2, ::2], "ZYX", voxel="9 x 4 x 4 nm", level=[1, 2])


def main() -> None:
    shutil.rmtree(ROOT, ignore_errors=True)
    ROOT.mkdir()
    for make in [
        npy,
        pictures,
        plain_tiffs,
        described_tiffs,
        folders,
        mrc,
        hdf5,
        linked_hdf5,
        zarrs,
        *meaning_fixtures.ALL,
        *value_fixtures.ALL,
        *dicom_fixtures.ALL,
    ]:
        make()
    lines = ",\n".join(json.dumps(case, ensure_ascii=False) for case in MANIFEST)
    (ROOT / "manifest.json").write_text(f"[\n{lines}\n]\n", encoding="utf-8")


if __name__ == "__main__":
    main()
