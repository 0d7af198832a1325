"""Sends a job's metrics, with what they say of the compiles in flight.

If a process vanishes, its last export is all that an alert has to go by.
"""

import math
import os
from collections.abc import Callable

from otel_pt2.job.destinations import Destinations
from otel_pt2.job.progress import age_of
from otel_pt2.shared.assemble.assembler import Assembler, InFlight
from otel_pt2.shared.facts.progress import ROOT_NAME
from otel_pt2.shared.faults import never_raises
from otel_pt2.shared.model import names
from otel_pt2.shared.model.compiles import Measurement
from otel_pt2.shared.model.spans import Attributes, clean_text
from otel_pt2.shared.model.stages import traits_of
from otel_pt2.shared.telemetry.gauges import Activity
from otel_pt2.shared.telemetry.metrics import MetricWriter
from otel_pt2.shared.telemetry.warmup import Warmup

PLACE = "pt2.compiling.place"
SHORTEST_GAP = 5.0  # seconds between two exports that only say how old a compile is
MAX_WHEREABOUTS = 32  # each is a series


class Vitals:
    def __init__(self, assembler: Assembler) -> None:
        self._assembler = assembler
        self._whereabouts: Attributes = {}
        self._named: set[tuple[str, ...]] = set()

    def activity(self) -> Activity:
        """Any thread may ask."""
        ages = list(map(age_of, self._compiles()))
        return Activity(len(ages), max(ages, default=0), self._whereabouts if ages else {})

    @property
    def could_alarm(self) -> bool:
        """Whether the alerts would report a death in mid-compile if no export followed this one."""
        return self.activity().age >= names.LEAST_FATAL_AGE

    @property
    def export_gap(self) -> float:
        """It grows with the compile's age, which is then never off by much more than a fifth."""
        return max(SHORTEST_GAP, age_of(oldest) / 5) if (oldest := self._oldest()) else math.inf

    def update(self) -> None:
        """Notes where the oldest compile is. Only the bridge's thread may read its phases."""
        self._whereabouts = {}
        if oldest := self._oldest():
            phases, place = self._assembler.open_phases(oldest.thread), oldest.compile.function
            file = os.path.basename(place.users_place.file)
            found = (
                oldest.compile.root.name,
                file and f"{file}:{place.users_place.line}",
                traits_of(phases[-1]).family if phases else "",
            )
            if len(self._named) < MAX_WHEREABOUTS:
                self._named.add(found)
            values = found if found in self._named else ("other", "", "other")
            labels = zip((ROOT_NAME, PLACE, names.PHASE_NAME), values, strict=True)
            self._whereabouts = {name: clean_text(text, 128) for name, text in labels if text}

    def _oldest(self) -> InFlight | None:
        """The oldest compile under way, once it has run long enough to be worth a series."""
        long = (each for each in self._compiles() if age_of(each) >= SHORTEST_GAP)
        return max(long, key=age_of, default=None)

    def _compiles(self) -> list[InFlight]:
        return [each for each in self._assembler.in_flight if not each.is_users]


class MetricReporter:
    """Its `writers` gather the counters, and must be among the assembler's listeners."""

    def __init__(
        self,
        destinations: Destinations,
        vitals: Vitals,
        warmup: Warmup,
        read_notes: Callable[[], None],
    ) -> None:
        self.backend_thinks_compiling = False  # by the latest export
        self._outputs, self._vitals, self._read_notes = destinations.outputs, vitals, read_notes
        self._channel = destinations.delivery.channels.get("metrics")
        make, about = never_raises("metrics")(MetricWriter), (warmup, destinations.process)
        made = (make(meters, vitals.activity, *about) for meters in self._outputs.meters)
        self.writers = [writer for writer in made if writer]

    def measured(self, measurements: list[Measurement]) -> None:
        for writer in self.writers:
            writer.measured(measurements)

    @property
    def has_news(self) -> bool:
        return any(writer.has_news for writer in self.writers if writer.is_own)

    def commit(self, *, own: bool = True) -> bool:
        """An application may collect at any time; the bridge's own meters wait until it does."""
        writers = [writer for writer in self.writers if own or not writer.is_own]
        return any([never_raises("metrics")(writer.commit)() for writer in writers])  # noqa: C419

    def send(self, *, only_vitals: bool = False) -> None:
        # Set before the notes are read: then either they hold a compile's end, or its thread will
        # see this when it gets there.
        self.backend_thinks_compiling |= self._would_alarm
        self._read_notes()
        self._vitals.update()
        changed = self.commit()
        if sent := self._outputs.sent_metrics:
            never_raises("export")(sent.send)(only_vitals=only_vitals and not changed)
        self.backend_thinks_compiling = self._would_alarm
        if changed:
            self.capture()

    def send_all_clear(self) -> None:
        self._read_notes()
        if not self._vitals.could_alarm:  # tuning goes on from one phase to the next
            self.send()

    def capture(self) -> None:
        if captured := self._outputs.captured_metrics:
            self.commit()
            never_raises("export")(captured.send)()

    @property
    def _would_alarm(self) -> bool:
        """Only if the bridge sends metrics itself, and the backend accepted the last batch."""
        return bool(self._channel and not self._channel.problem) and self._vitals.could_alarm
