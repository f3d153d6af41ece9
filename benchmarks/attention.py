"""ProbSparse against our own fused full attention: one layer, forward and backward, by length."""

import timeit

import torch

from informer.nn.attention import Attention
from informer.nn.device import choose_device
from informer.nn.settings import NetworkSettings

LENGTHS = (96, 192, 384, 768, 1024, 2048, 4096, 8192)
DEVICE = choose_device("auto")


def measure(attn: str, length: int) -> tuple[float, float]:
    """Seconds, and the megabytes that the forward pass keeps for the backward pass."""
    layer = Attention(NetworkSettings.parse({"attn": attn, "dropout": 0}, "model")).to(DEVICE)
    x, kept = torch.randn(2, length, 512, device=DEVICE, requires_grad=True), {}

    def keep(tensor: torch.Tensor) -> torch.Tensor:
        kept[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor

    def run() -> None:
        layer(x).sum().backward()
        getattr(torch, DEVICE.type).synchronize()

    with torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor):
        run()
    return min(timeit.repeat(run, number=1, repeat=2 if length > 2048 else 7)), sum(
        kept.values()
    ) / 1e6


def main() -> None:
    print(f"\nOne attention layer, d_model 512, batch 2, float32, on {DEVICE}")
    print("  length   prob ms   full ms  ratio  prob MB  full MB")
    for length in LENGTHS:
        (sparse, sparse_size), (full, full_size) = measure("prob", length), measure("full", length)
        times = f"{1e3 * sparse:>10.1f}{1e3 * full:>10.1f}{full / sparse:>7.2f}"
        print(f"{length:>8}{times}{sparse_size:>9.0f}{full_size:>9.0f}", flush=True)


if __name__ == "__main__":
    main()
