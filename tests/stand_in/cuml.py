"""cuML's constructors with the keywords that version 26.10 has, and scikit-learn underneath."""

import numpy as np
from sklearn import cluster, decomposition, manifold

from tests.stand_in.arrays import DeviceArray


class PCA(decomposition.PCA):
    def __init__(self, *, n_components, svd_solver, output_type):
        assert isinstance(n_components, int)
        super().__init__(n_components, svd_solver=svd_solver)
        self.output_type = output_type

    def fit(self, X):  # noqa: N803
        return super().fit(X.get() if isinstance(X, DeviceArray) else X)


def DBSCAN(*, eps, min_samples, output_type):  # noqa: N802
    return cluster.DBSCAN(float(np.float32(eps)), min_samples=min_samples)


def HDBSCAN(*, min_cluster_size, min_samples, cluster_selection_method, output_type):  # noqa: N802
    selection = {"cluster_selection_method": cluster_selection_method}
    return cluster.HDBSCAN(min_cluster_size, min_samples + 1, copy=True, **selection)


def KMeans(*, n_clusters, n_init, random_state, output_type):  # noqa: N802
    return cluster.KMeans(n_clusters, n_init=n_init, random_state=random_state)


def TSNE(*, n_components, perplexity, init, random_state, n_neighbors, learning_rate_method, output_type):  # noqa: N802
    assert n_components == 2
    return manifold.TSNE(perplexity=perplexity, init=init, random_state=random_state)
