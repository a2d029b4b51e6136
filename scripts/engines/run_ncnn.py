"""Runs a random linear layer with ncnn, on the first Vulkan device."""

import sys
from pathlib import Path

import ncnn
import numpy as np

GRAPH = """7767517
2 2
Input input 0 1 x
InnerProduct linear 1 1 x y 0=4 2=256
"""


def check(status: int) -> None:
    if status != 0:
        sys.exit(f"ncnn returned {status}")


# Four zero bytes say that the weights which follow are 32-bit floats.
Path("linear.bin").write_bytes(bytes(4) + np.random.default_rng(0).standard_normal(256, np.float32).tobytes())
with ncnn.Net() as net:
    net.opt.use_vulkan_compute = True
    net.opt.num_threads = 1
    check(net.load_param_mem(GRAPH))
    check(net.load_model("linear.bin"))
    x = np.ones(64, np.float32)
    with net.create_extractor() as extractor:
        check(extractor.input("x", ncnn.Mat(x)))
        status, y = extractor.extract("y")
        check(status)
        print(np.array(y).round(1))
