"""How often a real thread is sampled, by a clock that the test moves."""

import itertools
import queue
import threading

import pytest

from otel_pt2.job.hooks.recorder import Recorder
from otel_pt2.job.hooks.sampler import Sampler
from otel_pt2.shared.model.events import StackSampled

LONGEST_GAP = 1.5


class Compiling:
    """A thread that waits in one of two functions, and a sampler that is never late."""

    def __init__(self, hertz=10):
        self.now, self.recorder = 1000.0, Recorder(lambda: None)
        self.sampler = Sampler(self.recorder, hertz, LONGEST_GAP)
        self.orders, self.arrived = queue.SimpleQueue(), queue.SimpleQueue()
        self.thread = threading.Thread(target=self.obey, daemon=True)
        self.thread.start()
        self.recorder.open[self.thread.ident] = ["dynamo"]
        self.places = itertools.cycle([self.here, self.there])
        self.move()

    def obey(self):
        place = self.orders.get()
        while place:
            place = place()

    def here(self):
        return self.arrived.put(None) or self.orders.get()

    def there(self):
        return self.arrived.put(None) or self.orders.get()

    def move(self):
        self.orders.put(next(self.places))
        self.arrived.get()

    def compile(self, seconds, *, moves=True):
        """The ages at which it was sampled."""
        start, ages = self.now, []
        self.now += seconds
        while (due := self.sampler.due([start])) < self.now:
            if moves:
                self.move()
            self.sampler.look(due, [start])
            ages.append(due - start)
        return ages

    def samples(self):
        return [note for note in self.recorder.notes if type(note) is StackSampled]


@pytest.fixture
def job():
    yield (compiling := Compiling())
    compiling.orders.put(None)


@pytest.mark.parametrize("moves", [True, False])
def test_a_phase_that_takes_a_fiftieth_of_the_run_is_sure_of_a_sample(job, moves):
    earlier = 0
    for seconds in (20, 0.5, 200, 5):
        ages = job.compile(seconds, moves=moves)
        assert ages[0] == pytest.approx(0.1)
        for age, later in itertools.pairwise(ages):
            assert later - age <= min(max(0.1, (earlier + age) / 50), LONGEST_GAP) + 1e-9
        earlier += seconds
    assert len(job.samples()) < earlier * 10 / 5


def test_a_thread_that_stands_still_gets_fewer_samples_which_weigh_more(job):
    job.compile(100)
    counts = {}
    for moves in (True, False):
        job.recorder.notes.clear()
        counts[moves] = len(job.compile(10, moves=moves))
        seconds = sum(sample.weight for sample in job.samples()) / 100
        assert seconds == pytest.approx(10, abs=LONGEST_GAP)
    assert counts[False] < counts[True] / 2


def test_at_a_rate_of_zero_nothing_is_sampled():
    job = Compiling(hertz=0)
    assert job.compile(100) == []
    job.sampler.look(job.now, [job.now - 100])
    job.orders.put(None)
    assert not job.recorder.notes
