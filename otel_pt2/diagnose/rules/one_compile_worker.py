"""Many kernels are compiled one after another, on a machine with cores to spare.

With `TORCHINDUCTOR_COMPILE_THREADS=1`, or `compile_threads = 1` in Inductor's settings, there is no
pool of workers. Some libraries set that themselves. Each worker costs memory, and the ranks on one
machine share its cores.
"""

from __future__ import annotations

from collections.abc import Iterator

from otel_pt2.diagnose import settings
from otel_pt2.diagnose.case import Case
from otel_pt2.diagnose.rule import Cure, Rule
from otel_pt2.facts.kernels import CPP, Kernel, WorkerPool
from otel_pt2.model.findings import Finding

LEAST_KERNELS = 16
LEAST_SECONDS = 10.0  # a pool takes a few seconds to start
MOST_WORKERS = 8


class OneCompileWorker(Rule):
    KIND = "one_compile_worker"

    def check(self, case: Case) -> Iterator[Finding]:
        pools = {p.compile: pool for p in case.pieces if (pool := p.compile.one(WorkerPool))}
        serial = [each for each, pool in pools.items() if pool.workers == 1 and pool.cores > 1]
        kernels = {
            each: [k for k in each.all(Kernel) if k.step == "compile" and k.origin != CPP]
            for each in serial
        }
        number = sum(kernel.count for found in kernels.values() for kernel in found)
        costs = {each.ids: sum(k.seconds for k in found) for each, found in kernels.items()}
        if number < LEAST_KERNELS or sum(costs.values()) < LEAST_SECONDS:
            return
        workers = min(pools[serial[0]].cores, MOST_WORKERS)
        yield self.finding(
            serial[0],
            "Kernels are compiled one at a time",
            case.compiled_at,
            Cure(
                "Give Inductor a pool of workers, and remove whatever sets compile_threads to 1. "
                "Each worker costs memory, and the ranks on one machine share its cores.",
                settings.variable("TORCHINDUCTOR_COMPILE_THREADS", workers),
            ),
            key="",
            subject=f"{number:,} kernels of {case.entry.label}",
            costs=costs,
            saving=sum(costs.values()) * (1 - 1 / workers),
        )
