"""Spectral classes from light-curve scores, by linear discriminant analysis."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from chandlery_pipelines.arrays import Floats, Ints, Strings
from chandlery_pipelines.errors import CannotDerive
from chandlery_pipelines.ranking.validation.folds import assign_folds

MIN_MEMBERS = 3
"""A smaller class is excluded, because some training fold would have almost no members of it."""
MIN_LABELLED = 12
SPARSE_SCORES = 2
FOLDS = 10
REPEATS = 3


@dataclass(frozen=True, slots=True, eq=False)
class Classification:
    """The arrays have a row for each supernova, labelled or not."""

    n: int
    """The number of labelled supernovae used for training."""
    accuracy: float
    """On held-out supernovae."""
    accuracy_err: float
    majority_rate: float
    """The accuracy of always predicting the largest class."""
    columns: Ints
    """Indices of the scores that the classifier uses."""
    predicted: Strings
    """For a labelled supernova, the out-of-fold prediction."""
    probability: Floats
    discriminants: Floats
    """LD1, LD2...: one fewer than the classes, and at most as many as the scores."""


def classify_scores(
    names: Sequence[str], scores: Floats, known_classes: Sequence[str | None], sparse: bool
) -> Classification:
    """Classify by all columns of ``scores`` or, if ``sparse``, each training fold's best two."""
    class_sizes = {
        label: size
        for label, size in Counter(filter(None, known_classes)).items()
        if size >= MIN_MEMBERS
    }
    if len(class_sizes) < 2 or sum(class_sizes.values()) < MIN_LABELLED:
        raise CannotDerive(
            f"classifying needs {MIN_LABELLED} supernovae with scores and a known class, "
            f"in two or more classes of at least {MIN_MEMBERS}"
        )
    labelled = np.array([i for i, label in enumerate(known_classes) if label in class_sizes])
    classes, labels = np.unique(np.array(known_classes)[labelled].astype(str), return_inverse=True)
    lda, columns = _fit_classifier(scores[labelled], labels, sparse)
    probabilities = lda.predict_proba(scores[:, columns])

    held_out_probabilities = np.zeros((REPEATS, len(labelled), len(classes)))
    partitions = assign_folds(np.array(names)[labelled], FOLDS, REPEATS)
    for repeat_probabilities, folds in zip(held_out_probabilities, partitions, strict=True):
        for fold in np.unique(folds):
            is_held_out = folds == fold
            fold_lda, fold_columns = _fit_classifier(
                scores[labelled[~is_held_out]], labels[~is_held_out], sparse
            )
            repeat_probabilities[np.ix_(is_held_out, fold_lda.classes_)] = fold_lda.predict_proba(
                scores[np.ix_(labelled[is_held_out], fold_columns)]
            )
    probabilities[labelled] = held_out_probabilities.mean(axis=0)
    accuracy = float(np.mean(held_out_probabilities.argmax(axis=2) == labels))
    return Classification(
        n=len(labelled),
        accuracy=accuracy,
        accuracy_err=float(np.sqrt(accuracy * (1 - accuracy) / len(labelled))),
        majority_rate=max(class_sizes.values()) / len(labelled),
        columns=columns,
        predicted=classes[probabilities.argmax(axis=1)],
        probability=probabilities.max(axis=1),
        discriminants=lda.transform(scores[:, columns]),
    )


def _fit_classifier(
    scores: Floats, labels: Ints, sparse: bool
) -> tuple[LinearDiscriminantAnalysis, Ints]:
    columns = _select_best_columns(scores, labels) if sparse else np.arange(scores.shape[1])
    return LinearDiscriminantAnalysis().fit(scores[:, columns], labels), columns


def _select_best_columns(scores: Floats, labels: Ints) -> Ints:
    """Select the pair of columns that minimizes Wilks' Λ, by exhaustive search."""
    total, within = scores - scores.mean(axis=0), scores.copy()
    for label in np.unique(labels):
        within[labels == label] -= scores[labels == label].mean(axis=0)
    pairs = np.array(list(combinations(range(scores.shape[1]), SPARSE_SCORES)))
    blocks = pairs[:, :, None], pairs[:, None, :]
    wilks = np.linalg.det((within.T @ within)[blocks]) / np.linalg.det((total.T @ total)[blocks])
    return pairs[np.argmin(wilks)]
