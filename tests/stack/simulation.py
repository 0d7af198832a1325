"""Made-up runs, as the series that their processes would send and the alerts that they deserve.

What is deserved follows from each run's story and the times that docs/alerts.md promises, not from
the rules. Times are seconds, on a grid of `STEP`.
"""

import itertools
import random
from dataclasses import dataclass, field

STEP, MINUTE = 5, 60
DIED, LOOP = "PT2DiedWhileCompiling", "PT2RestartLoop"
STUCK, MISSING = "PT2CompileStuck", "PT2RankMissing"
SILENCE, SETTLE, WINDOW, STUCK_AGE = 3 * MINUTE, 5 * MINUTE, 15 * MINUTE, 10 * MINUTE
LAG = 3 * MINUTE  # a gap in the exports, and the wait for the next evaluation
LONGEST_GAP = SILENCE - STEP  # between two exports that arrive; a longer one is a death
QUIET = 120  # after its last compile, a process reports the end of its warm-up


@dataclass
class Process:
    labels: dict
    size: int
    start: int  # of its compile
    compiled: int  # the end of that, were it not cut short
    end: int
    how: str  # an outcome of `pt2.process.end`, or "vanished"

    def export_times(self, draw, *, has_gaps):
        in_flight, age = [], 5
        while self.start + age < min(self.compiled, self.end):
            in_flight.append(self.start + age)
            age += max(STEP, min(age // 4 // STEP * STEP, MINUTE))
        idle = range(self.compiled, self.end + 1, MINUTE)
        times = sorted({*in_flight, *idle, *[self.end] * (self.how != "vanished")})
        # The last export is never lost: nothing could tell the result from another ending.
        kept, is_in_gap = [], False
        for time, following in itertools.pairwise(times):
            is_in_gap = has_gaps and draw.random() < (0.9 if is_in_gap else 0.1)
            if not is_in_gap or following - (kept[-1] if kept else self.start) > LONGEST_GAP:
                kept.append(time)
        return [*kept, times[-1]]

    def samples(self, time):
        """(name, more labels, value) for one export."""
        is_last = time == self.end and self.how != "vanished"
        spent = min(self.compiled, self.end) - self.start
        is_over = time >= self.compiled or is_last
        yield "pt2_compile_active_age_seconds", {}, 0 if is_over else time - self.start
        yield "pt2_compile_warmup_time_seconds", {}, spent * is_over
        allocation = self.labels["pt2_job_id"].partition("-")[0]
        scheduled = {"pt2_job_allocation": allocation} if allocation.isdecimal() else {}
        yield "pt2_job_size", scheduled, self.size
        if time >= self.compiled + QUIET or (is_last and self.how != "interrupted"):
            yield "pt2_startup_time_seconds", {}, spent
        if is_last:
            yield "pt2_process_end", {"pt2_process_outcome": self.how}, 1


@dataclass
class Run:
    name: str
    draw: random.Random
    now: int
    size: int
    story: str = ""
    has_ranks: bool = False
    processes: list = field(default_factory=list)
    truths: list = field(default_factory=list)  # (alert, may fire from, to, must fire from, to)
    attempts: itertools.count = field(default_factory=itertools.count)

    def seconds(self, least, most):
        return self.draw.randrange(least, most + 1, STEP)

    def launch(self, how, *, compile=None, lasts=None, cut=False):
        """All ranks compile side by side, and end together. Returns them."""
        compile, attempt = compile or self.seconds(20, 400), next(self.attempts)
        lasts = self.seconds(0, 20 * MINUTE) if lasts is None else lasts
        end = self.now + 10 + (self.seconds(10, compile - 10) if cut else compile + lasts)
        is_requeued = self.name.isdecimal() and attempt
        ranks, self.has_ranks = [], self.has_ranks or self.size > 1
        for rank in range(self.size):
            labels = {
                "job": "train",
                "pt2_job_id": f"{self.name}-requeue{attempt}" if is_requeued else self.name,
                "instance": f"{self.name}-{attempt}-{rank}",
                **({"pt2_rank": rank} if self.has_ranks else {}),
            }
            start = self.now + self.seconds(0, 10)
            ranks.append(Process(labels, self.size, start, self.now + 10 + compile, end, how))
        self.processes += ranks
        self.now = end
        return ranks

    def pause(self, least=20, most=8 * MINUTE):
        self.now += self.seconds(least, most)

    def deserves(self, alert, start, end, *, wait=0):
        """It is so from `start` to `end`, and the rules may take `wait` to be sure."""
        self.truths.append((alert, start, end + LAG, start + wait + MINUTE, end))

    def killed_in_a_compile(self, *, restarts, longest_pause=8 * MINUTE):
        ranks, died = self.launch("vanished", cut=True), self.now
        for other in ranks[1:] if self.draw.random() < 0.5 else ():
            other.how = "interrupted"  # the launcher has stopped it
        if restarts:
            self.pause(most=longest_pause)
        self.deserves(DIED, died, self.now if restarts else died + WINDOW - MINUTE, wait=SILENCE)

    def hangs_without(self, ranks, since):
        for other in ranks:
            other.end, other.how = self.now + 20 * MINUTE, "vanished"
        self.truths.append(
            (
                MISSING,
                since,
                ranks[0].end + LAG + MINUTE,
                since + SILENCE + SETTLE + LAG,
                ranks[0].end,
            )
        )


def finishes(run):
    run.launch("finished")


def raises(run):
    run.launch("failed")


def is_killed_between_compiles(run):
    run.launch("vanished")


def vanishes_just_after_its_compile(run):
    run.launch("vanished", lasts=0)


def uploads_from_one_rank(run):
    run.launch("finished")[0].end += run.seconds(5 * MINUTE, 80 * MINUTE)


def is_cancelled_in_a_compile(run):
    run.launch("interrupted", cut=True)


def has_its_replicas_cancelled_in_a_compile(run):
    run.size = 4
    for replica in run.launch("interrupted", cut=True):
        replica.size = 1
        replica.end += run.seconds(0, 5) * (replica.end + 5 < replica.compiled)
        del replica.labels["pt2_rank"]


def is_restarted_between_compiles(run):
    run.launch(run.draw.choice(["finished", "failed", "vanished"]))
    run.pause()
    run.size = max(run.size - run.draw.randrange(2), 1)
    run.launch("finished")


def is_stopped_in_two_compiles_twice(run):
    for cut in (True, True, False, True, True, False):
        run.launch("interrupted" if cut else "finished", cut=cut, lasts=2 * MINUTE)
        run.pause(most=MINUTE)


def dies_in_a_compile(run):
    run.killed_in_a_compile(restarts=False)


def dies_in_a_compile_and_goes_on(run):
    run.killed_in_a_compile(restarts=True)
    run.size = max(run.size - run.draw.randrange(2), 1)
    run.launch("finished")


def loops(run):
    ends = []
    is_killed, recovers = run.draw.random() < 0.5, run.draw.random() < 0.5
    starts = run.draw.randrange(3, 6)
    for number in range(1, starts + 1):
        if is_killed:
            run.killed_in_a_compile(restarts=recovers or number < starts, longest_pause=4 * MINUTE)
        else:
            run.launch("interrupted", cut=True)
            run.pause(most=4 * MINUTE)
        ends.append(run.processes[-1].end)
    until = ends[-1] + WINDOW - MINUTE
    if recovers:
        last = run.launch("finished")[0]
        until = min(last.compiled + QUIET, last.end) - STEP
    run.deserves(LOOP, ends[2], until, wait=SILENCE * is_killed)


def is_stuck_for_a_while(run):
    first = run.launch("finished", compile=run.seconds(15 * MINUTE, 30 * MINUTE))[0]
    run.deserves(STUCK, first.start - 10 + STUCK_AGE, first.compiled - STEP, wait=LAG)


def loses_a_rank(run):
    run.size = max(run.size, 2)
    *others, _ = run.launch(run.draw.choice(["vanished", "failed"]))
    run.hangs_without(others, run.now)


def comes_back_without_a_rank(run):
    run.size = max(run.size, 2)
    run.launch("finished")  # a handler that exits between compiles
    run.pause()
    *others, absent = run.launch("vanished", lasts=0)
    run.processes.remove(absent)
    run.hangs_without(others, others[0].start)


STORIES = [
    finishes,
    raises,
    is_killed_between_compiles,
    vanishes_just_after_its_compile,
    uploads_from_one_rank,
    is_cancelled_in_a_compile,
    has_its_replicas_cancelled_in_a_compile,
    is_restarted_between_compiles,
    is_stopped_in_two_compiles_twice,
    dies_in_a_compile,
    dies_in_a_compile_and_goes_on,
    loops,
    is_stuck_for_a_while,
    loses_a_rank,
    comes_back_without_a_rank,
]


def simulate(count, seed):
    """All have one name and start within an hour. A number as an id stands for Slurm's."""
    draw, runs = random.Random(seed), []
    for number in range(count):
        name = f"{draw.choice(['', 'run'])}{number}"
        run = Run(name, draw, draw.randrange(0, 60 * MINUTE, STEP), draw.choice([1, 1, 2, 4]))
        story = STORIES[number % len(STORIES)]
        run.story = story.__name__
        story(run)
        runs.append(run)
    return runs


def input_series(runs, outage=range(0)):
    """For promtool. Nothing arrives during the `outage`; without one, each process has gaps."""
    for run in runs:
        for process in run.processes:
            sent = {}
            for time in process.export_times(run.draw, has_gaps=not outage):
                for name, labels, value in process.samples(time) if time not in outage else ():
                    sent.setdefault(_series(name, process.labels | labels), {})[time] = value
            yield from ({"series": name, "values": _values(found)} for name, found in sent.items())
        for number, (alert, *times) in enumerate(run.truths):
            labels = {"alertname": alert, "run": run.name, "story": run.story, "number": number}
            for name, start, end in (("may_fire", *times[:2]), ("must_fire", *times[2:])):
                if minutes := range(-(-start // MINUTE) * MINUTE, end + 1, MINUTE):
                    values = dict.fromkeys(minutes, 1) | {minutes[-1] + STEP: "stale"}
                    yield {"series": _series(name, labels), "values": _values(values)}


def _series(name, labels):
    return name + "{" + ", ".join(f'{key}="{value}"' for key, value in labels.items()) + "}"


def _values(samples):
    words, due = [], 0
    for time, value in samples.items():
        skipped = (time - due) // STEP
        words += [f"_x{skipped}"] * bool(skipped) + [str(value)]
        due = time + STEP
    return " ".join(words)
