"""Whether an installed serving engine has a version that the bridge knows."""

from __future__ import annotations

import importlib.metadata
import re

from otel_pt2.cli.checks.result import Check
from otel_pt2.model.engines import ENGINES


def check_engines() -> list[Check]:
    checks = []
    for engine in ENGINES.values():
        for found in list(importlib.metadata.distributions(name=engine.name))[:1]:
            release = tuple(map(int, re.findall(r"\d+", found.version)[:2]))
            known = "{}.{} to {}.{}".format(*engine.oldest, *engine.newest)
            name = f"{engine.title} {found.version}"
            if release < engine.oldest:
                checks.append(Check("FAIL", f"{name} is too old: the bridge knows {known}"))
            elif release > engine.newest:
                warns = "a job warns of each hook that is missing"
                checks.append(Check("note", f"{name} is newer than {known}, which work; {warns}"))
            else:
                checks.append(Check("ok", name))
            own = f"{engine.title} may set a tracer provider for itself"
            checks.append(
                Check("ok", f"{own}; the bridge sends to the endpoint below all the same")
            )
    return checks
