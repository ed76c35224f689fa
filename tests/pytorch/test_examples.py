"""Each example exits with an error unless it agrees with PyTorch in float64."""

import subprocess
import sys

import pytest
import torch

from examples import comparing, wav2vec2_first_layer

from .. import manual
from ..manual import ROOT


@pytest.mark.parametrize(
    ("example", "checks"),
    [("diffusion --size 8 --runs 1 --channels-last", 3), ("training --size 16 --steps 10", 1)],
)
def test_a_model_agrees_with_pytorch(example, checks):
    command = [sys.executable, "-m", *f"examples.{example}".split()]
    output = subprocess.check_output(command, cwd=ROOT, text=True, timeout=600)
    assert output.count("differs from PyTorch in float64") == checks


def test_the_manuals_page_runs():
    assert "modulated" in manual.run(ROOT / "docs/pytorch.md")


def test_wav2vec2_with_random_weights(capsys):
    with torch.no_grad():
        wav2vec2_first_layer.compare(wav2vec2_first_layer.first_layer(), torch.randn(1, 1, 4000))
    assert "(1, 512, 799)" in capsys.readouterr().out


@pytest.mark.parametrize("wrong", [1.001, float("nan")])
def test_the_examples_check_can_fail(wrong):
    with pytest.raises(SystemExit):
        comparing.check("planted", torch.tensor([1, wrong]), torch.ones(2))
