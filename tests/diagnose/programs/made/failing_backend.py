"""A backend's error is suppressed.

Rule: suppressed-error
Names: NotImplementedError
"""

import torch

torch.manual_seed(0)


def backend(graph, inputs):
    raise NotImplementedError("no kernel")


torch._dynamo.config.suppress_errors = True
fast = torch.compile(lambda x: x.sin(), backend=backend)  # <- here
print(fast(torch.zeros(2)).tolist())
