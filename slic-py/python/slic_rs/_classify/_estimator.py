"""Fits an estimator to the training rows, and asks it about the regions."""

import copy
import inspect
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import SlicError

TREES = 64
# A leaf has up to this many rows, so that one region across a boundary does not teach its own rule.
LEAF_ROWS = 3
# A class allows one row in a leaf for so many of its own.
CLASS_ROWS_PER_LEAF_ROW = 5
LINEAR_INVERSE_PENALTY = 0.3
# Standardised features are cut off here, so that an outlier overflows in no estimator.
MOST_DEVIATIONS = 1e6
# The rows that an estimator is given at a time.
BATCH_ROWS = 1 << 16


def _usual_estimator(rows_of_the_rarest_class: int) -> Any:
    """A forest and a linear model with equal votes. The linear one does better from few strokes, and on textures."""
    try:
        from sklearn.ensemble import ExtraTreesClassifier, VotingClassifier
        from sklearn.linear_model import LogisticRegression
    except ImportError as error:
        raise ImportError("classifying needs scikit-learn, or an estimator: pip install 'slic-rs[classify]'") from error
    leaf_rows = min(max(rows_of_the_rarest_class // CLASS_ROWS_PER_LEAF_ROW, 1), LEAF_ROWS)
    forest = ExtraTreesClassifier(TREES, min_samples_leaf=leaf_rows, random_state=0)
    linear = LogisticRegression(C=LINEAR_INVERSE_PENALTY, max_iter=1000)
    return VotingClassifier([("forest", forest), ("linear", linear)], voting="soft")


def check_estimator(estimator: Any) -> None:
    can_predict = hasattr(estimator, "predict_proba") or hasattr(estimator, "predict")
    if estimator is not None and (isinstance(estimator, type) or not (hasattr(estimator, "fit") and can_predict)):
        raise TypeError(f"estimator is {estimator!r}, but must be an object with fit, and predict_proba or predict")


class Fitted:
    """A fitted copy of an estimator. It sees standardised features, and classes that are numbered from 0."""

    def __init__(
        self, estimator: Any, rows: NDArray[np.float64], classes: NDArray[np.uint32], weights: NDArray[np.float64]
    ) -> None:
        self.class_values, numbers, counts = np.unique(classes, return_inverse=True, return_counts=True)
        # Medians are not moved by a scribble over a hot pixel.
        self._centre = np.median(rows, axis=0)
        distances = np.abs(rows - self._centre)
        spread = np.quantile(distances, 2 / 3, axis=0)
        spread = np.where(spread > 0, spread, distances.max(axis=0))
        self._spread = np.where(spread > 0, spread, 1)

        self._estimator = _usual_estimator(int(counts.min())) if estimator is None else copy.deepcopy(estimator)
        takes_weights = estimator is None or "sample_weight" in inspect.signature(estimator.fit).parameters
        keywords = {"sample_weight": weights / weights.mean()} if takes_weights else {}
        self._estimator.fit(self._standardised(rows), numbers, **keywords)

    def _standardised(self, rows: NDArray[np.float64]) -> NDArray[np.float64]:
        with np.errstate(over="ignore"):
            return np.clip((rows - self._centre) / self._spread, -MOST_DEVIATIONS, MOST_DEVIATIONS)

    def _ask(self, rows: NDArray[np.float64]) -> NDArray[Any]:
        count = len(self.class_values)
        if hasattr(self._estimator, "predict_proba"):
            answer = np.asarray(self._estimator.predict_proba(rows))
        else:
            answer = np.asarray(self._estimator.predict(rows)).reshape(-1, 1) == np.arange(count)
        if answer.shape != (len(rows), count):
            raise SlicError(f"the estimator gave shape {answer.shape} for {len(rows)} rows of {count} classes")
        return answer

    def probabilities(self, values: NDArray[np.float64], is_asked: NDArray[np.bool_]) -> NDArray[np.float64]:
        """A row for each region, and a column for each class. Regions that are not asked about have equal ones."""
        found = np.ones((len(values), len(self.class_values)))
        for start in range(0, len(values), BATCH_ROWS):
            rows = start + np.flatnonzero(is_asked[start : start + BATCH_ROWS])
            if len(rows):
                found[rows] = self._ask(self._standardised(values[rows]))
        return found
