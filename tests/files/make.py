"""Writes the files that the tests take from PyTorch and NumPy. Run it in this folder."""

import argparse
import collections
import fractions

import numpy as np
import torch

torch.manual_seed(1)
model = torch.nn.Sequential(torch.nn.Linear(2, 3), torch.nn.BatchNorm1d(3), torch.nn.Linear(3, 1)).double()
optimizer = torch.optim.AdamW(model.parameters(), lr=0.1, betas=(0.8, 0.9), weight_decay=0)
batch = torch.arange(8, dtype=torch.float64).view(4, 2).sin()


def train(steps: int) -> None:
    for _ in range(steps):
        optimizer.zero_grad()
        (model(batch) - batch[:, :1]).square().mean().backward()
        optimizer.step()


train(3)
torch.save({"model": model.state_dict(), "optimizer": optimizer.state_dict(), "epoch": 3}, "python_run.pt")
train(3)
torch.save(model(batch).detach(), "python_later.pt")

base = torch.arange(12.0).view(3, 4)
values = {
    "views": [base.t(), base[1:, ::2], base[0].expand(2, 4)],
    "parameter": torch.nn.Parameter(torch.ones(1)),
    "narrow": (torch.tensor([1.5]).bfloat16(), torch.tensor([65535], dtype=torch.uint16), torch.tensor([True])),
    "float8": torch.tensor([-0.75]).to(torch.float8_e4m3fn),
    "plain": {7: None, "text": "naïve", "large": -(2**40), "size": base.shape},
}
torch.save(values, "values.pt")
torch.save(values["plain"], "protocol_4.pt", pickle_protocol=4)
torch.save({"x": base[1], "n": [1, 0.5]}, "legacy.pt", _use_new_zipfile_serialization=False)
torch.save({"share": fractions.Fraction(1, 3)}, "foreign_object.pt")

scheduled = torch.optim.SGD([{"params": [base], "name": "all"}], lr=0.5, momentum=0.9)
torch.optim.lr_scheduler.OneCycleLR(scheduled, max_lr=25, total_steps=10)
scheduled.param_groups[0]["lr"] = torch.tensor(0.25)
notes = {
    "optimizer": scheduled.state_dict(),
    "milestones": collections.Counter([30, 60]),
    "flags": argparse.Namespace(lr=0.5, training=True),
    "history": collections.defaultdict(list, loss=[2.0]),
    "seen": {4},
    "version": torch.__version__,
}
torch.save(notes, "notes.pt")
np.savez_compressed("arrays.npz", weight=np.eye(2, dtype=np.float32), count=np.array([3], dtype=np.uint64))
