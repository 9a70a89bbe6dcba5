"""An SVM and a decision tree. scikit-learn fits them; they are kept, and predict, as plain arrays."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_NEVER = -30.0  # The logit of a class that training did not meet.
_MAX_DEPTH = 24


class Svm(NamedTuple):
    center: NDArray[np.float32]  # Of the features.
    scale: NDArray[np.float32]
    vectors: NDArray[np.float32]  # The support vectors, centred and scaled.
    weights: NDArray[np.float32]  # From their kernel values to the logits.
    biases: NDArray[np.float32]

    def classify(self, features: NDArray[np.float32]) -> NDArray:
        return _kernel(self.vectors, (features - self.center) * self.scale) @ self.weights + self.biases


class Tree(NamedTuple):
    """Each field has a row for each node."""

    branches: NDArray[np.int32]  # Its left and right children. A leaf's are itself.
    features: NDArray[np.int32]
    thresholds: NDArray[np.float64]
    logits: NDArray[np.float32]

    def classify(self, features: NDArray[np.float32]) -> NDArray:
        nodes, rows = np.zeros(len(features), np.int32), np.arange(len(features))
        for _ in range(_MAX_DEPTH):
            goes_right = features[rows, self.features[nodes]] > self.thresholds[nodes]
            nodes = self.branches[nodes, np.where(goes_right, 1, 0)]
        return self.logits[nodes]


class Classifier(NamedTuple):
    fitted_type: type[Svm] | type[Tree]  # Its fields are the tensors of a weights file, and `classify` gives logits.
    # From features, labels and the number of classes, to a fitted candidate for each setting that is worth trying.
    candidates: Callable[[NDArray[np.float32], NDArray[np.int64], int], Iterator[Svm | Tree]]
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


def _svm_candidates(features: NDArray[np.float32], labels: NDArray[np.int64], classes: int) -> Iterator[Svm]:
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
        weights, biases = matrix @ weights.T, biases + weights @ offsets
        yield Svm(center, scale, vectors, weights.astype(np.float32), biases.astype(np.float32))


def tree_arrays(fitted: Any, classes: int) -> Tree:
    """Return a fitted `DecisionTreeClassifier`'s nodes."""
    tree = fitted.tree_
    children = np.stack([tree.children_left, tree.children_right], axis=1)
    counts = tree.value[:, 0] * tree.n_node_samples[:, None]
    logits = np.full((tree.node_count, classes), _NEVER, np.float32)
    logits[:, fitted.classes_] = np.log(counts + 0.1)
    branches = np.where(children < 0, np.arange(tree.node_count)[:, None], children).astype(np.int32)
    return Tree(branches, np.maximum(tree.feature, 0).astype(np.int32), tree.threshold.copy(), logits)


def _tree_candidates(features: NDArray[np.float32], labels: NDArray[np.int64], classes: int) -> Iterator[Tree]:
    from sklearn.tree import DecisionTreeClassifier

    for leaf in (5, 20, 60, 200):
        tree = DecisionTreeClassifier(criterion="entropy", max_depth=_MAX_DEPTH, min_samples_leaf=leaf, random_state=0)
        yield tree_arrays(tree.fit(features, labels), classes)


SVM = Classifier(Svm, _svm_candidates, 6000)
TREE = Classifier(Tree, _tree_candidates, 20_000)
