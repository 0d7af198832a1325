"""The start of a process. Most never compile, so each part waits for the import that it needs."""

from __future__ import annotations

import os
import random
import sys

from otel_pt2.import_watch import COMPILER, ImportWatch
from otel_pt2.trial.inside import caches, edits
from otel_pt2.trial.plan import PLAN_FILE, Plan


def start() -> None:
    plan = Plan.load(os.environ[PLAN_FILE])
    if plan.edited:
        edits.apply(plan.edited)
    caches.redirect(plan.cache)
    _seed(int(rank) if (rank := os.environ.get("RANK", "")).isdecimal() else 0)
    ImportWatch(COMPILER, lambda: _watch_calls(plan)).start()


def _seed(seed: int) -> None:
    """Before the job runs, so that a seed of its own wins."""
    random.seed(seed)
    ImportWatch("numpy.random", lambda: sys.modules["numpy.random"].seed(seed)).start()
    ImportWatch("torch", lambda: sys.modules["torch"].manual_seed(seed)).start()


def _watch_calls(plan: Plan) -> None:
    from otel_pt2.trial.inside.calls import watch_calls

    watch_calls(plan)
