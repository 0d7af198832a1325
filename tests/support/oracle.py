"""Holds what arrived against PyTorch's own records of the same run."""

import json
import re
from collections import Counter, defaultdict

import pytest

_HEADER = re.compile(r"^(?:\[rank\d+\]:)?V\d{4} [\d:.]+ (\d+) \S+\] (.*)\n((?:\t.*\n)*)", re.M)


def log_records(folder):
    """Each record of the `TORCH_TRACE` logs as (pid, envelope, payload)."""
    for path in sorted(folder.glob("*.log")):
        for pid, envelope, payload in _HEADER.findall(path.read_text()):
            yield int(pid), json.loads(envelope), re.sub(r"(?m)^\t", "", payload)


def log_artifacts(folder, name):
    records = log_records(folder)
    return [text for _, found, text in records if found.get("artifact", {}).get("name") == name]


def log_events(folder):
    by_pid = defaultdict(list)
    for pid, envelope, payload in log_records(folder):
        if "chromium_event" in envelope:
            by_pid[pid].append(json.loads(payload))
    return by_pid


def phase_name(span):
    """None for a span that is none of PyTorch's phases: a root above them, or the bridge's own."""
    name = span.get("pt2.phase.name") if "pt2.compile.kind" in span.attributes else span.name
    own = ("non_strict_export", "triton.compile", "triton.benchmark")
    return None if name in own or span.name.startswith("pt2.") else name


def assert_agrees_with_pytorch(recording):
    telemetry = recording.telemetry
    by_pid = log_events(recording.trace)
    assert by_pid, recording.stderr
    assert {span.resource["process.pid"] for span in telemetry.spans} == set(by_pid)
    for pid, events in by_pid.items():
        spans = [s for s in telemetry.spans if s.resource["process.pid"] == pid and phase_name(s)]
        _assert_same_phases(telemetry, spans, events)
    assert_well_formed(telemetry)
    _assert_same_records(recording)
    _assert_same_counters(recording)


def _assert_same_phases(telemetry, spans, events):
    for mark, time in (("B", "start"), ("E", "end")):
        logged = Counter((event["name"], event["ts"]) for event in events if event["ph"] == mark)
        assert Counter((phase_name(span), getattr(span, time) / 1000) for span in spans) == logged
    by_start = {(phase_name(span), span.start / 1000): span for span in spans}
    by_end = {(phase_name(span), span.end / 1000): span for span in spans}
    still_open = {}  # each span, and the compile id that PyTorch gave it
    for event in events:
        key, compile_id = (event["name"], event["ts"]), event["args"].get("compile_id")
        if event["ph"] == "E":
            del still_open[by_end[key]]
        elif event["ph"] == "B":
            span = by_start[key]
            parent = telemetry.by_id.get(span.parent_id)
            while parent is not None and phase_name(parent) is None:
                parent = telemetry.by_id.get(parent.parent_id)
            # The log has no threads: a pool's phase has no id, and a backward starts afresh.
            in_compile = any(found != "None" for found in still_open.values())
            if compile_id == "None" and in_compile:
                assert span["pt2.phase.concurrent"]
                assert parent in still_open
            else:
                serial = [found for found in still_open if not found.get("pt2.phase.concurrent")]
                same_id = [found for found in serial if still_open[found] == compile_id]
                expected = None if span.name == "entire_backward_compile" else same_id or serial
                assert parent is (expected[-1] if expected else None), span
            still_open[span] = compile_id


def assert_well_formed(telemetry):
    """No orphan, no child outside its parent, and self times that add up."""
    assert len(telemetry.by_id) == len(telemetry.spans), "a span arrived twice"
    children = defaultdict(list)
    for span in telemetry.spans:
        if span.name.startswith("pt2.startup"):  # its top ends early, and is another process's
            assert not span.parent_id or telemetry.by_id[span.parent_id].trace_id == span.trace_id
        elif span.parent_id or "pt2.compile.kind" not in span.attributes:
            parent = telemetry.by_id[span.parent_id]
            assert parent.trace_id == span.trace_id
            assert parent.start <= span.start <= span.end <= parent.end, span
            children[parent].append(span)

    def self_times(span):
        if span.get("pt2.phase.concurrent"):
            return 0
        assert span.get("pt2.phase.self_time", 0) >= 0
        return span.get("pt2.phase.self_time", 0) + sum(map(self_times, children[span]))

    for root in telemetry.all_roots():
        assert self_times(root) == pytest.approx(root.seconds, abs=1e-6)
    tops = [root for root in telemetry.all_roots() if not root.parent_id]
    wall = sum(root.seconds for root in tops)
    wall -= sum(root.get("pt2.compile.idle_time", 0) for root in telemetry.all_roots())
    wall -= sum(root.get("pt2.compile.overlap_time", 0) for root in tops)
    assert telemetry.total("pt2.compile.time") == pytest.approx(wall, abs=1e-6)
    assert telemetry.total("pt2.phase.self_time") == pytest.approx(wall, abs=1e-6)
    assert telemetry.total("pt2.compile.duration") == len(telemetry.all_roots())
    assert telemetry.total("pt2.compile.active") == 0
    assert telemetry.total("pt2.bridge.errors") == 0


def _assert_same_records(recording):
    """Each `CompilationMetrics` is on one root, of its own direction."""
    logged = Counter(
        (record["start_time_us"], record["end_time_us"], name.startswith("bwd"))
        for _, envelope, _ in log_records(recording.trace)
        for name, record in envelope.items()
        if name in ("compilation_metrics", "bwd_compilation_metrics")
        # On 2.8 overlapping threads share one record, which then belongs to neither.
        and "already been set in the current context" not in str(record["fail_reason"])
    )
    assert logged == Counter(
        (
            root["pt2.metrics.start_time_us"],
            root["pt2.metrics.end_time_us"],
            root["pt2.compile.kind"] == "backward",
        )
        for root in recording.telemetry.all_roots()
        if "pt2.metrics.start_time_us" in root.attributes and not root["pt2.metrics.is_runtime"]
    )


def _assert_same_counters(recording):
    """Plain keys must match one by one. Free text is reduced to kinds, so its total must."""
    free_text = ("graph_break", "unimplemented", "inline_call", "resumes", "aten_mm_info")
    expected, sent = Counter(), Counter()
    for counters in recording.counters:
        for group, table in counters.items():
            for key, value in table.items():
                expected[group, None if group in free_text else key] += value
    for point in recording.telemetry.points:
        if point.name == "pt2.counter":
            group, key = point.labels["pt2.counter.group"], point.labels["pt2.counter.name"]
            sent[group, None if group in free_text else key] += point.value
    assert +sent == +expected


def explained_share(telemetry):
    """The share of wall time that lies in a span with under 2% as self time, or with hot frames."""
    wall = sum(root.seconds for root in telemetry.all_roots() if not root.parent_id)
    serial = [span for span in telemetry.spans if not span.get("pt2.phase.concurrent")]
    self_times = (
        s.get("pt2.phase.self_time", 0) for s in serial if not s.get("pt2.phase.hot_frames")
    )
    return 1 - sum(seconds for seconds in self_times if seconds >= 0.02 * wall) / wall
