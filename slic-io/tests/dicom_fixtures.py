"""The test files in DICOM. The patient is made up."""

from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
from fixture_kit import PICTURE, ROOT, Array, expect, refuse
from meaning_fixtures import SMOOTH, near
from pydicom import Dataset, FileMetaDataset, uid
from pydicom.encaps import encapsulate

STORED = (np.arange(3 * 6 * 8).reshape(3, 6, 8) * 27).astype("u2")
UNITS = STORED.astype("i2") - 1024
SIZE = "2.5 x 0.5 x 0.75 mm"


def ct(
    pixels: Array, height: float = 0, series: int = 1, syntax: str = uid.ExplicitVRLittleEndian, **more: Any
) -> Dataset:
    """A slice with the keywords of `more`. Those that are None are left out."""
    data = Dataset()
    data.file_meta = FileMetaDataset()
    data.file_meta.TransferSyntaxUID = uid.UID(syntax)
    is_colour = pixels.shape[-1] == 3
    rows, columns = pixels.shape[-3:-1] if is_colour else pixels.shape[-2:]
    elements = {
        "SOPClassUID": uid.CTImageStorage,
        "SOPInstanceUID": f"1.2.3.{series}.{int(10 * height) + 1000}",
        "SeriesInstanceUID": f"1.2.3.{9 - series}",
        "SeriesNumber": series,
        "Modality": "CT",
        "PatientName": "Madeup^Mary",
        "ImagePositionPatient": [-100, 20, height],
        "ImageOrientationPatient": [1, 0, 0, 0, 1, 0],
        "PixelSpacing": [0.5, 0.75],
        "Rows": rows,
        "Columns": columns,
        "SamplesPerPixel": 3 if is_colour else 1,
        "PhotometricInterpretation": "RGB" if is_colour else "MONOCHROME2",
        "BitsAllocated": 8 * pixels.itemsize,
        "BitsStored": min(12, 8 * pixels.itemsize),
        "HighBit": min(12, 8 * pixels.itemsize) - 1,
        "PixelRepresentation": int(pixels.dtype.kind == "i"),
        "RescaleIntercept": None if is_colour else -1024,
        "RescaleSlope": None if is_colour else 1,
        "PixelData": pixels.tobytes(),
    }
    for keyword, value in {**elements, **more}.items():
        if value is not None:
            setattr(data, keyword, value)
    return data


def item(**elements: Any) -> list[Dataset]:
    """A sequence of one item."""
    data = Dataset()
    for keyword, value in elements.items():
        setattr(data, keyword, value)
    return [data]


def save(data: Dataset, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    data.save_as(path, enforce_file_format=True)


def folders() -> None:
    place = {"voxel": SIZE, "origin": [100.0, -20.0, -5.0]}
    facts: dict[str, Any] = {"series": [1, 3], "notes": ["1: CT of 3 x 6 x 8", "3: CT of 1 x 6 x 8"], **place}
    folder = expect("dicom_study", UNITS, "ZYX", **facts)
    # Neither the names nor the numbers are in the order of the positions.
    for index, name in enumerate(["b", "c", "a"]):
        slice_ = ct(STORED[index], 2.5 * index - 5, 2, uid.ImplicitVRLittleEndian, InstanceNumber=3 - index)
        save(slice_, folder / f"one/{name}.dcm")
    for index in range(2):
        save(ct(STORED[index], 3 * index, 5, RescaleSlope=0.5 + index), folder / f"other/{index}.dcm")
    save(ct(STORED[0], 0, 1, ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"]), folder / "scout/0.dcm")
    values = STORED[:2] * [[[0.5]], [[1.5]]] - 1024
    expect(
        "dicom_study", values, "ZYX", options={"series": 2}, series=[2, 3], voxel="3 x 0.5 x 0.75 mm", notes=["2: CT"]
    )

    for name, heights in [("dicom_holed", [0, 2.5, 7.5]), ("dicom_uneven", [0, 2.5, 5.5])]:
        for index, height in enumerate(heights):
            save(ct(STORED[index], height), ROOT / name / f"IM{index}")
        refuse(name, "unevenly spaced", "missing", "slices 2 and 3")

    folder = expect("dicom_phases", np.stack([UNITS[:2], UNITS[1:]]), "TZYX", steps=[None, "2 mm", "0.5 mm", "0.75 mm"])
    for time, depth in np.ndindex(2, 2):
        names = {"SOPInstanceUID": f"1.2.{time}.{depth}", "TemporalPositionIdentifier": time + 1}
        save(ct(STORED[time + depth], 2 * depth, **names), folder / f"{depth}{1 - time}.dcm")


def files() -> None:
    def plane(name: str, values: Array = UNITS[1], **more: Any) -> Path:
        return expect(f"dicom_{name}.dcm", values, "YX", voxel="0.5 x 0.75 mm", **more)

    icon = item(Rows=2, Columns=2, BitsAllocated=8, PixelData=bytes(4))
    overlaid = ct((STORED[1] | 0x8000).astype(">u2"), syntax=uid.ExplicitVRBigEndian, IconImageSequence=icon)
    save(overlaid, plane("big_endian"))
    padded = ct((UNITS[0] & 0xFFF).astype("i2"), RescaleIntercept=None, RescaleSlope=None)
    padded.add_new("PixelPaddingValue", "SS", -1024)
    padded.preamble = b"II*\0\xff\xff\0\0".ljust(128, b"\0")
    save(padded, plane("padded", UNITS[0], nodata="-1024.0"))
    bare = ct(STORED[1])
    del bare.file_meta
    bare.save_as(plane("bare"), implicit_vr=True)

    packed = ct(STORED[1])
    packed.compress(uid.RLELossless, encoding_plugin="pydicom", generate_instance_uid=False)
    save(packed, plane("rle"))
    lossless = imagecodecs.jpeg8_encode(STORED[1], lossless=True, predictor=1, bitspersample=12)
    fragments = encapsulate([bytes(lossless)], fragments_per_frame=2)
    save(ct(STORED[1], syntax=uid.JPEGLosslessSV1, PixelData=fragments), plane("lossless"))
    stream = encapsulate([bytes(imagecodecs.jpeg2k_encode(UNITS[0], codecformat="j2k", bitspersample=12))])
    save(ct(UNITS[0], syntax=uid.JPEG2000Lossless, PixelData=stream, RescaleIntercept=0), plane("jpeg2000", UNITS[0]))
    save(
        ct(STORED[1], syntax=uid.JPEGLSLossless, PixelData=fragments),
        refuse("dicom_ls.dcm", "JPEG-LS", "not supported"),
    )

    shared = item(
        PixelMeasuresSequence=item(PixelSpacing=[0.5, 0.75]),
        PlaneOrientationSequence=item(ImageOrientationPatient=[0, 1, 0, 0, 0, -1]),
        PixelValueTransformationSequence=item(RescaleSlope=1, RescaleIntercept=-1024),
    )
    each = [item(PlanePositionSequence=item(ImagePositionPatient=[2.5 * index, 0, 7]))[0] for index in range(3)]
    absent = dict.fromkeys(["ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing", "RescaleIntercept"])
    groups = {"SharedFunctionalGroupsSequence": shared, "PerFrameFunctionalGroupsSequence": each}
    path = expect("dicom_enhanced.dcm", UNITS[::-1], "ZYX", voxel=SIZE, origin=[-5.0, 0.0, 7.0])
    save(ct(STORED, NumberOfFrames=3, **absent, **groups), path)

    planar = {"PlanarConfiguration": 1, "PixelData": PICTURE[:6].transpose(2, 0, 1).tobytes()}
    save(ct(PICTURE[:6], **absent, **planar), expect("dicom_planar.dcm", PICTURE[:6], "YXC", colour="RGB"))
    film = np.stack([SMOOTH[:16, :16], SMOOTH[16:32, :16]])
    streams = [bytes(imagecodecs.jpeg8_encode(frame, level=95, subsampling="422")) for frame in film]
    jpeg = {"PixelData": encapsulate(streams, 2), "PhotometricInterpretation": "YBR_FULL_422"}
    save(
        ct(film, syntax=uid.JPEGBaseline8Bit, NumberOfFrames=2, FrameTime=40, **absent, **jpeg), ROOT / "dicom_film.dcm"
    )
    near("dicom_film.dcm", np.stack([imagecodecs.jpeg8_decode(stream) for stream in streams]), "TYXC")

    slide = ct(STORED, NumberOfFrames=3, TotalPixelMatrixColumns=24)
    save(slide, refuse("dicom_slide.dcm", "whole-slide", "not supported"))


ALL = [folders, files]
