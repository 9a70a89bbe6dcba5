"""An SVM and a decision tree. scikit-learn fits them; they are kept, and predict, as plain arrays."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Arrays: TypeAlias = Mapping[str, NDArray[Any]]
_NEVER = -30.0  # The logit of a class that training did not meet.
_MAX_DEPTH = 24


class Classifier(NamedTuple):
    # From features, labels and the number of classes, to a fitted candidate for each setting that is worth trying.
    candidates: Callable[[NDArray[np.float32], NDArray[np.int64], int], Iterator[Arrays]]
    logits: Callable[[Arrays, NDArray[np.float32]], NDArray]
    arrays: tuple[str, ...]
    entries: int  # The full budget.


def svm_arrays(svm: Any) -> tuple[NDArray, NDArray]:
    """Return the matrix and the offsets that take a fitted `SVC`'s kernel values to its one-against-one decisions."""
    owners = np.repeat(np.arange(len(svm.classes_)), svm.n_support_)
    pairs = zip(*np.triu_indices(len(svm.classes_), 1), strict=True)
    columns = [np.select([owners == a, owners == b], [svm.dual_coef_[b - 1], svm.dual_coef_[a]]) for a, b in pairs]
    return np.stack(columns, 1), svm.intercept_


def _kernel(vectors: NDArray[np.float32], points: NDArray[np.float32]) -> NDArray[np.float32]:
    """exp(-|point - vector|^2), of shape (points, vectors)."""
    exponents = (2 * points) @ vectors.T
    exponents -= (points**2).sum(axis=1, keepdims=True)
    exponents -= (vectors**2).sum(axis=1)
    return np.exp(exponents, out=exponents)


def _svm_candidates(features: NDArray[np.float32], labels: NDArray[np.int64], classes: int) -> Iterator[Arrays]:
    from sklearn.linear_model import LogisticRegression
    from sklearn.svm import SVC

    center, spread = features.mean(axis=0), features.std(axis=0) + 1e-6
    # Every fifth signal of each class is kept back, to turn decisions into probabilities.
    aside = np.zeros(len(labels), bool)
    for label in np.unique(labels):
        aside[np.flatnonzero(labels == label)[1::5]] = True
    for penalty, gamma in ((3, 0.01), (30, 0.01), (3, 0.04)):
        scale = np.float32(np.sqrt(gamma)) / spread
        points = (features - center) * scale
        svm = SVC(C=penalty, gamma=1, decision_function_shape="ovo", cache_size=500).fit(points[~aside], labels[~aside])
        vectors, (matrix, offsets) = svm.support_vectors_.astype(np.float32), svm_arrays(svm)
        link = LogisticRegression(max_iter=1000).fit(_kernel(vectors, points[aside]) @ matrix + offsets, labels[aside])
        weights, biases = np.zeros((classes, len(offsets))), np.full(classes, _NEVER)
        biases[link.classes_] = 0
        fitted = link.classes_[-len(link.coef_) :]  # Of two classes, only the second has a row.
        weights[fitted], biases[fitted] = link.coef_, link.intercept_
        arrays = {"weights": matrix @ weights.T, "biases": biases + weights @ offsets}
        yield {"center": center, "scale": scale, "vectors": vectors} | {
            k: v.astype(np.float32) for k, v in arrays.items()
        }


def _svm_logits(arrays: Arrays, features: NDArray[np.float32]) -> NDArray:
    return (
        _kernel(arrays["vectors"], (features - arrays["center"]) * arrays["scale"]) @ arrays["weights"]
        + arrays["biases"]
    )


def tree_arrays(fitted: Any, classes: int) -> Arrays:
    """Return a fitted `DecisionTreeClassifier`'s nodes. A leaf's two children are itself."""
    tree = fitted.tree_
    children = np.stack([tree.children_left, tree.children_right], axis=1)
    counts = tree.value[:, 0] * tree.n_node_samples[:, None]
    logits = np.full((tree.node_count, classes), _NEVER, np.float32)
    logits[:, fitted.classes_] = np.log(counts + 0.1)
    return {
        "branches": np.where(children < 0, np.arange(tree.node_count)[:, None], children).astype(np.int32),
        "features": np.maximum(tree.feature, 0).astype(np.int32),
        "thresholds": tree.threshold.copy(),
        "logits": logits,
    }


def _tree_candidates(features: NDArray[np.float32], labels: NDArray[np.int64], classes: int) -> Iterator[Arrays]:
    from sklearn.tree import DecisionTreeClassifier

    for leaf in (5, 20, 60, 200):
        tree = DecisionTreeClassifier(criterion="entropy", max_depth=_MAX_DEPTH, min_samples_leaf=leaf, random_state=0)
        yield tree_arrays(tree.fit(features, labels), classes)


def _tree_logits(arrays: Arrays, features: NDArray[np.float32]) -> NDArray:
    nodes, rows = np.zeros(len(features), np.int32), np.arange(len(features))
    for _ in range(_MAX_DEPTH):
        goes_right = features[rows, arrays["features"][nodes]] > arrays["thresholds"][nodes]
        nodes = arrays["branches"][nodes, goes_right.view(np.int8)]
    return arrays["logits"][nodes]


SVM = Classifier(_svm_candidates, _svm_logits, ("center", "scale", "vectors", "weights", "biases"), 6000)
TREE = Classifier(_tree_candidates, _tree_logits, ("branches", "features", "thresholds", "logits"), 20_000)
