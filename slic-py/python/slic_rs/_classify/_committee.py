"""The usual estimator."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

TREES = 32
# A leaf has up to this many rows, so that one region across a boundary does not teach its own rule.
LEAF_ROWS = 3
# A class allows one row in a leaf for so many of its own.
CLASS_ROWS_PER_LEAF_ROW = 5
# The second forest sees the features that reach no further than this, in voxels.
MOST_FINE_REACH = 2
LINEAR_INVERSE_PENALTY = 2
# Beyond this many spreads the linear model sees about a feature's logarithm, so that it converges despite outliers.
LINEAR_RANGE = 8


class Committee:
    """Two forests, which have half of the vote, and a linear model, which does better from few strokes and on textures.

    Strokes lie inside their classes, where wide filters do best. But errors lie at the boundaries, which those blur.
    So the second forest sees only fine features, and the linear model pays more for a feature the further it reaches.
    """

    def __init__(self, reaches: NDArray[np.float64]) -> None:
        self._reaches = reaches
        self._is_fine = reaches <= MOST_FINE_REACH

    def _for_linear(self, rows: NDArray[np.float64]) -> NDArray[np.float64]:
        compressed: NDArray[np.float64] = LINEAR_RANGE * np.arcsinh(rows / LINEAR_RANGE)
        return compressed / self._reaches

    def fit(self, rows: NDArray[np.float64], classes: NDArray[np.intp], sample_weight: NDArray[np.float64]) -> None:
        try:
            from sklearn.ensemble import ExtraTreesClassifier
            from sklearn.linear_model import LogisticRegression
        except ImportError as error:
            cure = "pip install 'slic-rs[classify]'"
            raise ImportError(f"classifying needs scikit-learn, or an estimator: {cure}") from error
        rows_of_the_rarest_class = int(np.bincount(classes).min())
        leaf_rows = min(max(rows_of_the_rarest_class // CLASS_ROWS_PER_LEAF_ROW, 1), LEAF_ROWS)
        self._forest = ExtraTreesClassifier(TREES, min_samples_leaf=leaf_rows, random_state=0)
        self._forest.fit(rows, classes, sample_weight)
        self._fine_forest = ExtraTreesClassifier(TREES, min_samples_leaf=leaf_rows, random_state=1)
        self._fine_forest.fit(rows[:, self._is_fine], classes, sample_weight)

        # To the linear model all classes weigh the same, however much of each was scribbled.
        balanced = sample_weight / np.bincount(classes, sample_weight)[classes]
        self._linear = LogisticRegression(C=LINEAR_INVERSE_PENALTY, max_iter=1000)
        self._linear.fit(self._for_linear(rows), classes, balanced / balanced.mean())

    def predict_proba(self, rows: NDArray[np.float64]) -> Any:
        of_forests = self._forest.predict_proba(rows) + self._fine_forest.predict_proba(rows[:, self._is_fine])
        return of_forests / 4 + self._linear.predict_proba(self._for_linear(rows)) / 2
