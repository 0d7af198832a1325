"""A remote cache is turned on, but cannot be asked.

PyTorch takes a Redis that refuses the connection for a miss, and goes on without the cache if the
`redis` package is absent. Either way the job compiles everything, and stores nothing for others.
"""

from __future__ import annotations

from collections.abc import Iterator

from otel_pt2.diagnose.case import Case
from otel_pt2.diagnose.rule import Cure, Rule
from otel_pt2.model.findings import Finding
from otel_pt2.model.words import listed


class RemoteCacheError(Rule):
    KIND = "remote_cache_error"
    SPEAKS_IN_ENGINES = True

    def check(self, case: Case) -> Iterator[Finding]:
        for each in (piece.compile for piece in case.pieces):
            failed = [name for name in each.lookups if name.endswith("_remote.error")]
            if failed:
                yield self.finding(
                    each,
                    "The remote cache cannot be reached",
                    case.compiled_at,
                    Cure(
                        "Install the redis package, and check that this machine reaches "
                        "TORCHINDUCTOR_REDIS_URL, or TORCHINDUCTOR_REDIS_HOST and _PORT."
                    ),
                    key="",
                    effect=f"Lookups failed in {listed(n.removesuffix('.error') for n in failed)}.",
                    costs={each.ids: each.seconds if each.cache == "cold" else 0},
                )
