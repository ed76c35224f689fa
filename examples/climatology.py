"""A monthly climatology of daily temperatures with gaps, checked against xarray.

The temperatures are made up: a seasonal cycle with noise, in kelvin.
"""

import argparse

import dpnp
import numpy as np
import xarray

import dpreduce as dr

LATITUDES, LONGITUDES = 24, 48


def temperatures(years: int) -> xarray.DataArray:
    """A fifth of the readings are missing, and at the first latitude all those of winter."""
    random = np.random.default_rng(0)
    days = xarray.date_range("1991-01-01", f"{1990 + years}-12-31")
    season = -10 * np.cos(2 * np.pi * days.dayofyear.to_numpy() / 365)
    values = random.normal(285 + season[:, None, None], 3, (len(days), LATITUDES, LONGITUDES))
    values[random.random(values.shape) < 0.2] = np.nan
    values[season < -8, 0] = np.nan
    return xarray.DataArray(values.astype(np.float32), {"time": days}, ("time", "lat", "lon"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--years", type=int, default=30)
    data = temperatures(parser.parse_args().years)

    months = dr.Segments.from_labels(data.time.dt.month.to_numpy() - 1, 12)
    monthly = dr.moments(dpnp.asarray(data.to_numpy()), axis=0, skipna=True, by=months)
    count, mean, spread = map(dpnp.asnumpy, (monthly.count, monthly.mean, monthly.std(ddof=1)))

    groups = data.astype(np.float64).groupby("time.month")
    np.testing.assert_array_equal(count, groups.count())
    np.testing.assert_allclose(mean, groups.mean(), rtol=1e-6)
    np.testing.assert_allclose(spread, groups.std(ddof=1), rtol=1e-5)
    print(f"July has {mean[6, 0, 0]:.2f} ± {spread[6, 0, 0]:.2f} K, from {count[6, 0, 0]} readings")
    print(f"each of the {mean.size} results agrees with xarray")


if __name__ == "__main__":
    main()
