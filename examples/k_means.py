"""Lloyd's k-means, checked against scikit-learn.

A `Reduction` finds each point's nearest centre, and a mean `by=` those labels moves the centres.
"""

import argparse
from typing import Any

import dpnp
import numpy as np
from sklearn.cluster import KMeans

import dpreduce as dr

CLUSTERS, DIMENSIONS, MOST_ROUNDS = 12, 16, 100

# Its inputs broadcast to (points, centres, dimensions), which is never stored.
squared_distance = dr.Reduction(np.add, 0, map=lambda point, centre: (point - centre) ** 2)


def k_means(points: Any, centres: Any) -> tuple[Any, Any]:
    """The centres and the labels, once no point changes its cluster."""
    labels = None
    for _ in range(MOST_ROUNDS):
        nearest = dr.argmin(squared_distance(points[:, None], centres, axis=-1), axis=1)
        if labels is not None and dr.all(nearest == labels):
            break
        labels = nearest
        means = dr.mean(points, axis=0, by=dr.Segments.from_labels(labels, len(centres)))
        centres = dpnp.where(dpnp.isnan(means), centres, means)  # An empty cluster stays put.
    return centres, labels


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=500_000)
    count = parser.parse_args().points
    random = np.random.default_rng(0)
    sources = random.normal(0, 3, (CLUSTERS, DIMENSIONS))
    points = random.normal(sources[random.integers(0, CLUSTERS, count)]).astype(np.float32)
    start = random.normal(sources, 3).astype(np.float32)

    centres, labels = map(dpnp.asnumpy, k_means(dpnp.asarray(points), dpnp.asarray(start)))
    peer = KMeans(CLUSTERS, init=start, n_init=1, max_iter=MOST_ROUNDS, tol=0)
    peer.fit(points.astype(np.float64))
    np.testing.assert_array_equal(labels, peer.labels_)
    np.testing.assert_allclose(centres, peer.cluster_centers_, atol=1e-5)
    print(f"{count} points in {CLUSTERS} clusters: every label agrees with scikit-learn")


if __name__ == "__main__":
    main()
