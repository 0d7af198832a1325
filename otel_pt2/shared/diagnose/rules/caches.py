"""Work that a cache, or a load, could have spared a start."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from otel_pt2.shared.diagnose import settings
from otel_pt2.shared.diagnose.case import Case, users_line
from otel_pt2.shared.diagnose.job import Job
from otel_pt2.shared.diagnose.rule import CostRule, Cure
from otel_pt2.shared.facts.cache import FOLDER_VARIABLE, NEVER_OFFERED, Lookup, NotSaved, has_missed
from otel_pt2.shared.facts.cache_keys import KeyMismatch, OtherKeys
from otel_pt2.shared.facts.cost import avoidable_probe_seconds
from otel_pt2.shared.facts.kernels import Kernel
from otel_pt2.shared.facts.load import AOTI_PACKAGE, CACHE_ARTIFACTS, Load
from otel_pt2.shared.facts.savings import avoidable_seconds
from otel_pt2.shared.facts.setters import FRESH_CACHES, line_that_sets
from otel_pt2.shared.facts.wrapper import CompiledAt
from otel_pt2.shared.model.code import NOWHERE, SourceLine
from otel_pt2.shared.model.compiles import Compile
from otel_pt2.shared.model.engines import CONFIG, ENGINES
from otel_pt2.shared.model.features import LOADS_FUNCTIONS
from otel_pt2.shared.model.findings import Finding
from otel_pt2.shared.model.spans import SpanIds
from otel_pt2.shared.model.words import duration, listed

_WORDS = {
    "cpp_runtime_thread_count": "the thread count",
    "torch_version": "PyTorch's version",
    "vllm_version": "vLLM's version",
}
_KEEP_THE_KEY = Cure(
    "Keep it the same from run to run, unless results depend on it. If the change was meant, the "
    "next run on this cache will hit; a cache that you ship must be made again."
)


class CacheKeyChanged(CostRule):
    """The cache missed because a part of its key is not what it was.

    The key holds more than the graph: the number of threads, the default dtype, Inductor's settings
    and the versions of PyTorch and Triton. vLLM's holds most of its variables and settings, and the
    source.

    The job itself finds out where its cache's folder holds the same graph under another key. Where
    the folder is gone, or the cache is remote, the rule needs the earlier run. It then works in
    `run` without a backend, in `report` on a folder with both runs, and in `diff`.
    """

    KIND = "cache_miss"
    SPEAKS_IN_ENGINES = True

    def check(self, case: Case) -> Iterator[Finding]:
        compiles = case.compiles
        missed, earlier = list(filter(has_missed, compiles)), case.job.earlier
        known = [(each, found) for each in compiles if (found := each.one(KeyMismatch))]
        between_runs = {}
        is_models = case.entry.engine or not case.is_engines
        if missed and is_models and earlier and case.entry.label in earlier.labels:
            between_runs = case.job.key_changes(earlier)
        changed = {name: (was, now) for _, found in known[:1] for name, was, now in found.factors}
        start = "The cache missed"
        if known and not (CONFIG in changed and between_runs):  # two runs can name the flag
            first, load, since = known[0][0], case.job.caching.load, "after the cache was made"
            if load and load.source == CACHE_ARTIFACTS:
                start = "The loaded cache went unused"
        elif between_runs:
            first, changed, since = missed[0], between_runs, "since the last run"
        else:
            yield from self._unexplained(case, missed)
            return
        names = listed((_WORDS.get(name, name) for name in changed), " and ", 3)
        told = [
            f"{name} ({was or 'empty'} before, {now or 'empty'} now)" if was or now else name
            for name, (was, now) in changed.items()
        ]
        costs = {each.ids: seconds for each in compiles if (seconds := avoidable_seconds(each))}
        yield self.finding(
            first,
            f"{start} because {names} changed {since}",
            case.compiled_at,
            _KEEP_THE_KEY,
            key=sorted(changed),
            subject=listed(told, "; ") if told != list(changed)[:3] else "",  # the title has those
            costs=costs,
            saving=sum(costs.values()),
        )

    def _unexplained(self, case: Case, missed: list[Compile]) -> Iterator[Finding]:
        for each in (each for each in missed if each.one(OtherKeys)):
            yield self.finding(
                each,
                "The cache missed, and holds a model under another key",
                case.compiled_at,
                Cure(
                    "If that is this model, a flag, a variable or a version has changed. "
                    "`otel-pt2 diff` on that start and this one says which."
                ),
                subject="vLLM did not record what its keys are made of.",
                verdict="suggested",
                costs={each.ids: avoidable_seconds(each)},
            )


class RemoteCacheError(CostRule):
    """A remote cache is turned on, but cannot be asked.

    PyTorch takes a Redis that refuses the connection for a miss, and goes on without the cache if
    the `redis` package is absent. Either way the job compiles everything, and stores nothing for
    others.
    """

    KIND = "remote_cache_error"
    SPEAKS_IN_ENGINES = True

    def check(self, case: Case) -> Iterator[Finding]:
        for each in case.compiles:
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


LEAST_TUNING = 2.0
LEAST_SHARE = 0.5  # of the time of a function's compiles

_KEEP_TUNING = {
    "triton": Cure(
        "Let Triton store its choices, and keep TRITON_CACHE_DIR between runs. A choice then "
        "stays until the kernel, its configs or the GPU change.",
        settings.variable("TRITON_CACHE_AUTOTUNING"),
    ),
    "inductor": Cure(
        "Set TORCHINDUCTOR_CACHE_DIR to a folder that outlives the job, so that only the first run "
        "tunes. Across machines use a Redis, with TORCHINDUCTOR_FX_GRAPH_REMOTE_CACHE=1: the "
        "remote autotune cache alone does not hold max-autotune's timings of templates."
    ),
    "disabled": Cure("force_disable_caches is on, so every run tunes. Turn it off."),
}


class UncachedTuning(CostRule):
    """Tuning kernels takes most of a start-up, and its results came from no cache.

    Inductor keeps what tuning chose under `TORCHINDUCTOR_CACHE_DIR`, which is a temporary folder
    unless you set it. Triton keeps the choices for your own kernels only if
    `TRITON_CACHE_AUTOTUNING=1`, under `TRITON_CACHE_DIR`. The first run with a cache still tunes.
    """

    KIND = "uncached_tuning"

    def check(self, case: Case) -> Iterator[Finding]:
        compiles = case.compiles
        tuned = {each: [k for k in each.all(Kernel) if k.step == "tune"] for each in compiles}
        costs = {
            each.ids: min(sum(kernel.seconds for kernel in kernels), each.seconds)
            for each, kernels in tuned.items()
            if kernels
        }
        seconds = sum(costs.values())
        if seconds < max(LEAST_TUNING, LEAST_SHARE * sum(each.seconds for each in compiles)):
            return
        kernels = [kernel for found in tuned.values() for kernel in found]
        by_name = Counter[str]()
        for kernel in kernels:
            by_name[kernel.name] += round(kernel.seconds * 1000)
        if any(kernel.cache == "disabled" for kernel in kernels):
            cache = "disabled"
        else:  # Inductor also tunes the user's kernels that a graph calls
            cache = "inductor" if case.entry.root.compile_id else "triton"
        yield self.finding(
            max(compiles, key=lambda each: costs.get(each.ids, 0)),
            f"Tuning {'your' if cache == 'triton' else 'generated'} kernels was not cached",
            case.compiled_at,
            _KEEP_TUNING[cache],
            key=cache,
            subject=listed((name for name, _ in by_name.most_common() if name), most=3),
            costs=costs,
            saving=seconds,
        )


_SHIP_THE_FOLDER = Cure(
    "Ship the whole folder TORCHINDUCTOR_CACHE_DIR of a warmed-up process, which has the binaries. "
    "Make it on the same type of CPU."
)


class KernelsRebuilt(CostRule):
    """The graphs came from a cache, but their C++ was compiled again.

    What `save_cache_artifacts` and `save_compiled_function` write holds the source of CPU kernels,
    and no binaries. Those are only in the cache's folder.
    """

    KIND = "cache_miss"

    def check_job(self, job: Job) -> Iterator[Finding]:
        rebuilt = job.caching.rebuilt
        if rebuilt.first and (load := job.caching.load):
            yield self.finding(
                rebuilt.first,
                "What was loaded has no C++ binaries, so they were built again",
                load.line,
                _SHIP_THE_FOLDER,
                key="",
                subject="The graphs came from the cache.",
                costs=dict(rebuilt.costs),
                saving=rebuilt.seconds,
            )


_TRUST_THE_CPU = Cure(
    "Tell Inductor to trust what the CPU reports. A later compile in this process then fails if "
    "the C++ compiler is too old for those instructions.",
    settings.variable("TORCHINDUCTOR_VEC_ISA_OK"),
)


class LoadProbesCpu(CostRule):
    """Loading an AOTInductor package runs the C++ compiler, only to test the CPU.

    PyTorch compares the package's vector instructions with this machine's, and finds those by
    building and running small programs. The result is used for a warning alone.
    `TORCHINDUCTOR_VEC_ISA_OK=1` skips the large programs. On a CPU with AVX-512, a few small ones
    for its extensions still run, and the saving leaves them out.
    """

    KIND = "load"
    VERDICT = "suggested"

    def check(self, case: Case) -> Iterator[Finding]:
        each, load = case.entry, case.entry.one(Load)
        if not load or load.source != AOTI_PACKAGE:
            return
        if (seconds := avoidable_probe_seconds(each)) >= 0.1:
            yield self.finding(
                each,
                "Loading the package probes the CPU with the C++ compiler",
                load.line,
                _TRUST_THE_CPU,
                key="",
                subject=each.label,
                costs={each.ids: seconds},
                saving=seconds,
            )


LEAST_TRACING = 2.0

_AHEAD_OF_TIME = Cure(
    "Compile it ahead of time. When you build the image, call torch.compile(function, "
    "fullgraph=True).aot_compile((args, kwargs)) and save_compiled_function(path) on the result. "
    "At each start, use torch.compiler.load_compiled_function(file). This is experimental in "
    "PyTorch, and a call with inputs that fail the guards then raises an exception. If it cannot "
    "serialize a guard, as with some models of transformers, compile with options="
    "{'guard_filter_fn': torch.compiler.keep_portable_guards_unsafe}. A call then checks only "
    "tensors and modes, so no other argument or attribute may ever change."
)


class WarmTracing(CostRule):
    """A warm start still traces the model, since PyTorch's caches begin after Dynamo.

    Only compiling ahead of time leaves out the tracing, and PyTorch calls that experimental. The
    function must be free of graph breaks, and it cannot recompile: a call with other inputs raises
    an exception. So the rule is silent for a function that has breaks or recompiles, and on a
    PyTorch without `torch.compiler.load_compiled_function`.
    """

    KIND = "warm_start"
    VERDICT = "suggested"

    def check(self, case: Case) -> Iterator[Finding]:
        each = case.entry
        is_simple = all(p.compile.kind != "forward" for p in case.pieces[1:])
        if not (is_simple and LOADS_FUNCTIONS in case.job.features) or case.pieces[0].breaks:
            return
        # A root's own time has imports that a load pays for too.
        seconds = each.stages.get("dynamo", 0) - each.root.self_time
        was_traced = (each.phase_name, each.cache, each.outcome) == ("dynamo", "warm", "ok")
        if was_traced and seconds >= LEAST_TRACING:
            yield self.finding(
                each,
                f"{each.label} came from the cache, but is still traced at each start",
                case.compiled_at,
                _AHEAD_OF_TIME,
                subject="No cache holds Dynamo's work.",
                costs={each.ids: seconds},
                saving=seconds,
            )


LEAST_MISSED = 2.0

_IGNORED = (
    "The script names a cache folder, but PyTorch used its temporary default",
    f"Assign {FOLDER_VARIABLE} before the first compile, or where the job is started. Importing "
    "Dynamo fills it with the default, so setdefault, or a test of whether it is set, does nothing "
    "after that.",
)
_MOVED = (
    "The script chose another cache folder than in the last run, and it was empty",
    "Let each start use the same folder: keep what differs between starts out of its name, and use "
    "no fresh_cache() around a compile that is to be kept.",
)
_NOT_SAVED = {
    "write": (
        "its entry could not be written",
        f"Point {FOLDER_VARIABLE} at a folder that this user can write to, and that has room.",
    ),
    "pickle": (
        "its entry could not be pickled",
        "PyTorch's warning in the job's log names the object. As a rule it is a class or a "
        "function that is defined inside a function: define it at the top of a module.",
    ),
    NEVER_OFFERED: (
        "it keeps gradients, and its backward never ran",
        "If these calls need no gradients, make them under torch.no_grad(). If this is a warm-up "
        "for training, let it run the backward too.",
    ),
}


class ColdCache(CostRule):
    """A start found its cache empty, or left it so that the next one will.

    Every first start is cold, so an empty cache is one `expected` line. It is a finding if the
    script names a folder and PyTorch still used its temporary default, if the script chose another
    folder than in the last run, or if a graph that missed was never saved. PyTorch saves a graph
    with gradients only once its backward has run; that is told at the job's exit, as a suggestion.
    The saving is the time of the stages that a hit leaves out.
    """

    KIND = "cache_miss"

    def check_job(self, job: Job) -> Iterator[Finding]:
        caching, missed = job.caching, job.caching.missed
        folder = caching.folder.path if caching.folder else ""
        if finding := self._wrong_folder(job):
            yield finding
        elif caching.was_empty and missed.first and missed.seconds >= LEAST_MISSED:
            engine = ENGINES.get(job.engine)
            variable = engine.cache_variable if engine else FOLDER_VARIABLE
            yield self.finding(
                missed.first,
                "The cache was empty",
                _line(missed.first),
                Cure(f"Keeping {variable} saves a start about {duration(missed.seconds)}."),
                key="",
                verdict="expected",
                subject="" if engine else folder,
                costs=dict(missed.costs),
            )
        yield from () if job.engine else self._not_saved(job)

    def _wrong_folder(self, job: Job) -> Finding | None:
        first, folder, missed = job.caching.first, job.caching.folder, job.caching.missed
        if not (first and folder):
            return None
        lines = (line_that_sets(name, first) for name in (*FRESH_CACHES, FOLDER_VARIABLE))
        line = next((each for each in lines if each.line), NOWHERE)
        before = job.earlier.caching.folder if job.earlier else None
        if folder.is_temporary and line.line and line == line_that_sets(FOLDER_VARIABLE, first):
            (title, advice), subject = _IGNORED, folder.path
        elif job.caching.was_empty and line.line and before and before.path != folder.path:
            (title, advice), subject = _MOVED, f"{before.path} before, {folder.path} now"
        else:
            return None
        costs = dict(missed.costs)
        fields = {"subject": subject, "costs": costs, "saving": missed.seconds or None}
        return self.finding(first, title, line, Cure(advice), key="folder", **fields)

    def _not_saved(self, job: Job) -> Iterator[Finding]:
        found: dict[str, dict[Compile, float]] = defaultdict(dict)
        for _, fact in job.marked(NotSaved):
            each, lookup = job.caching.misses.get(fact.key, (None, Lookup()))
            if each is None or fact.reason not in _NOT_SAVED:
                continue
            if fact.reason != NEVER_OFFERED or _waits_for_backward(each, job):
                outer = each.stages.get("aot_autograd", 0)
                lost = avoidable_seconds(each) if lookup.cache == "fx_graph" else outer
                found[fact.reason][each] = max(lost, found[fact.reason].get(each, 0))
        for reason, compiles in found.items():
            (why, advice), first = _NOT_SAVED[reason], next(iter(compiles))
            costs: dict[SpanIds, float] = {each.ids: lost for each, lost in compiles.items()}
            yield self.finding(
                first,
                f"{first.label} was not saved in the cache: {why}",
                users_line(first) if reason == NEVER_OFFERED else _line(first),
                Cure(advice),
                key=reason,
                verdict="suggested" if reason == NEVER_OFFERED else "fix",
                subject=job.caching.folder.path if job.caching.folder else "",
                effect="The next start misses again.",
                costs=costs,
                saving=sum(costs.values()) or None,
            )


def _waits_for_backward(compile: Compile, job: Job) -> bool:
    """A graph that Inductor's own cache cannot keep is not offered either."""
    is_kept_below = any(name in compile.lookups for name in ("fx_graph.miss", "fx_graph.hit"))
    is_whole = compile.outcome == "ok" and "fx_graph.bypass" not in compile.lookups
    return is_kept_below and is_whole and compile.ids not in job.caching.with_backward


def _line(compile: Compile) -> SourceLine:
    wrapper = compile.one(CompiledAt)
    return wrapper.line if wrapper else users_line(compile)
