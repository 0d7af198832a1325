"""Reads one log file, which may hold several processes."""

import os
import re
from collections.abc import Callable, Iterable

from otel_pt2.desk.log.lanes import TooManyPhasesError
from otel_pt2.desk.log.payloads import MAX_PATHS
from otel_pt2.desk.log.process import LoggedProcess, MalformedRecordError
from otel_pt2.desk.log.records import MAX_PROCESSES, Record, RecordReader
from otel_pt2.shared.faults import BadInputError
from otel_pt2.shared.model.events import Event

Connect = Callable[[LoggedProcess], Callable[[Event], None]]
_RANK_IN_NAME = re.compile(r"(?<![a-z])rank[_-]?(\d{1,9})(?![a-z\d])")
_Writer = tuple[bytes, int | None]  # a launcher's prefix and a pid


class LogReader:
    """`connect` is asked, for each new process, where its events go.

    A process's rank, script and version are known for certain only when `read` has returned.
    """

    def __init__(self, name: str, connect: Connect) -> None:
        self.records = RecordReader(name)
        self.processes: list[LoggedProcess] = []
        self._connect = connect
        self._latest: dict[_Writer, LoggedProcess] = {}
        self._ranked: dict[tuple[_Writer, int], LoggedProcess] = {}
        self._paths: dict[_Writer, dict[int, str]] = {}

    def read(self, chunks: Iterable[bytes]) -> None:
        for record in self.records.read(chunks):
            try:
                if record.kind == "str":
                    self._take_path(record)
                else:
                    self._process_of(record).take(record)
            except MalformedRecordError:
                self.records.skip_record(record.line, record.payload)
            except TooManyPhasesError as limit:
                raise BadInputError(f"{self.records.name}:{record.line} {limit}") from None
        for process in self.processes:
            process.finish()
            process.is_cut_short = self.records.is_torn
        # PyTorch may know a rank for the file's name, from `RANK`, and none for its records.
        named = _RANK_IN_NAME.search(os.path.basename(self.records.name))
        if named and all(process.rank is None for process in self.processes):
            for process in self.processes:
                process.rank = int(named[1])

    def _take_path(self, record: Record) -> None:
        match record.envelope.get("str"):
            case [str(path), int(index)] if 0 <= index < MAX_PATHS:
                self._paths_of((record.prefix, record.pid))[index] = path
            case _:
                raise MalformedRecordError

    def _paths_of(self, writer: _Writer) -> dict[int, str]:
        if writer not in self._paths:
            self._check_count(len(self._paths))
            # A forked child does not repeat the paths that its parent wrote.
            self._paths[writer] = dict(next(iter(self._paths.values()), {}))
        return self._paths[writer]

    def _process_of(self, record: Record) -> LoggedProcess:
        """Ranks in different containers often have the same pid."""
        writer, rank = (record.prefix, record.pid), record.envelope.get("rank")
        process = self._latest.get(writer)
        if type(rank) is int and 0 <= rank < 10**9 and not (process and process.rank == rank):
            if process is None or process.rank is not None:
                process = self._ranked.get((writer, rank)) or self._add(writer, record)
            process.rank = rank
            self._latest[writer] = self._ranked[writer, rank] = process
        elif process is None:
            process = self._latest[writer] = self._add(writer, record)
        return process

    def _add(self, writer: _Writer, record: Record) -> LoggedProcess:
        self._check_count(len(self.processes))
        process = LoggedProcess(record, self._paths_of(writer), self.records.parse)
        process.feed = self._connect(process)
        self.processes.append(process)
        return process

    def _check_count(self, processes: int) -> None:
        if processes >= MAX_PROCESSES:
            raise BadInputError(f"{self.records.name} holds over {MAX_PROCESSES:,} processes")
