"""Whether this PyTorch has the hooks that the bridge needs."""

import importlib.util
from collections.abc import Sequence

from otel_pt2.desk.doctor.checks import Check
from otel_pt2.job.hooks.table import HOOKS, Hook, by_owner, spelled
from otel_pt2.shared.assemble.assembler import Assembler
from otel_pt2.shared.facts.graph_break import GraphBreak
from otel_pt2.shared.facts.recompile import Recompile
from otel_pt2.shared.facts.record import CompilationMetrics
from otel_pt2.shared.model.compiles import Collector, Compile
from otel_pt2.shared.settings import Settings


class _NoSession:
    has_detail = False

    def active_span(self) -> None: ...

    def root_started(self) -> None: ...

    def root_ended(self) -> None: ...

    def prepare_for_trouble(self) -> None: ...


def check_pytorch(*, lists_hooks: bool = False) -> list[Check]:
    if importlib.util.find_spec("torch") is None:
        return [Check("FAIL", "PyTorch is not installed: only replay, report and diff can run")]
    try:
        return _check_hooks(lists_hooks)
    except Exception as error:  # whatever a broken or ancient PyTorch raises is the diagnosis
        problem = " ".join(f"{type(error).__name__}: {error}".split())[:200]
        return [Check("FAIL", f"this PyTorch cannot be observed ({problem}); 2.8 or later can")]


def _check_hooks(lists_hooks: bool) -> list[Check]:
    from otel_pt2.desk.doctor.probe import compile_something, is_present
    from otel_pt2.job.hooks.hooks import Hooks
    from otel_pt2.job.hooks.process import torch_version
    from otel_pt2.job.hooks.recorder import Recorder

    checks, recorder = [Check("ok", f"PyTorch {torch_version()}")], Recorder(_NoSession)
    hooks = Hooks(recorder)
    try:
        for hook in HOOKS:
            if hook.when == "triton" and importlib.util.find_spec("triton") is None:
                checks.append(Check("note", f"no hook for {hook.feature}: Triton is not installed"))
                continue
            names = [name for name in (*hook.wraps, *hook.reads) if is_present(name)]
            lost = [n for n in (*hook.wraps, *hook.reads) if n not in names and not n.endswith("?")]
            if problem := ", ".join(map(spelled, lost)) or (hook.installer and hooks.install(hook)):
                checks.append(Check("FAIL", f"missing hook for {hook.feature}: {problem}"))
            elif lists_hooks:
                checks.append(Check("ok", f"hook for {hook.feature}"))
            if lists_hooks:
                checks += _names_used(hook, names)
        if all(check.level != "FAIL" for check in checks):
            checks.append(Check("ok", "no hook is missing"))
            compile_something()
            assembler = Assembler([seen := Collector()], Settings())
            for event in recorder.notes.events():
                assembler.feed(event)
            assembler.settle()
            checks += _check_what_was_seen(seen.compiles)
    finally:
        hooks.uninstall()
    return checks


def _names_used(hook: Hook, present: list[str]) -> list[Check]:
    return [
        Check("", f"  {verb} {line}")
        for verb, names in (("wraps", hook.wraps), ("reads", hook.reads))
        for line in by_owner(name for name in names if name in present)
    ]


def _check_what_was_seen(compiles: Sequence[Compile]) -> list[Check]:
    """A hook can be in place and never be called."""
    seen = {
        "compile": any(each.phases for each in compiles),
        "compilation metrics": any(each.one(CompilationMetrics) for each in compiles),
        "graph break": any(each.one(GraphBreak) for each in compiles),
        "recompile": any(f.cause == "shape" for each in compiles for f in each.all(Recompile)),
        "backward": any(each.linked("forward") for each in compiles),
    }
    return [
        Check("ok", f"a test job's {what} was seen")
        if was_seen
        else Check("FAIL", f"a test job's {what} was not seen: its hook is silent")
        for what, was_seen in seen.items()
    ]
