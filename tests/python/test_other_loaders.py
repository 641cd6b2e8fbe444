"""Loaders of torch.distributed that go round `load_state_dict`, or need the keys in advance."""

import copy

import pytest
import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from torch.distributed.checkpoint.format_utils import dcp_to_torch_save
from torch.distributed.checkpoint.state_dict import (
    get_optimizer_state_dict,
    set_optimizer_state_dict,
)
from torch.distributed.optim import ZeroRedundancyOptimizer
from training import as_format_1

import fracopt

pytestmark = pytest.mark.filterwarnings("ignore")
SWAPS = [
    (fracopt.FracAdamW, fracopt.FracAdamW, {"order": 1.2}),
    (fracopt.FracMomentum, fracopt.FracMomentum, {"order": 1.2}),
    (torch.optim.AdamW, fracopt.FracAdamW, {}),
    (torch.optim.SGD, fracopt.FracMomentum, {"momentum": 0.9}),
]


@pytest.fixture(autouse=True)
def one_rank():
    dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
    yield
    dist.destroy_process_group()


def trained(model, optimizer):
    for _ in range(5):
        model(torch.ones(3, dtype=model.weight.dtype)).square().sum().backward()
        optimizer.step()
        model.zero_grad()
    return model.weight


@pytest.mark.parametrize(
    ("first", "second", "options", "dtype", "age"),
    [(*swap, torch.float32, dict) for swap in SWAPS]
    + [(*SWAPS[1], torch.bfloat16, age) for age in (dict, as_format_1)],
)
def test_zero_redundancy_resumes(first, second, options, dtype, age):
    model = torch.nn.Linear(3, 2, dtype=dtype)
    optimizer = ZeroRedundancyOptimizer(model.parameters(), first, lr=0.01, **options)
    trained(model, optimizer)
    optimizer.consolidate_state_dict()
    twin = copy.deepcopy(model)
    resumed = ZeroRedundancyOptimizer(twin.parameters(), second, lr=1)
    resumed.load_state_dict(age(copy.deepcopy(optimizer.state_dict())))
    torch.testing.assert_close(trained(twin, resumed), trained(model, optimizer), rtol=0, atol=1e-6)


@pytest.mark.parametrize(("first", "second", "options"), SWAPS)
def test_a_distributed_checkpoint_with_other_keys_loads_whole(tmp_path, first, second, options):
    model = torch.nn.Linear(3, 2)
    optimizer = first(model.parameters(), lr=0.01, **options)
    trained(model, optimizer)
    saved = copy.deepcopy(get_optimizer_state_dict(model, optimizer))
    dcp.save(
        {"optimizer": as_format_1(saved) if first is second else saved}, checkpoint_id=tmp_path
    )

    twin = copy.deepcopy(model)
    resumed = second(twin.parameters(), lr=1)
    dcp_to_torch_save(tmp_path, tmp_path / "whole.pt")
    whole = torch.load(tmp_path / "whole.pt")["optimizer"]
    set_optimizer_state_dict(twin, resumed, whole)
    torch.testing.assert_close(trained(twin, resumed), trained(model, optimizer), rtol=0, atol=1e-6)
