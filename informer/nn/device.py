"""Which device trains, and in which precision."""

import os

import torch

from informer.errors import InformerError


def choose_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    kind, _, number = name.partition(":")
    if kind not in ("cpu", "cuda") or not (number or "0").isdigit():
        raise InformerError(f"train.device must be auto, cpu, cuda or cuda:N, not {name!r}.")
    if kind == "cpu":
        return torch.device("cpu")
    index = int(number or os.environ.get("LOCAL_RANK", "0"))  # torchrun gives each process a GPU
    if index >= torch.cuda.device_count():
        raise InformerError(
            f"train.device is {name!r}, but PyTorch finds {torch.cuda.device_count()} CUDA "
            "devices; install a CUDA build of torch on a GPU machine, or set train.device to "
            "auto or cpu."
        )
    return torch.device("cuda", index)


def mixed_precision(device: torch.device, precision: str) -> torch.autocast:
    """bfloat16 where the hardware has it. Emulated, it is slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
    enabled = precision == "bfloat16" or (precision == "auto" and native)
    # A CUDA graph cannot be captured with the cache on, and each weight is used once a step anyway.
    return torch.autocast(device.type, torch.bfloat16, enabled=enabled, cache_enabled=False)
