"""dpreduce.torch.GroupNorm and patch."""

import copy
import pickle

import pytest
import torch
from torch import nn

import dpreduce.torch as drt


class InFloat32(nn.GroupNorm):
    def forward(self, x):
        return super().forward(x.float()).to(x.dtype)


def randomised(model):
    for parameter in model.parameters():
        nn.init.normal_(parameter)
    return model


def operators_run(model, x):
    with torch.profiler.profile(acc_events=True) as profile:
        model(x)
    return {event.name for event in profile.events()}


def assert_same_function(patched, original):
    x = torch.randn(2, 6, 40)
    torch.testing.assert_close(patched(x), original(x), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("options", [{}, {"affine": False}, {"bias": False}, {"eps": 0.5}])
def test_the_module_has_pytorchs_arguments_and_state(options):
    original = randomised(nn.GroupNorm(3, 6, **options))
    module = drt.GroupNorm(3, 6, activation="silu", **options)
    module.load_state_dict(original.state_dict())
    assert isinstance(module, nn.GroupNorm)
    assert_same_function(module, nn.Sequential(original, nn.SiLU()))
    with pytest.raises(ValueError, match="activation"):
        drt.GroupNorm(3, 6, activation="tanh")


@pytest.mark.parametrize(
    ("activation", "is_fused"),
    [(nn.ReLU(True), True), (nn.SiLU(), True), (nn.GELU(), True), (nn.GELU("tanh"), False)],
    ids=str,
)
def test_patch_fuses_and_keeps_the_parameters(activation, is_fused):
    block = nn.Sequential(nn.Conv1d(6, 6, 1), nn.GroupNorm(3, 6), activation)
    model = randomised(nn.Sequential(block, nn.GroupNorm(2, 6)))
    original, parameters = copy.deepcopy(model), dict(model.named_parameters())
    assert drt.patch(drt.patch(model)) is model
    assert all(parameters.pop(name) is own for name, own in model.named_parameters())
    assert model.state_dict().keys() == original.state_dict().keys()
    assert_same_function(model, original)
    assert_same_function(pickle.loads(pickle.dumps(model)), original)
    names = operators_run(model, torch.randn(2, 6, 40))
    assert "aten::group_norm" not in names
    assert names.isdisjoint({"aten::relu_", "aten::silu", "aten::gelu"}) == is_fused


def test_parts_of_a_sequential_keep_their_meaning():
    """Diffusion models take the norm out by its index, to scale and shift before the activation."""
    model = randomised(nn.Sequential(nn.GroupNorm(3, 6), nn.SiLU(), nn.Conv1d(6, 6, 1)))
    original = copy.deepcopy(model)
    drt.patch(model)
    for part in (0, slice(1, None), slice(None, 2)):
        assert_same_function(model[part], original[part])


@pytest.mark.parametrize("hooked", [0, 1])
@pytest.mark.parametrize("register", ["register_forward_hook", "register_forward_pre_hook"])
@pytest.mark.parametrize("is_early", [False, True])
def test_hooks_see_what_they_saw(hooked, register, is_early):
    def seen(patch):
        model, calls = nn.Sequential(nn.GroupNorm(3, 6), nn.ReLU()), []
        if not is_early:
            patch(model)
        getattr(model[hooked], register)(lambda _, *values: calls.append(values))
        patch(model)(torch.linspace(-1, 1, 120).reshape(2, 6, 10))
        return calls

    torch.testing.assert_close(seen(drt.patch), seen(lambda model: model))


def test_a_lone_norm_and_a_subclass_are_patched_too():
    assert type(drt.patch(nn.GroupNorm(3, 6))) is drt.GroupNorm
    original = randomised(nn.Sequential(InFloat32(3, 6), nn.SiLU()))
    model = pickle.loads(pickle.dumps(drt.patch(copy.deepcopy(original))))
    assert isinstance(model[0], InFloat32)
    assert "aten::group_norm" not in operators_run(model, torch.randn(2, 6, 40).double())
    assert_same_function(model, original)
    with pytest.raises(TypeError, match="must be a torch"):
        drt.patch([model])


def test_a_patched_model_compiles_whole():
    original = randomised(nn.Sequential(nn.GroupNorm(3, 6), nn.SiLU(), nn.Conv1d(6, 6, 1)))
    model = torch.compile(drt.patch(copy.deepcopy(original)), backend="aot_eager", fullgraph=True)
    assert_same_function(model, original)
