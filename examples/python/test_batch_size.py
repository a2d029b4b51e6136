"""accelerate's `find_executable_batch_size` lowers its batch until that fits, here with no GPU."""

import torch
from accelerate.utils import find_executable_batch_size
from faultsweep import Faults


def test_the_batch_is_lowered_under_a_limit(faults: Faults) -> None:
    layer = torch.nn.Linear(1024, 1024)
    tried = []

    def step(batch_size: int) -> None:
        tried.append(batch_size)
        layer(torch.ones(batch_size, 1024)).sum().backward()

    with faults.limit("host", "32MiB"):
        find_executable_batch_size(step, starting_batch_size=8192)()

    # The input and the output of a batch of 4096 would take all 32 MiB.
    assert tried[0] == 8192
    assert 1024 < tried[-1] < 4096
