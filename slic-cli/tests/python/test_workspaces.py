"""Results are added to files that h5py and zarr wrote, and those libraries still find all that was there."""

import warnings
from pathlib import Path

import h5py
import numpy as np
import zarr
from command import CommandTest

SCAN = np.random.default_rng(1).integers(0, 999, (20, 70, 130), "u2")


def fill(file):
    """One of each thing that a workspace holds."""
    file.attrs.update(title="é", numbers=[1.5, 2], **{f"note{i}": i for i in range(20)})
    raw = file.create_dataset("entry/raw", data=SCAN, chunks=(4, 16, 16), compression="lzf", shuffle=True)
    file["z"] = np.arange(20.0)
    file["z"].make_scale("z")
    raw.dims[0].attach_scale(file["z"])
    file["records"] = np.array([(1, 2.5, b"ab")], [("a", "i4"), ("b", "f8"), ("c", "S2")])
    file["texts"] = np.array(["one", "twö"], h5py.string_dtype())
    file["scalar"] = 7
    file["type"] = np.dtype("f4")
    file.create_dataset("growing", data=[1, 2, 3], maxshape=(None,), fletcher32=True)
    file.create_dataset("references", data=[raw.ref], dtype=h5py.ref_dtype)
    file["hard"] = raw
    file["soft"] = h5py.SoftLink("/entry/raw")
    file["outside"] = h5py.ExternalLink("other.h5", "/")
    layout = h5py.VirtualLayout((70, 130), "u2")
    layout[:] = h5py.VirtualSource(raw)[3]
    file.create_virtual_dataset("virtual", layout)
    file.create_group("empty").attrs["NX_class"] = "NXnote"
    for index in range(40):
        file[f"many/{index}"] = [index]


def contents(path):
    found = {}

    def note(name, node):
        found[name] = [(key, repr(value)) for key, value in node.attrs.items()]
        if isinstance(node, h5py.Dataset):
            values = node[()]
            found[name] += [node.dtype, node.maxshape, values.tobytes() if node.dtype.kind == "u" else repr(values)]

    with h5py.File(path) as file:
        note("/", file)
        file.visititems(note)
        found["links"] = [file[name].name for name in ["soft", "hard"]], list(file["outside"])
        found["referred"] = file[file["references"][0]].shape, list(file["hard"].dims[0][0])
    return found


class Workspaces(CommandTest):
    def setUp(self):
        super().setUp()
        np.save("scan.npy", SCAN)

    def expected(self, count):
        self.slic(f"segment scan.npy -o expected.npy --compactness 9 --n-segments {count}")
        return np.load("expected.npy")

    def test_hdf5_keeps_everything(self):
        h5py.File("other.h5", "w").close()
        for options in [
            {},
            {"libver": "latest", "track_order": True},
            {"userblock_size": 512},
            {"fs_strategy": "page"},
        ]:
            with self.subTest(**options):
                with h5py.File("ws.h5", "w", **options) as file:
                    fill(file)
                before = contents("ws.h5")
                for name, count in [(":/new/a", 20), (":/new/a", 50), (":/entry/b", 20), ("", 20), ("", 50)]:
                    self.slic(f"segment scan.npy -o ws.h5{name} --compactness 9 --n-segments {count}")
                    with h5py.File("ws.h5", "a") as file:
                        dataset = file[name[1:] or "labels"]
                        np.testing.assert_array_equal(dataset, self.expected(count), strict=True)
                        self.assertIn(f'"n_segments":{count}', dataset.attrs["slic_options"])
                        file.require_group("new").create_dataset(f"later{len(name)}-{count}", data=[1])
                after = contents("ws.h5")
                self.assertEqual({name: after[name] for name in before}, before)

    def test_a_paged_file_with_a_large_group_is_refused(self):
        for members, track_order in [(45, False), (33, True)]:
            with h5py.File("ws.h5", "w", fs_strategy="page") as file:
                group = file.create_group("many", track_order=track_order)
                for index in range(members - 1):
                    group[str(index)] = [index]
            self.slic("segment scan.npy -o ws.h5:/many/a")
            before = Path("ws.h5").read_bytes()
            self.assertIn(f"/many/ has {members} members", self.slic("segment scan.npy -o ws.h5:/many/b", 1))
            self.assertEqual(Path("ws.h5").read_bytes(), before)
            with h5py.File("ws.h5", "a") as file:
                for name in list(file["many"]):
                    del file["many"][name]
                self.assertEqual(list(file["many"]), [])

    def test_hdf5_refusals(self):
        h5py.File("other.h5", "w").close()
        with h5py.File("ws.h5", "w") as file:
            fill(file)
            file["labels"] = SCAN
        before = [Path(name).read_bytes() for name in ["ws.h5", "other.h5"]]
        self.assertIn("--overwrite", self.slic("segment scan.npy -o ws.h5", 1))
        self.assertIn("a link", self.slic("segment scan.npy -o ws.h5:/outside/a", 1))
        self.assertIn("overwrite an input", self.slic("segment ws.h5:/soft -o ws.h5:/entry/raw", 2))
        self.assertEqual([Path(name).read_bytes() for name in ["ws.h5", "other.h5"]], before)
        with h5py.File("ws.h5", "a"):
            self.assertIn("open for writing", self.slic("segment scan.npy -o ws.h5:/a", 1))
        with h5py.File("ws.h5"):
            self.slic("segment ws.h5:/soft -o ws.h5:/a")

    def test_zarr_keeps_everything(self):
        self.enterContext(warnings.catch_warnings(action="ignore"))
        for version, consolidated in [(2, False), (2, True), (3, False), (3, True)]:
            with self.subTest(version=version, consolidated=consolidated):
                attributes = {"title": "é", "scale": 0.1 + 0.2}
                group = zarr.open_group("ws.zarr", mode="w", zarr_format=version, attributes=attributes)
                group.create_array("entry/raw", data=SCAN)
                if consolidated:
                    zarr.consolidate_metadata("ws.zarr")
                self.assertIn("--overwrite", self.slic("segment scan.npy -o ws.zarr", 1))
                for name, count in [("labels/deep/a", 20), ("labels/deep/a", 50), ("entry/b", 20)]:
                    self.slic(f"segment ws.zarr:/entry/raw -o ws.zarr:/{name} --compactness 9 --n-segments {count}")
                    group = zarr.open_group("ws.zarr", mode="r", use_consolidated=consolidated)
                    np.testing.assert_array_equal(group[name][...], self.expected(count), strict=True)
                    self.assertIn(f'"n_segments":{count}', group[name].attrs["slic_options"])
                    self.slic(f"regions scan.npy ws.zarr:/{name} -o table.csv")
                np.testing.assert_array_equal(group["entry/raw"][...], SCAN)
                self.assertEqual((dict(group.attrs), sorted(group)), (attributes, ["entry", "labels"]))

    def test_a_new_store_is_a_group(self):
        Path("made.zarr").mkdir()
        for store in ["new.zarr", "made.zarr"]:
            self.slic(f"segment scan.npy -o {store}:/labels/a --compactness 9 --n-segments 20")
            np.testing.assert_array_equal(zarr.open_group(store, mode="r")["labels"]["a"][...], self.expected(20))
