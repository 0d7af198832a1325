"""Runs a log through the same assembler as a live job."""

import hashlib
import uuid
from collections.abc import Callable
from functools import partial
from typing import Any

from otel_pt2.desk.log.process import LoggedProcess
from otel_pt2.desk.log.reader import LogReader
from otel_pt2.desk.offline.inputs import Input, Inputs
from otel_pt2.shared.assemble.assembler import Assembler
from otel_pt2.shared.model import names
from otel_pt2.shared.model.compiles import Listener
from otel_pt2.shared.model.events import Event
from otel_pt2.shared.model.spans import Attributes, clean_attributes
from otel_pt2.shared.settings import Settings


def assemble_log(
    file: Input,
    inputs: Inputs,
    settings: Settings,
    listeners_for: Callable[[LoggedProcess], list[Listener]],
    on_read: Callable[[int], None],
    shift_ns: int = 0,
) -> list[LoggedProcess]:
    """A compile that is still open at the log's end is interrupted at the log's last event."""
    assemblers: dict[LoggedProcess, Assembler] = {}

    def connect(process: LoggedProcess) -> Callable[[Event], None]:
        # The ids depend only on the log, so that a second replay sends the same ones.
        assemblers[process] = Assembler(listeners_for(process), settings, seed=process.fingerprint)
        feed = assemblers[process].feed
        return partial(_feed_shifted, feed, shift_ns) if shift_ns else feed

    reader = LogReader(file.name, connect)
    reader.read(file.chunks(on_read))
    for process, assembler in assemblers.items():
        assembler.close(process.latest_ns + shift_ns)
    records, file.records = reader.records, reader.records.whole
    is_loss = records.is_torn or records.broken > 0
    inputs.note_skipped(file, records.skipped, records.first_skipped, is_loss=is_loss)
    return reader.processes


def _feed_shifted(feed: Callable[[Event], None], shift_ns: int, event: Any) -> None:
    if hasattr(event, "time_ns"):
        event.time_ns = max(0, event.time_ns + shift_ns)
    feed(event)


def resource_of(process: LoggedProcess) -> Attributes:
    digest = hashlib.sha256(process.fingerprint.encode()).digest()
    return clean_attributes(
        {
            names.SERVICE_NAME: process.script,
            names.SERVICE_INSTANCE_ID: str(uuid.UUID(bytes=digest[:16], version=4)),
            names.PROCESS_PID: process.pid,
            names.TORCH_VERSION: process.torch_version,
            names.RANK: process.rank,
        }
    )
