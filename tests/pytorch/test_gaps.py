"""Tensors with masks, gaps, weights and segments."""

import pickle

import pytest
import torch

import dpreduce as dr
from dpreduce._runtime.compat import ExecutionPlacementError

from ..arrays import put


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_gaps_weights_and_labels(dtype):
    x, weights, labels = torch.randn(300, 20).to(dtype), torch.rand(300), torch.randint(4, (300,))
    gappy, by = x.where(x < 1, torch.nan), dr.Segments.from_labels(labels, 4)
    wide = gappy.double()
    means = torch.stack([wide[labels == label].nanmean(0) for label in range(4)])
    torch.testing.assert_close(dr.nanmean(gappy, 0, by=by), means.to(dtype))
    torch.testing.assert_close(
        dr.sum(gappy, 1, where=x < 1, initial=2), (wide.nansum(1) + 2).to(dtype)
    )
    torch.testing.assert_close(dr.average(x, 0, weights), weights @ x.float() / weights.sum())
    torch.testing.assert_close(dr.vector_norm(x, 0, 1), x.double().abs().sum(0).to(dtype))


@pytest.mark.parametrize("dtype", [torch.float32, torch.complex64])
def test_moments_with_counts_merge_and_pickle(dtype):
    x = torch.tensor([[1, 3, torch.nan], [2, 4, 6]], dtype=dtype)
    gappy = dr.moments(x, 1, skipna=True).merge(dr.moments(x[:, :2], 1))
    assert pickle.loads(pickle.dumps(gappy)).count.tolist() == [4, 5]
    both = gappy.merge(dr.moments(x, 1, weights=torch.tensor([0, 4.0, 1]), skipna=True))
    assert both.count.tolist() == [8, 10]
    torch.testing.assert_close(both.mean, torch.tensor([2.5, 4], dtype=dtype))


def test_one_segments_serves_tensors_and_arrays_but_a_mask_does_not(queue):
    by, x = dr.Segments.from_labels(put([1, 0, 1], queue), 2), torch.tensor([1.0, 2, 4])
    assert dr.sum(x, by=by).tolist() == [2, 5]
    with pytest.raises(ExecutionPlacementError, match="where is a USM array"):
        dr.sum(x, where=put([True] * 3, queue))
