"""A four-rank job under torchrun, for the start-up trace's test and its picture.

As a script it is one rank: ranks.py BACKEND. The last rank meets a second batch size.
"""

import sys
import tempfile


def run_four(endpoint, service, backend):
    from deploy.stack.ports import free_port
    from tests.support import jobs

    flags = f"--nproc-per-node 4 --master-addr 127.0.0.1 --master-port {free_port()}".split()
    command = [*jobs.CLI, "run", sys.executable, "-m", "torch.distributed.run", *flags]
    with tempfile.TemporaryDirectory() as scratch:
        settings = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": endpoint,
            "OTEL_SERVICE_NAME": service,
            "OTEL_PT2_EXIT_TIMEOUT": 30,
            "TORCHINDUCTOR_CACHE_DIR": scratch,
            "GLOO_SOCKET_IFNAME": "lo",
        }
        done = jobs.run([*command, __file__, backend], settings, cwd=scratch)
    assert done.returncode == 0, done.stderr


def startup_traces(jaeger, service):
    """Once all four ranks have arrived."""
    from deploy.stack.client import wait_for

    def arrived():
        return [span["operationName"] for span in jaeger.spans(service)].count("pt2.startup") == 4

    wait_for("the start-up of four ranks", arrived)
    return [
        trace
        for trace in jaeger.traces(service)
        if any(span["operationName"].startswith("pt2.startup") for span in trace["spans"])
    ]


def train(backend):
    import torch
    import torch.distributed as dist

    import otel_pt2

    dist.init_process_group("gloo")
    layer = torch.nn.Linear(8, 8, bias=False)
    model = torch.compile(layer, backend=backend, dynamic=False)
    for size in (2, 3 if dist.get_rank() == 3 else 2):
        batch = torch.ones(size, 8)
        model(batch).backward(batch)
        dist.all_reduce(layer.weight.grad)
    otel_pt2.warmup_done()
    dist.destroy_process_group()


if __name__ == "__main__":
    train(sys.argv[1])
