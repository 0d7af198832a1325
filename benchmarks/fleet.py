"""Send a real job's telemetry through the Collector as many ranks: python -m benchmarks.fleet

Three real runs are recorded on the wire: a rank with detail, one without, and one that meets an
extra batch size. Each rank of the fleet repeats one recording under its own identity.
Exits 1 if a check fails. Needs `scripts/stack install`, and Linux for the memory figures.
"""

import argparse
import dataclasses
import gzip
import hashlib
import math
import re
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from deploy.prometheus import generate_rules
from deploy.stack import StackError, binaries, servers
from deploy.stack.client import Jaeger, Prometheus, fetch, wait_for
from deploy.stack.servers import Options, Ports, url
from tests.stack import jobs
from tests.support.receiver import HttpReceiver
from tests.support.telemetry import REQUESTS

JOB, TEAM = "fleet", "vision"
DETAIL_RANKS = 8  # the bridge's default
SERIES_LIMIT = 80
SENDERS = 16
TRACES, METRICS = "traces", "metrics"

Request = tuple[str, bytes]  # signal, uncompressed protobuf


def record(rank: int, ranks: int, *batch_sizes: str) -> list[Request]:
    """What one real rank sends."""
    with HttpReceiver() as receiver:
        identity = {"OTEL_SERVICE_NAME": JOB, "OTEL_PT2_JOB_ID": "run-1", "RANK": rank}
        identity |= {"WORLD_SIZE": ranks, "OTEL_RESOURCE_ATTRIBUTES": f"team={TEAM}"}
        jobs.run(jobs.TRAINING_JOB, receiver.environment | identity, "inductor", *batch_sizes)
    requests = receiver.telemetry.requests
    for _, sent in requests:  # so that the rules see a job that is still running
        for scope in (s for g in getattr(sent, "resource_metrics", ()) for s in g.scope_metrics):
            for end in [metric for metric in scope.metrics if metric.name == "pt2.process.end"]:
                scope.metrics.remove(end)
    return [(signal, sent.SerializeToString()) for signal, sent in requests]


def parse(request: Request) -> Any:
    signal, body = request
    return REQUESTS[signal].FromString(body)


def spans_of(message: Any) -> Iterator[Any]:
    for group in getattr(message, "resource_spans", []):
        for scope in group.scope_spans:
            yield from scope.spans


def points_of(message: Any) -> Iterator[tuple[str, Any]]:
    for group in getattr(message, "resource_metrics", []):
        for scope in group.scope_metrics:
            for metric in scope.metrics:
                for point in getattr(metric, metric.WhichOneof("data")).data_points:
                    yield metric.name, point


def as_rank(request: Request, rank: int) -> Request:
    def own(identifier: bytes) -> bytes:
        return hashlib.sha256(b"%d %b" % (rank, identifier)).digest()[: len(identifier)]

    def relabel(attributes: Iterable[Any]) -> None:
        for attribute in attributes:
            value = attribute.value
            if attribute.key == "pt2.rank":
                value.int_value = rank
            elif attribute.key == "service.instance.id":
                value.string_value = own(value.string_value.encode()).hex()[:36]
            elif attribute.key == "pt2.forward.trace_id":
                value.string_value = own(bytes.fromhex(value.string_value)).hex()

    def renumber(holders: Iterable[Any]) -> None:
        for holder in holders:
            holder.trace_id, holder.span_id = own(holder.trace_id), own(holder.span_id)

    message = parse(request)
    for group in message.resource_spans if request[0] == TRACES else message.resource_metrics:
        relabel(group.resource.attributes)
    for span in spans_of(message):
        relabel(span.attributes)
        renumber([span, *span.links])
        span.parent_span_id = own(span.parent_span_id)
    for _, point in points_of(message):
        relabel(point.attributes)
        renumber(point.exemplars)
    return request[0], message.SerializeToString()


def span_ids(requests: Iterable[Request]) -> set[str]:
    return {span.span_id.hex() for request in requests for span in spans_of(parse(request))}


def sample_count(requests: Iterable[Request]) -> int:
    """Prometheus keeps one sample for each series and millisecond."""
    samples = {}
    for request in requests:
        for name, point in points_of(parse(request)):
            labels = frozenset(each.SerializeToString() for each in point.attributes)
            series = len(point.bucket_counts) + 2 if hasattr(point, "bucket_counts") else 1
            samples[name, labels, point.time_unix_nano // 10**6] = series
    return sum(samples.values())


def compile_seconds(requests: Iterable[Request]) -> float:
    """By the last export that has any."""
    exports = (points_of(parse(request)) for request in requests)
    return max(
        sum(point.sum for name, point in points if name == "pt2.compile.duration")
        for points in exports
    )


def stored_samples(prometheus: Prometheus) -> int:
    names = [name for name in prometheus.api("label/__name__/values") if name.startswith("pt2_")]
    return int(sum(sum(prometheus.values(f"sum(count_over_time({name}[1h]))")) for name in names))


def series_of(prometheus: Prometheus, rank: int) -> tuple[int, int]:
    """Those that the rank sent, target_info among them, and those that the rules recorded."""
    found = prometheus.api("series", **{"match[]": f'{{pt2_rank="{rank}"}}'})
    recorded = sum(":" in labels["__name__"] for labels in found)
    return len(found) - recorded, recorded


def send(requests: Iterable[Request], endpoint: str) -> None:
    for signal, body in requests:
        fetch(f"{endpoint}/v1/{signal}", body, {"Content-Type": "application/x-protobuf"})


def peak_mib(pid: int) -> int:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.findall(r"VmHWM:\s+(\d+) kB", status)[0]) // 1024


def wait_until_drained(ports: Ports) -> None:
    def queued() -> float:
        telemetry = fetch(f"{url(ports.collector_telemetry)}/metrics").decode()
        sizes = re.findall(r"^otelcol_exporter_queue_size\S* (\S+)$", telemetry, re.MULTILINE)
        if not sizes:
            raise StackError("the Collector does not report otelcol_exporter_queue_size")
        return sum(map(float, sizes))

    wait_for("the Collector's queues to empty", lambda: queued() == 0, seconds=600)


def print_rank(title: str, requests: list[Request], series: tuple[int, int]) -> None:
    print(f"{title}: {series[0]} series, and {series[1]} recorded by rules")
    for signal, count in ((TRACES, f"{len(span_ids(requests))} spans"), (METRICS, "all exports")):
        bodies = [body for each, body in requests if each == signal]
        zipped = sum(len(gzip.compress(body)) for body in bodies)
        print(
            f"  {signal}, {count}: {sum(map(len, bodies)):,} bytes in {len(bodies)} requests "
            f"({zipped:,} with gzip); the last is {len(bodies[-1]):,}"
        )


def measure(fleet: list[list[Request]], odd_rank: int, ports: Ports, state: Path) -> bool:
    prometheus, jaeger = Prometheus(url(ports.prometheus)), Jaeger(url(ports.jaeger_query))
    started = time.monotonic()
    with ThreadPoolExecutor(SENDERS) as senders:
        list(senders.map(lambda rank: send(rank, url(ports.collector_http)), fleet))
    wait_until_drained(ports)
    total = sum(len(body) for rank in fleet for _, body in rank)
    print(f"{len(fleet):,} ranks: {total:,} bytes stored in {time.monotonic() - started:.1f} s")

    def settled_alerts() -> list[dict[str, Any]]:
        alerts = prometheus.alerts(JOB)
        return alerts if all(alert["state"] == "firing" for alert in alerts) else []

    alerts = [
        (alert["labels"]["alertname"], alert["labels"].get("pt2_rank"))
        for alert in wait_for("an alert to fire", settled_alerts, seconds=120)
    ]
    (rules,) = prometheus.api("rules")["groups"]
    print(f"One evaluation of the rules: {rules['evaluationTime']:.2f} s")
    for program, pid in servers.running(state).items():
        print(f"Peak memory of {program}: {peak_mib(pid)} MiB")
    plain_series = series_of(prometheus, DETAIL_RANKS)
    print_rank("A rank with detail", fleet[0], series_of(prometheus, 0))
    print_rank("A rank without", fleet[DETAIL_RANKS], plain_series)

    sent_spans = span_ids(request for rank in fleet for request in rank)
    spans = {span["spanID"] for span in jaeger.spans(JOB)}
    sent_samples, samples = sum(map(sample_count, fleet)), stored_samples(prometheus)
    lost = len(fleet) * max(map(compile_seconds, fleet))
    cost = f'sum(sum_over_time(run:pt2_lost_seconds:delta{{team="{TEAM}"}}[1h]))'
    (counted,) = prometheus.values(cost)
    checks = {
        f"{len(spans):,} of {len(sent_spans):,} spans in Jaeger": spans == sent_spans,
        f"{samples:,} of {sent_samples:,} samples in Prometheus": samples == sent_samples,
        f"odd rank {odd_rank}; alerts {alerts}": alerts == [("PT2RanksDiffer", str(odd_rank))],
        f"{counted:,.0f} of {lost:,.0f} accelerator-seconds counted": math.isclose(counted, lost),
        f"under {SERIES_LIMIT} series without detail": plain_series[0] < SERIES_LIMIT,
    }
    for claim, holds in checks.items():
        print("ok    " if holds else "MISSED", claim)
    return all(checks.values())


def run(ranks: int) -> bool:
    binaries.find("otelcol")  # say what is missing before the slow part
    odd_rank = ranks - 1
    detailed, plain = record(0, ranks, "2", "3"), record(DETAIL_RANKS, ranks, "2", "3")
    recordings = [detailed] * DETAIL_RANKS + [plain] * (odd_rank - DETAIL_RANKS)
    recordings.append(record(odd_rank, ranks, "2", "3", "4"))
    fleet = [[as_rank(each, rank) for each in sent] for rank, sent in enumerate(recordings)]

    # The shipped thresholds, with less waiting. Recordings may end minutes apart.
    thresholds = dataclasses.replace(
        generate_rules.Thresholds.load(), evaluation_interval="5s", settle="15s", silence="10m"
    )
    with tempfile.TemporaryDirectory() as folder:
        options = Options(Ports.free(), Path(folder) / "rules.yml")
        options.rules.write_text(generate_rules.render(thresholds))
        with servers.temporary(options) as state:
            return measure(fleet, odd_rank, options.ports, state)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ranks", type=int, default=1024)
    ranks = parser.parse_args().ranks
    if ranks < DETAIL_RANKS + 2:
        parser.error(f"--ranks must be {DETAIL_RANKS + 2} or more, to hold each kind of rank")
    try:
        return 0 if run(ranks) else 1
    except StackError as error:
        print(f"fleet: {error}", file=sys.stderr)
        return 1


if __name__ == "__main__":
    sys.exit(main())
