"""Fits an estimator to the training rows, and asks it about the regions."""

import copy
import inspect
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ..errors import SlicError
from ._committee import Committee

if TYPE_CHECKING:
    from ._model import Model

# A feature's unit is its spread over the scan, but at least this share of its spread over the training rows. Over a
# scan that is mostly blank, it hardly varies.
LEAST_SHARE_OF_SPREAD = 1 / 4
# Standardised features are cut off here, so that an outlier overflows in no estimator.
MOST_DEVIATIONS = 1e6
# The rows that an estimator is given at a time.
BATCH_ROWS = 1 << 14


def spreads_of(rows: NDArray[np.float64]) -> NDArray[np.float64]:
    """How near to each column's median two thirds of it lie. A hot pixel does not move that."""
    distances = np.abs(rows - np.median(rows, axis=0))
    spreads: NDArray[np.float64] = np.quantile(distances, 2 / 3, axis=0)
    return spreads


def check_estimator(estimator: Any) -> None:
    can_predict = hasattr(estimator, "predict_proba") or hasattr(estimator, "predict")
    if estimator is not None and (isinstance(estimator, type) or not (hasattr(estimator, "fit") and can_predict)):
        raise TypeError(f"estimator is {estimator!r}, but must be an object with fit, and predict_proba or predict")


class Fitted:
    """A fitted copy of an estimator. It sees standardised features, and classes that are numbered from 0."""

    def __init__(self, model: "Model") -> None:
        rows = model.rows
        self.class_values, numbers = np.unique(model.row_classes, return_inverse=True)
        self._centre = np.median(rows, axis=0)
        of_rows = spreads_of(rows)
        of_rows = np.where(of_rows > 0, of_rows, np.ptp(rows, axis=0))
        spread = np.maximum(model._spreads, LEAST_SHARE_OF_SPREAD * of_rows)
        self._spread = np.where(spread > 0, spread, 1)

        self._estimator: Any = copy.deepcopy(model.estimator)
        if self._estimator is None:
            self._estimator = Committee(np.array(model._recipe.reaches, np.float64))
        takes_weights = "sample_weight" in inspect.signature(self._estimator.fit).parameters
        keywords = {"sample_weight": model.row_weights / model.row_weights.mean()} if takes_weights else {}
        self._estimator.fit(self._standardised(rows), numbers, **keywords)

    def _standardised(self, rows: NDArray[np.float64]) -> NDArray[np.float64]:
        with np.errstate(over="ignore"):
            return np.clip((rows - self._centre) / self._spread, -MOST_DEVIATIONS, MOST_DEVIATIONS)

    def _ask(self, rows: NDArray[np.float64]) -> NDArray[Any]:
        count = len(self.class_values)
        if hasattr(self._estimator, "predict_proba"):
            answer = np.asarray(self._estimator.predict_proba(rows))
        else:
            predicted = np.asarray(self._estimator.predict(rows)).reshape(-1, 1)
            answer = predicted == np.arange(count)
            if (wrong := predicted[~answer.any(axis=1)]).size:
                raise SlicError(f"the estimator predicted {wrong[0, 0]}, which is no class; it must be a classifier")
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
