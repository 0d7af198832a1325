"""What the metrics say of the compiles in flight, and when they must say it again.

If a process vanishes, its last export is all that an alert has to go by.
"""

from __future__ import annotations

import math
import os

from otel_pt2.assemble.assembler import Assembler, InFlight
from otel_pt2.facts.progress import ROOT_NAME
from otel_pt2.model import names
from otel_pt2.model.spans import Attributes, clean_text
from otel_pt2.model.stages import traits_of
from otel_pt2.runtime.progress import age_of
from otel_pt2.telemetry.gauges import Activity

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
