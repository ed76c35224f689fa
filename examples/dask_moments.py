"""The mean and deviation of each column of data with gaps, which no one device could hold.

Each task loads one chunk and reduces it to `Moments`, which are small and merge without loss.
"""

import argparse

import dask
import dask.array
import dask.bag
import dpnp
import numpy as np
from distributed import Client, LocalCluster
from numpy.typing import NDArray

import dpreduce as dr

COLUMNS = 64


def chunk_moments(chunk: NDArray[np.float32]) -> list[dr.Moments]:
    return [dr.moments(dpnp.asarray(chunk), axis=0, skipna=True)]


def column_moments(data: dask.array.Array) -> dr.Moments:
    """`data` is cut along its first axis only."""
    parts = [dask.delayed(chunk_moments)(chunk) for chunk in data.to_delayed().ravel()]
    total: dr.Moments = dask.bag.from_delayed(parts).fold(dr.Moments.merge).compute()
    return total


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--chunks", type=int, default=16)
    parser.add_argument("--rows", type=int, default=200_000, help="in each chunk")
    arguments = parser.parse_args()
    shape = (arguments.chunks * arguments.rows, COLUMNS)
    random, chunks = dask.array.random.default_rng(0), (arguments.rows, COLUMNS)
    data = random.normal(1e6, 1, shape, chunks=chunks).astype(np.float32)
    data[random.random(shape, chunks=chunks) < 0.1] = np.nan

    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        Client(cluster),
    ):
        total = column_moments(data)
        wide = data.astype(np.float64)
        exact_count, exact_mean, exact_std = dask.compute(
            (wide == wide).sum(0), dask.array.nanmean(wide, 0), dask.array.nanstd(wide, 0)
        )
    count = dpnp.asnumpy(total.count)
    np.testing.assert_array_equal(count, exact_count)
    np.testing.assert_allclose(dpnp.asnumpy(total.mean), exact_mean, rtol=1e-7)
    np.testing.assert_allclose(dpnp.asnumpy(total.std()), exact_std, rtol=1e-6)
    print(f"{shape[0]} rows; column 0 has {count[0]} values,", end=" ")
    print(f"with mean {total.mean[0]} and deviation {total.std()[0]}")


if __name__ == "__main__":
    main()
