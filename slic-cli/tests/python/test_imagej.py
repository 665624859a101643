"""TIFF outputs have the layouts and units that ImageJ and Bio-Formats can take."""

import numpy as np
import tifffile
from command import CommandTest

RANDOM = np.random.default_rng(2)


class ImageJ(CommandTest):
    def test_each_channel_of_a_mean_image_has_a_page(self):
        image = RANDOM.random((12, 14, 2), "f4")
        np.save("image.npy", image)
        np.save("labels.npy", np.ones((12, 14), "u4"))
        self.slic("regions image.npy labels.npy --channel-axis 2 -o table.csv --mean-image means.tif")
        with tifffile.TiffFile("means.tif") as tiff:
            self.assertEqual([page.shape for page in tiff.pages], [(12, 14)] * 2)
            self.assertEqual(tiff.imagej_metadata["channels"], 2)
            np.testing.assert_allclose(tiff.asarray()[:, 0, 0], image.mean((0, 1)), rtol=1e-5)

    def test_labels_of_depth_1_keep_their_pixel_size(self):
        metadata = {"axes": "ZYX", "voxel_size": [2, 0.5, 0.5], "unit": "µm"}
        tifffile.imwrite("scan.tif", RANDOM.integers(0, 99, (1, 12, 14), "u2"), metadata=metadata)
        self.slic("segment scan.tif -o labels.tif")
        with tifffile.TiffFile("labels.tif") as tiff:
            self.assertEqual(tiff.series[0].shape, (1, 12, 14))
            self.assertEqual(tiff.pages.first.resolutionunit, tifffile.RESUNIT.CENTIMETER)
            np.testing.assert_allclose(tiff.pages.first.resolution, 20_000)

    def test_angstroms_are_given_in_nanometres(self):
        metadata = {"axes": "ZYX", "spacing": 20, "unit": "angstrom"}
        scan = RANDOM.integers(0, 99, (5, 12, 14), "u2")
        tifffile.imwrite("scan.tif", scan, imagej=True, resolution=(0.2, 0.2), metadata=metadata)
        self.slic("segment scan.tif -o labels.tif")
        with tifffile.TiffFile("labels.tif") as tiff:
            self.assertEqual(tiff.imagej_metadata["unit"], "nm")
            np.testing.assert_allclose([tiff.imagej_metadata["spacing"], *tiff.pages.first.resolution], 2)
