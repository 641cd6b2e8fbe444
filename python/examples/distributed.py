"""Fits a small network on several processes, under DistributedDataParallel or FSDP2.

torchrun --nproc-per-node 2 python/examples/distributed.py [--shard]
"""

import argparse
import os

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard

import fracopt

STEPS = 60


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shard", action="store_true", help="shard weights and state with FSDP2")
    shard = parser.parse_args().shard
    # NCCL needs a GPU for each process.
    device = "cuda" if torch.cuda.device_count() >= int(os.environ["LOCAL_WORLD_SIZE"]) else "cpu"
    if device == "cuda":
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    dist.init_process_group("nccl" if device == "cuda" else "gloo")

    torch.manual_seed(0)
    model: nn.Module = nn.Sequential(nn.Linear(8, 64), nn.Tanh(), nn.Linear(64, 1)).to(device)
    if shard:
        fully_shard(model, mesh=init_device_mesh(device, (dist.get_world_size(),)))
    else:
        model = nn.parallel.DistributedDataParallel(model)
    # After sharding, which replaces the parameters.
    optimizer = fracopt.FracMomentum(model.parameters(), lr=0.02, order=1.2, momentum=0.8)

    torch.manual_seed(1 + dist.get_rank())
    for step in range(STEPS + 1):
        inputs = torch.randn(64, 8, device=device)
        loss = (model(inputs) - inputs.sum(1, keepdim=True).div(4).sin()).square().mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        if dist.get_rank() == 0 and step % 20 == 0:
            print(f"step {step:3} loss {loss.item():.4f}", flush=True)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
    # Gloo's threads can outlive the group, and now and then abort Python's own shutdown.
    os._exit(0)
