"""From scribbles to classes, by a classifier of regions."""

from ._classification import Classification
from ._features import Features, classify, features
from ._model import Model
from ._scribbles import Scribbles

__all__ = ["Classification", "Features", "Model", "Scribbles", "classify", "features"]
