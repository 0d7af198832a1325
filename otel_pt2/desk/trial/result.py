"""What a trial found, as plain data. The terminal and `--json` both show this."""

import math
from dataclasses import dataclass, field

from otel_pt2.desk.trial import timing
from otel_pt2.desk.trial.judge import error_of
from otel_pt2.desk.trial.measurement import JobRun
from otel_pt2.desk.trial.search import Search, Trial
from otel_pt2.desk.trial.variant import Variant


@dataclass(slots=True)
class Cost:
    """A figure that was not measured is None."""

    compiles: int | None = None
    compile_cpu_seconds: float | None = None
    step_ratio: float | None = None
    step_ratio_noise: float | None = None
    step_seconds: float | None = None
    second_start_cpu_seconds: float | None = None
    beats_eager_after_steps: int | None = None
    steps: int | None = None
    has_run: bool = False
    folder: str | None = None


@dataclass(slots=True)
class TrialRow(Cost):
    rule: str = ""
    title: str = ""
    verdict: str = ""
    reason: str = ""
    advice: str = ""
    fingerprints: tuple[str, ...] = ()
    saving_seconds: float | None = None  # of compile time at a first start
    # Only if it is unclear. They hold the fixes that were kept before it too.
    pays_below_steps: int | None = None
    env: dict[str, str] = field(default_factory=dict)
    patch: str = ""
    patch_folder: str = ""


@dataclass(slots=True)
class TrialResult:
    before: Cost
    after: Cost
    trials: list[TrialRow]
    env: dict[str, str]
    patch: str
    patch_folder: str
    horizon: int
    runs: int
    seconds: float
    cut_short: str
    problem: str  # why the job could not be tried
    modes: list[str] = field(default_factory=list)
    timed_modes: list[str] = field(default_factory=list)
    changed_files: list[str] = field(default_factory=list)  # by a first run in place

    @property
    def unclear(self) -> list[TrialRow]:
        return [row for row in self.trials if row.verdict == "unclear"]


def result_of(search: Search) -> TrialResult:
    env, patch, patch_folder = _changes(search.best.variant if search.best else Variant(), search)
    runner = search.runner
    timed = search.best and search.judge.second_start(search.best)
    return TrialResult(
        before=_filled(Cost(), search.first, search),
        after=_filled(Cost(), search.best, search),
        trials=[_row(trial, search) for trial in search.trials],
        env=env,
        patch=patch,
        patch_folder=patch_folder,
        horizon=search.horizon,
        runs=len(runner.runs),
        seconds=runner.seconds,
        cut_short=search.cut_short,
        problem=_problem(search),
        modes=search.best.modes if search.best else [],
        timed_modes=timed.timed_modes if timed and timed.steps >= timing.LEAST_STEPS else [],
        changed_files=runner.changed_files,
    )


def _changes(variant: Variant, search: Search) -> tuple[dict[str, str], str, str]:
    folder = search.runner.working_folder
    patch = variant.patch(folder).decode(errors="surrogateescape")
    return variant.variables, patch, str(variant.patch_folder(folder))


def _row(trial: Trial, search: Search) -> TrialRow:
    candidate, (verdict, reason, pays_below_steps) = trial.candidate, trial.ruling
    row = TrialRow(
        rule=candidate.rule,
        title=candidate.title,
        verdict=verdict,
        reason=reason,
        advice=candidate.advice,
        fingerprints=candidate.about,
        pays_below_steps=pays_below_steps,
    )
    _filled(row, trial.run, search)
    if saving := trial.saving:
        row.saving_seconds = saving.seconds
    if trial.run and verdict == "unclear":
        row.env, row.patch, row.patch_folder = _changes(trial.run.variant, search)
    return row


def _filled(cost: Cost, run: JobRun | None, search: Search) -> Cost:
    if run is None:
        return cost
    cost.compiles, cost.compile_cpu_seconds = run.forward_compiles, run.compile_cpu
    cost.steps, cost.has_run, cost.folder = run.steps, run.has_run, run.folder.name
    if second := search.judge.second_start(run):
        cost.second_start_cpu_seconds = second.compile_cpu
        ratio = timing.to_eager(second.step_seconds, run.step_seconds)
        if ratio and not ratio.is_all_noise:
            eager = _eager_step(search.first, search) or _eager_step(run, search)
            cost.step_ratio, cost.step_ratio_noise = ratio
            cost.step_seconds = eager * ratio.value
            if ratio.value + ratio.noise < 1:
                gain = eager - cost.step_seconds
                cost.beats_eager_after_steps = math.ceil(run.compile_seconds / gain)
    return cost


def _eager_step(run: JobRun | None, search: Search) -> float:
    """Seconds of an eager step, from one run for all, so that drift cannot pass for an effect."""
    second = run and search.judge.second_start(run)
    if run and second and (ratio := timing.to_eager(second.step_seconds, run.step_seconds)):
        return timing.compiled_step(second.step_seconds) / ratio.value
    return 0


def _problem(search: Search) -> str:
    run = search.best
    if run is None:
        remedy = " Lower --steps, or raise --budget." * (not search.runner.is_interrupted)
        return f"Nothing was measured: {search.cut_short} during the job's first run.{remedy}"
    if not run.has_run:
        tried = "no fix mended that" if search.trials else "no finding is about that"
        blame = search.runner.sandbox.blame(run.last_words) if search.runner.sandbox else ""
        return f"The job fails with no fix applied ({error_of(run)}), and {tried}. {blame}".strip()
    if not run.compiles:
        return "The job compiled nothing, so there is nothing to try. `otel-pt2 run` may say why."
    if not run.steps:
        return "The job called no function from torch.compile, so it has no steps to measure."
    if search.only and not search.trials:
        return "No finding of this job has a rule or a fingerprint that --only names."
    return ""
