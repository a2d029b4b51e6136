"""Runs a random convolution and a linear layer with PyTorch, on one CPU thread."""

import torch
from torch import nn

torch.set_num_threads(1)
torch.manual_seed(0)
model = nn.Sequential(nn.Conv2d(3, 16, 3), nn.GELU(), nn.Flatten(), nn.Linear(16 * 62 * 62, 4))
with torch.inference_mode():
    print(model(torch.randn(2, 3, 64, 64)))
