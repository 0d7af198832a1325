"""Each rank compiles one size as dynamic, with `Module.compile`. The argument counts steps."""

import os
import sys

import costly
import torch
import torch.distributed as dist


class Net(torch.nn.Linear):
    def forward(self, x):
        return super().forward(x).tanh()


results = os.dup(1)
os.dup2(2, 1)  # an older Gloo prints there, and the ranks' lines get mixed
dist.init_process_group("gloo")
torch.manual_seed(dist.get_rank())
net = Net(4, 4)
net.compile(backend=costly.backend, dynamic=True)
for _ in range(int(sys.argv[1])):
    total = net(torch.randn(7, 4)).sum().detach()
    dist.all_reduce(total)
    os.write(results, f"{total.item()}\n".encode())
dist.destroy_process_group()
