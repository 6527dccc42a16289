"""Extremely randomised trees, kept as plain arrays so that saving one needs no pickle."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cogsmith.data.problems import Targets
from cogsmith.tasks.layout import Floats


@dataclass(frozen=True)
class Forest:
    """All trees' nodes end to end. A leaf is its own child."""

    roots: NDArray[np.int64]
    children: NDArray[np.int64]  # (nodes, 2)
    features: NDArray[np.int64]
    thresholds: Floats
    rates: Floats

    def predict(self, features: Floats) -> Floats:
        values = features.astype(np.float32)  # as scikit-learn compares them
        nodes, rows = np.tile(self.roots, (len(values), 1)), np.arange(len(values))[:, None]
        while True:
            go_right = values[rows, self.features[nodes]] > self.thresholds[nodes]
            # Children always come later, so this ends even on a damaged file.
            below = np.maximum(self.children[nodes, go_right.astype(int)], nodes)
            if (below == nodes).all():
                return np.asarray(self.rates[nodes].mean(axis=1))
            nodes = below


def fit_forest(
    features: Floats, targets: Targets, n_trees: int = 150, min_leaf: int = 3, share: float = 0.5
) -> Forest:
    """Each split is chosen among this `share` of the features."""
    from sklearn.ensemble import ExtraTreesRegressor

    model = ExtraTreesRegressor(
        n_trees, min_samples_leaf=min_leaf, max_features=share, random_state=0, n_jobs=-1
    )
    model.fit(features, targets.rates, sample_weight=targets.weights)
    trees = [estimator.tree_ for estimator in model.estimators_]
    roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
    children = []
    for root, tree in zip(roots, trees, strict=True):
        below = np.column_stack([tree.children_left, tree.children_right])
        children.append(root + np.where(below < 0, np.arange(tree.node_count)[:, None], below))
    return Forest(
        roots,
        np.concatenate(children),
        np.concatenate([tree.feature.clip(0) for tree in trees]),
        np.concatenate([tree.threshold for tree in trees]),
        np.concatenate([tree.value.ravel() for tree in trees]),
    )
