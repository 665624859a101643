"""The harness's measures on cases that can be worked out by hand, and its checks on a binary that is wrong."""

import tempfile
import unittest
from pathlib import Path
from unittest import mock

import numpy as np
from skimage import data

from harness import metrics, stacks, workloads
from harness.commands import exact


class Metrics(unittest.TestCase):
    def test_agreement_ignores_numbering(self) -> None:
        self.assertEqual(metrics.agreement(np.array([1, 1, 2, 3]), np.array([7, 7, -1, 0])), 100)

    def test_agreement_counts_only_mutual_best_overlaps(self) -> None:
        whole, split = np.array([1, 1, 1, 1, 2]), np.array([1, 1, 1, 2, 3])
        self.assertEqual(metrics.agreement(whole, split), 80)
        self.assertEqual(metrics.agreement(split, whole), 80)

    def test_accuracy_forgives_splits_but_not_merges(self) -> None:
        whole, split = np.array([1, 1, 1, 1, 2]), np.array([1, 1, 1, 2, 3])
        self.assertEqual(metrics.achievable_accuracy(split, whole), 1)
        self.assertEqual(metrics.achievable_accuracy(whole, split), 0.8)

    def test_compactness_of_squares_cubes_and_lines(self) -> None:
        self.assertAlmostEqual(metrics.compactness(np.arange(8).reshape(2, 4).repeat(3, 0).repeat(3, 1)), np.pi / 4)
        self.assertAlmostEqual(metrics.compactness(np.ones((3, 3, 3))), np.pi / 6)
        self.assertAlmostEqual(metrics.compactness(np.indices((2, 9))[0]), 4 * np.pi * 9 / 20**2)

    def test_recall_has_a_tolerance_of_two_pixels(self) -> None:
        def step(column: int) -> np.ndarray:
            return np.tile(np.arange(20) >= column, (4, 1)).astype(int)

        self.assertEqual([metrics.boundary_recall(step(column), step(5)) for column in (7, 8, 9)], [1, 0.5, 0])


class Inputs(unittest.TestCase):
    def test_blobs_are_scikit_images(self) -> None:
        np.testing.assert_array_equal(workloads.blobs(0.1), data.binary_blobs(50, n_dim=3, rng=2))

    def test_frames_are_the_tiles_of_the_image(self) -> None:
        image = stacks.picture("photo", 8, 3)
        np.testing.assert_array_equal(stacks.cut(image, 8)[5], image[8:16, 16:24])


class Stacks(unittest.TestCase):
    def test_a_stack_may_take_twice_the_time_of_its_image(self) -> None:
        reports = [{"resident_ms": time, "median_ms": 9} for time in (1, 2, 1, 2.1)]
        slic = mock.Mock(**{"call.side_effect": reports})
        with tempfile.TemporaryDirectory() as folder:
            rows = stacks.sweep_stacks(slic, Path(folder), 64, "defaults", {"device": "cuda"})
        self.assertEqual(["note" in row for row in rows], [False, True])


class Exact(unittest.TestCase):
    def test_one_wrong_label_fails_and_can_be_replayed(self) -> None:
        _, right, _ = exact.draw_defined(seed=0, index=0)
        wrong = right.copy()
        wrong.flat[-1] += 1
        slic = mock.Mock(**{"labels.side_effect": [(wrong, {}), (right, {})]})
        with tempfile.TemporaryDirectory() as folder:
            failed = exact.check(slic, ["cpu"], 0, Path(folder), 0)
            self.assertEqual(failed["faults"], {"cpu": f"1 of {right.size} labels differ"})
            self.assertEqual(exact.check(slic, ["cpu"], 0, Path(folder), failed["saved"])["faults"], {})
