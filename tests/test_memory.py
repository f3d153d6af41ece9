import platform

import psutil
import pytest
import torch

from informer.nn.memory import reused_memory

SIZE = 200_000_000


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="other allocators are left alone")
def test_freed_memory_is_kept_during_a_loop_and_handed_back_after_it():
    with reused_memory():
        block = torch.ones(SIZE, dtype=torch.uint8)
        full = psutil.Process().memory_info().rss
        del block
        assert psutil.Process().memory_info().rss > full - SIZE / 4
    assert psutil.Process().memory_info().rss < full - SIZE / 2
    torch.ones(SIZE, dtype=torch.uint8)
    assert psutil.Process().memory_info().rss < full - SIZE / 2
