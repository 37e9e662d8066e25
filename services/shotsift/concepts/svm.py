"""Trains a concept as TRECVID346 did: a linear SVM on a network's pooled features."""

from dataclasses import dataclass

import numpy as np

from shotsift.core.arrays import Floats
from shotsift.core.errors import BadInputError

_FOLDS = 5
_LEAST_EXAMPLES = 2


@dataclass(frozen=True)
class TrainedSvm:
    """A frame's product with `normal`, plus `bias`, is its signed distance to the hyperplane."""

    normal: Floats
    bias: float
    # The distance from the hyperplane to the margin.
    margin: float
    # Both are cross-validated. The accuracy is balanced between right and wrong examples.
    accuracy: float
    average_precision: float


def train(right: Floats, wrong: Floats) -> TrainedSvm:
    """Fits an SVM to right and wrong examples, which are unit vectors (examples, width)."""
    # These take a second to import, and fix their number of threads when they are.
    from sklearn.metrics import average_precision_score, balanced_accuracy_score
    from sklearn.model_selection import StratifiedKFold, cross_val_predict
    from sklearn.svm import LinearSVC

    if min(len(right), len(wrong)) < _LEAST_EXAMPLES:
        raise BadInputError(
            f"it needs at least {_LEAST_EXAMPLES} right and {_LEAST_EXAMPLES} wrong examples, "
            f"and has {len(right)} and {len(wrong)}"
        )
    features = np.concatenate([right, wrong])
    labels = np.arange(len(features)) < len(right)
    # The solver penalizes the bias, which centring makes small.
    centre = features.mean(axis=0)
    svm = LinearSVC(class_weight="balanced", random_state=0)
    folds = StratifiedKFold(min(_FOLDS, len(right), len(wrong)), shuffle=True, random_state=0)
    unseen = cross_val_predict(svm, features - centre, labels, cv=folds, method="decision_function")
    svm.fit(features - centre, labels)
    length = np.linalg.norm(svm.coef_[0])
    if length < 1e-9:
        raise BadInputError("its right and wrong examples look the same")
    normal = (svm.coef_[0] / length).astype(np.float32)
    return TrainedSvm(
        normal,
        float(svm.intercept_[0] / length - normal @ centre),
        float(1 / length),
        float(balanced_accuracy_score(labels, unseen > 0)),
        float(average_precision_score(labels, unseen)),
    )
