"""The test files whose stored numbers are not their values, that have files beside them, or that are built on another
format."""

# h5py ships no type information.
# mypy: disable-error-code="import-untyped"

import base64
import json
import struct
from typing import Any

import h5py
import imagecodecs
import nibabel
import numpy as np
import rasterio
import tifffile
import zarr
from fixture_kit import ROOT, VOLUME, Array, expect, pattern, refuse
from meaning_fixtures import COLUMNS, GREY, SMOOTH, near
from PIL import Image

PLANE = VOLUME[0]
COUNTS = (np.arange(63).reshape(7, 9) * 7 - 100).astype("i2")
PLACE = rasterio.Affine(10, 0, 400_000, 0, -10, 5_200_000)
ON_MAP: dict[str, Any] = {"voxel": "10 x 10 m", "origin": [400_005.0, 5_199_995.0, 0.0], "epsg": 32633}


def geotiff(name: str, bands: Array, transform: rasterio.Affine = PLACE, **options: Any) -> Any:
    count, height, width = bands.shape
    file = rasterio.open(
        ROOT / name, "w", "GTiff", width, height, count, "EPSG:32633", transform, bands.dtype, **options
    )
    file.write(bands)
    return file


def packed_hdf5() -> None:
    with h5py.File(ROOT / "packed.h5", "w", libver="latest") as file:

        def save(name: str, stored: Array, values: Array, nodata: str | None = None, **attributes: Any) -> None:
            file.create_dataset(name, data=stored).attrs.update(attributes)
            expect(f"packed.h5:/{name}", values, "QQ", nodata=nodata)

        save("scaled", COUNTS, COUNTS * 0.1 + 220, scale_factor=0.1, add_offset=220.0)
        single = np.where(COUNTS == -100, np.nan, COUNTS * np.float32(0.01) + np.float32(3)).astype("f4")
        fill = {"_FillValue": np.int16(-100)}
        save("single", COUNTS, single, "NaN", scale_factor=np.float32(0.01), add_offset=np.float32(3), **fill)
        save("unsigned", COUNTS, COUNTS.view("u2"), "65436.0", _Unsigned=np.bytes_("true"), **fill)
        both = np.where(np.isin(COUNTS, [-93, 5]), -100, COUNTS).astype("i2")
        save("two_missing", COUNTS, both, "-100.0", missing_value=np.int16([-93, 5]), **fill)
        valid = np.where((COUNTS < 0) | (COUNTS > 300), -32768, COUNTS).astype("i2")
        save("valid", COUNTS, valid, "-32768.0", valid_range=np.int16([0, 300]))

        data = file.create_group("nexus")
        data.attrs.update(NX_class="NXdata", signal="counts")
        data.update(counts=COUNTS, counts_scaling_factor=0.3, counts_offset=10.0)
        expect("packed.h5:/nexus", COUNTS * 0.3 + 10 * 0.3, "QQ")

        file.create_dataset("crs", data=0).attrs["crs_wkt"] = rasterio.CRS.from_epsg(32633).to_wkt()
        file.update(y=5_199_995.0 - 10 * np.arange(7), x=400_005.0 + 10 * np.arange(9))
        file["x"].attrs["units"] = file["y"].attrs["units"] = "m"
        file.create_dataset("mapped", data=PLANE).attrs.update(grid_mapping="crs", axes="y:x")
        expect("packed.h5:/mapped", PLANE, "YX", **ON_MAP)


def packed_zarr() -> None:
    floats = COUNTS.astype("f4")
    fill = base64.b64encode(struct.pack("<d", -100)).decode()
    path = expect("fill_in_base64.zarr", floats, "YX", nodata="-100.0")
    zarr.create_array(path, data=floats, dimension_names=["y", "x"], attributes={"_FillValue": fill})
    path = expect("packed.zarr", np.where(COUNTS == 5, np.nan, COUNTS * 0.1), "QQ", nodata="NaN")
    zarr.create_array(path, data=COUNTS, attributes={"scale_factor": 0.1, "missing_value": 5})

    path = expect("ngff_0_2.zarr", VOLUME, "ZYX")
    pyramid: Any = [{"version": "0.2", "datasets": [{"path": "0"}]}]
    keys: Any = {"name": "v2", "separator": "/"}
    group = zarr.open_group(path, zarr_format=2, attributes={"multiscales": pyramid})
    group.create_array("0", data=VOLUME[None, None], chunk_key_encoding=keys)
    metadata = json.loads((path / "0/.zarray").read_text())
    del metadata["dimension_separator"]
    (path / "0/.zarray").write_text(json.dumps(metadata))


def packed_tiffs() -> None:
    bands = np.stack([COUNTS, COUNTS[::-1]])
    with geotiff("scaled_bands.tif", bands, nodata=-100) as file:
        file.scales, file.offsets = (0.1, 2), (5, 0)
    values = np.where(bands == -100, np.nan, bands * [[[0.1]], [[2]]] + [[[5]], [[0]]])
    expect("scaled_bands.tif", values.transpose(1, 2, 0), "YXC", nodata="NaN", **ON_MAP)

    null = np.array([0xFF7FFFFB], "u4").view("f4")[0]
    geotiff("planet.tif", COUNTS[None].astype("f4"), nodata=float(null)).close()
    expect("planet.tif", COUNTS.astype("f4"), "YX", nodata="-3.4028226550889045e38", **ON_MAP)

    signed = "ImageJ=1.54f\ncf=0\nc0=-32768.0\nc1=1.0\nvunit=Gray Value"
    stored = (COUNTS.astype("i4") + 32768).astype("u2")
    tifffile.imwrite(expect("imagej_signed.tif", COUNTS, "YX"), stored, description=signed, metadata=None)


def sidecars() -> None:
    world = "10\r\n0\r\n0\r\n-10,0\r\n400005\r\n5199995\r\n"
    in_place = {"voxel": "10 x 10", "origin": ON_MAP["origin"]}
    tifffile.imwrite(expect("world.tif", PLANE, "YX", sources=["world.tfw"], **in_place), PLANE)
    (ROOT / "world.tfw").write_bytes(world.encode())
    Image.fromarray(PLANE).save(expect("world.png", PLANE, "YX", **in_place))
    (ROOT / "world.PGW").write_bytes(world.encode())

    # With this profile GDAL keeps all that it knows beside the file.
    with geotiff("baseline.tif", PLANE[None], nodata=259, profile="BASELINE") as file:
        file.scales = (0.1,)
    values = np.where(PLANE == 259, np.nan, PLANE * 0.1)
    expect("baseline.tif", values, "YX", nodata="NaN", sources=["baseline.tif.aux.xml"], **ON_MAP)

    grey = SMOOTH[..., 0]
    geotiff("outside.tif", grey[None]).close()
    with (
        rasterio.Env(GDAL_TIFF_INTERNAL_MASK=False, TIFF_USE_OVR=True),
        rasterio.open(ROOT / "outside.tif", "r+") as file,
    ):
        file.build_overviews([2])
        file.write_mask(COLUMNS > 9)
    mask = np.where(COLUMNS > 9, 255, 0).astype("u1")
    expect("outside.tif", grey, "YX", mask=True, level=[0, 2], sources=["outside.tif.msk"], **ON_MAP)
    expect("outside.tif", mask, "YX", options={"alpha": "only"})
    half = tifffile.imread(ROOT / "outside.tif.ovr")
    expect("outside.tif", half, "YX", options={"level": 1}, mask=True, level=[1, 2], voxel="20 x 20 m")
    expect("outside.tif", mask[1::2, 1::2], "YX", options={"alpha": "only", "level": 1})

    expect("scene", VOLUME[:3], "CYX", colour="separate", **ON_MAP).mkdir()
    for band in range(3):
        geotiff(f"scene/T33UUP_B0{band + 2}_10m.tif", VOLUME[band][None]).close()

    (ROOT / "mosaic").mkdir()
    for number in range(2):
        geotiff(f"mosaic/tile_{number}.tif", PLANE[None], PLACE * rasterio.Affine.translation(9 * number, 0)).close()
    refuse("mosaic", "tile_1.tif", "elsewhere on the map")


def built_on_hdf5() -> None:
    def text(value: object) -> Array:
        return np.frombuffer(str(value).encode(), "S1")

    stains = pattern((2, 3, 6, 8))
    path = expect("imaris.ims", stains, "CZYX", voxel="2 x 0.5 x 0.25 µm", level=[0, 2], origin=[1.125, 0.25, 1.0])
    with h5py.File(path, "w", libver="latest") as file:
        for level in range(2):
            for channel, volume in enumerate(stains[:, :, :: 1 << level, :: 1 << level]):
                group = file.create_group(f"DataSet/ResolutionLevel {level}/TimePoint 0/Channel {channel}")
                group["Data"] = np.pad(volume, [(0, 1), (0, 2), (0, 0)])
                group.attrs.update({f"ImageSize{axis}": text(n) for axis, n in zip("ZYX", volume.shape, strict=True)})
        extents = {"ExtMin0": 1, "ExtMax0": 3, "ExtMin1": 0, "ExtMax1": 3, "ExtMin2": 0, "ExtMax2": 6, "Unit": "um"}
        file.create_group("DataSetInfo/Image").attrs.update({key: text(value) for key, value in extents.items()})
        file["Thumbnail/Data"] = PLANE
    expect("imaris.ims", stains[..., ::2, ::2], "CZYX", options={"level": 1}, voxel="2 x 1 x 0.5 µm", level=[1, 2])

    with h5py.File(expect("matlab.mat", VOLUME, "QQQ"), "w", libver="latest", userblock_size=512) as file:
        file.create_dataset("scan", data=VOLUME.T).attrs["MATLAB_class"] = np.bytes_("uint16")
    with open(ROOT / "matlab.mat", "r+b") as start:
        start.write(b"MATLAB 7.3 MAT-file")
    with h5py.File(expect("big_data_viewer.h5", VOLUME, "ZYX"), "w", libver="latest") as file:
        file["t00000/s00/0/cells"], file["s00/resolutions"] = VOLUME.view("i2"), np.ones((1, 3))
    with h5py.File(refuse("brain.mnc", "MINC is not supported"), "w", libver="latest") as file:
        file["minc-2.0/image/0/image"] = VOLUME


def built_on_tiff() -> None:
    dng = [(50706, "B", 4, (1, 4, 0, 0), True)]
    tifffile.imwrite(refuse("camera.tif", "DNG is not supported"), PLANE, extratags=dng)
    tifffile.imwrite(refuse("olympus.vsi", "Olympus VSI"), PLANE)
    leica = '<scn xmlns="http://www.leica-microsystems.com/scn/2010/10/01"/>'
    tifffile.imwrite(refuse("leica.scn", "Leica SCN"), PLANE, description=leica, metadata=None)
    movie = pattern((3, 2, 4, 5), "i2")
    settings = "SI.hChannels.channelSave = [1;2]\nSI.hStackManager.numSlices = 1"
    tifffile.imwrite(expect("scanimage.tif", movie, "TCYX"), movie, software=settings, metadata=None, **GREY)

    # The thumbnail has the size of a level, and the label that of the overview.
    tiled: dict[str, Any] = {"tile": (16, 16), "compression": "zlib", "metadata": None}
    with tifffile.TiffWriter(expect("extras.svs", SMOOTH, "YXC", series=[1, 4], level=[0, 2])) as file:
        file.write(SMOOTH, description="Aperio Image Library v1\n48x40", **tiled)
        file.write(SMOOTH[1::4, 1::4], metadata=None)
        file.write(SMOOTH[::4, ::4], **tiled)
        for name in ["label", "macro"]:
            file.write(SMOOTH[:5, :5], description=f"Aperio Image Library v1\n{name} 5x5", metadata=None)
    expect("extras.svs", SMOOTH[::4, ::4], "YXC", options={"level": 1}, series=[1, 4], level=[1, 2])
    expect("extras.svs", SMOOTH[:5, :5], "YXC", options={"series": 3}, series=[3, 4])
    with tifffile.TiffWriter(expect("labelled_slide.tif", PLANE, "YX", series=[1, 2])) as file:
        file.write(PLANE, metadata=None)
        file.write(PLANE[::-1], description="Label", metadata=None)


def earlier_labels() -> None:
    """Labels as they were written before they recorded their place: frames moved to the end, and a made-up affine."""
    record = {"slic_options": '{"frames": 0, "start_label": 0}', "slic_version": "0.1.0"}
    labels = pattern((5, 7, 9, 2), "u4")
    image = nibabel.Nifti1Image(labels, np.diag([1, 2, 5, 1]))
    image.header.extensions.append(nibabel.nifti1.Nifti1Extension("comment", json.dumps(record).encode()))
    nibabel.save(image, expect("earlier_labels.nii", labels, "XYZT", voxel="1 x 2 x 5 x 1"))


def pictures_in_tiff() -> None:
    small = SMOOTH[:20, :24]
    tiles: dict[str, Any] = {"tile": (16, 16), "metadata": None}
    tifffile.imwrite(expect("jpeg2000_rgb.tif", small, "YXC", colour="RGB"), small, compression=33005, **tiles)
    signed = np.tile(COUNTS, (3, 2))
    path = expect("jpeg2000_signed.tif", signed, "YX")
    tifffile.imwrite(path, signed, compression="jpeg2000", rowsperstrip=16)
    ycbcr = np.asarray(Image.fromarray(small[:16, :16]).convert("YCbCr"))
    stream = imagecodecs.jpeg2k_encode(ycbcr, codecformat="j2k", mct=False)
    aperio: dict[str, Any] = {"shape": ycbcr.shape, "dtype": "u1", "compression": 33003, "photometric": "rgb"}
    tifffile.imwrite(ROOT / "jpeg2000_ycbcr.svs", iter([stream]), **aperio, **tiles)
    near("jpeg2000_ycbcr.svs", small[:16, :16], "YXC", colour="RGB")

    path = expect("webp_lossless.tif", small, "YXC", alpha=True)
    opaque = np.dstack([small, np.full(small.shape[:2], 255, "u1")])
    tifffile.imwrite(path, opaque, compression="webp", compressionargs={"lossless": True}, **tiles)
    lossy = {"lossless": False, "level": 80}
    tifffile.imwrite(ROOT / "webp_lossy.tif", small, compression="webp", compressionargs=lossy, rowsperstrip=16)
    near("webp_lossy.tif", tifffile.imread(ROOT / "webp_lossy.tif"), "YXC")


ALL = [packed_hdf5, packed_zarr, packed_tiffs, sidecars, built_on_hdf5, built_on_tiff, earlier_labels, pictures_in_tiff]
