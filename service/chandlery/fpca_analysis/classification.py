"""Spectral classes predicted from light-curve scores. Only public views are read."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from sqlalchemy import Connection, text

from chandlery.fpca_analysis.correlations import load_scores
from chandlery.results.table import ResultTable
from chandlery_pipelines.errors import CannotDerive, ChandleryError
from chandlery_pipelines.fpca.analysis.classification import Classification, classify_scores
from chandlery_pipelines.fpca.basis import N_SCORES
from chandlery_pipelines.fpca.settings import ClassScheme

_ACCURACY_COLUMNS = ("scheme", "method", "n", "accuracy", "accuracy_err", "majority_rate", "scores")
_DISCRIMINANT_COLUMNS = ("ld1", "ld2", "ld3")
_PREDICTION_COLUMNS = (
    "scheme",
    "method",
    "name",
    "known",
    "predicted",
    "probability",
    *_DISCRIMINANT_COLUMNS,
)


@dataclass(frozen=True, slots=True)
class ClassificationTables:
    accuracy: ResultTable
    """A row for each scheme and method."""
    predictions: ResultTable
    """A row for each of those and each supernova, whether it has a spectrum or not."""


def classify_supernovae(
    conn: Connection,
    schemes: Sequence[ClassScheme] = (),
    bands: str = "",
    published: bool = False,
    methods: Sequence[str] = ("plain", "sparse"),
) -> ClassificationTables:
    """Classify the supernovae with scores in all ``bands``, from measured or published classes."""
    scores = load_scores(conn)
    if unknown_bands := set(bands.upper()) - scores.by_band.keys():
        raise ChandleryError(
            f"The basis has no band {min(unknown_bands)!r}: it has {''.join(scores.by_band)}."
        )
    selected_bands = [band for band in scores.by_band if band in bands.upper() or not bands]
    score_labels = np.array([f"{band}{k + 1}" for band in selected_bands for k in range(N_SCORES)])
    score_matrix = np.hstack([scores.by_band[band] for band in selected_bands])
    is_complete = np.isfinite(score_matrix).all(axis=1)
    names = np.array(scores.names)[is_complete].tolist()

    accuracy_rows, prediction_rows, reasons = [], [], {}
    for scheme, method in product(dict.fromkeys(schemes or ClassScheme), methods):
        known_classes = _load_known_classes(conn, scheme, published, names)
        try:
            classification = classify_scores(
                names, score_matrix[is_complete], known_classes, sparse=method == "sparse"
            )
        except CannotDerive as error:
            reasons[scheme] = f"No {scheme.title()} classes: {error}."
            continue
        metrics = (
            classification.n,
            classification.accuracy,
            classification.accuracy_err,
            classification.majority_rate,
        )
        accuracy_rows.append(
            (scheme.value, method, *metrics, " ".join(score_labels[classification.columns]))
        )
        prediction_rows += [
            (scheme.value, method, *row)
            for row in _build_prediction_rows(names, known_classes, classification)
        ]
    if not accuracy_rows:
        raise CannotDerive(" ".join(reasons.values()))
    notes = [
        f"{len(names):,} supernovae have scores in {', '.join(selected_bands)}.",
        *reasons.values(),
    ]
    return ClassificationTables(
        ResultTable(_ACCURACY_COLUMNS, accuracy_rows, notes=notes),
        ResultTable(_PREDICTION_COLUMNS, prediction_rows, notes=notes),
    )


def _build_prediction_rows(
    names: Sequence[str], known_classes: Sequence[str | None], classification: Classification
) -> Iterator[tuple[object, ...]]:
    padding = [None] * (len(_DISCRIMINANT_COLUMNS) - classification.discriminants.shape[1])
    for index, name in enumerate(names):
        discriminants = [*classification.discriminants[index].tolist(), *padding][
            : len(_DISCRIMINANT_COLUMNS)
        ]
        yield (
            name,
            known_classes[index],
            str(classification.predicted[index]),
            float(classification.probability[index]),
            *discriminants,
        )


def _load_known_classes(
    conn: Connection, scheme: ClassScheme, published: bool, names: Sequence[str]
) -> list[str | None]:
    # Where publications disagree, the class counts as unknown.
    published_query = """
        SELECT name, min(label) AS label FROM survey.published WHERE quantity = :scheme
        GROUP BY name HAVING count(DISTINCT label) = 1
    """
    measured_query = f"SELECT name, {scheme.value} AS label FROM survey.spectral_class"
    rows = conn.execute(
        text(published_query if published else measured_query), {"scheme": scheme.value}
    )
    class_by_name = {row.name: row.label for row in rows}
    return [class_by_name.get(name) for name in names]
