"""Starts a real `vllm serve` four times, and holds the bridge against a stopwatch and a pager."""

import argparse
import contextlib
import json
import re
import subprocess
import sys
import time
from pathlib import Path

from deploy.stack import StackError
from deploy.stack.client import Jaeger, Prometheus, fetch, wait_for
from deploy.stack.servers import url
from tests.real.setting import Results, backends, enter_own_network
from tests.support import jobs

SPEED = 10
SERVER = url(8000)
SMALL = [
    *("--host", "127.0.0.1", "--load-format", "dummy", "--max-num-seqs", "4"),
    *("--hf-overrides", '{"num_hidden_layers": 2}', "--kv-cache-memory-bytes", "64M"),
]
EVEN_HEADS = {"num_hidden_layers": 2, "num_attention_heads": 8, "num_key_value_heads": 2}
OFFLINE = {
    "HF_HUB_OFFLINE": 1,
    "VLLM_NO_USAGE_STATS": 1,
    "VLLM_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
    "VLLM_CPU_OMP_THREADS_BIND": "nobind",
}


def is_healthy():
    with contextlib.suppress(StackError):
        return fetch(f"{SERVER}/health") is not None


def serve(command, env, log):
    """Returns the seconds from the launch until `/health` answered."""
    with log.open("w") as output:
        started = time.monotonic()
        server = subprocess.Popen(command, env=jobs.environment(env), stdout=output, stderr=output)
    try:
        wait_for("the server", lambda: server.poll() is not None or is_healthy(), 1800)
        seconds = time.monotonic() - started
        for more in ({}, {"logprobs": 2}, {"logprobs": 2, "n": 3, "temperature": 0.7}):
            body = json.dumps({"prompt": "Hello", "max_tokens": 4, **more}).encode()
            fetch(f"{SERVER}/v1/completions", body, {"content-type": "application/json"})
        time.sleep(10)  # for the findings
    finally:
        server.terminate()
        server.wait()
    return seconds


def starts(ports):
    """Each gives its endpoint for traces in another way."""
    own_url = {"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": f"{url(ports.collector_http)}/v1/traces"}
    own_flag = "--otlp-traces-endpoint", f"grpc://127.0.0.1:{ports.collector_grpc}"
    two_ranks = "--tensor-parallel-size", "2", "--hf-overrides", json.dumps(EVEN_HEADS)
    return {
        "cold": (["--max-model-len", "128"], {}),
        "warm": (["--max-model-len", "128"], own_url),
        "changed": (["--max-model-len", "256"], {}),
        "two ranks": (["--max-model-len", "128", *two_ranks, *own_flag], {}),
    }


def check_start(results, name, seconds, spans, prometheus):
    runs = {span["tags"]["pt2.job.id"] for span in spans if "pt2.job.id" in span["tags"]}
    results.check(f"{name}: one run", len(runs) == 1, runs)
    startup = [span for span in spans if span["operationName"].startswith("pt2.startup")]
    own = [span["tags"] for span in startup if span["operationName"] == "pt2.startup"]
    ranks = sorted(str(tags.get("pt2.rank", "front")) for tags in own)
    is_whole = ranks == (["0", "1", "front"] if name == "two ranks" else ["0", "front"])
    results.check(
        f"{name}: one trace", is_whole and len({s["traceID"] for s in startup}) == 1, ranks
    )
    end = max(span["startTime"] + span["duration"] for span in startup)
    traced = (end - min(span["startTime"] for span in startup)) / 1e6
    seen = f"{traced:.1f} s, and {seconds:.1f} s by the stopwatch"
    results.check(f"{name}: within 10%", abs(traced - seconds) <= seconds / 10, seen)
    (run,) = runs
    sent = prometheus.query(f'last_over_time(pt2_job_size{{pt2_job_id="{run}"}}[1h])')
    results.check(f"{name}: its metrics have that service", len(sent) == len(ranks))
    return run


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("vllm", help="the command, in an environment that has otel-pt2 too")
    parser.add_argument("model", help="a small Llama that is already downloaded")
    parser.add_argument("folder", type=Path, help="a new one, for logs, caches and captures")
    options, results = parser.parse_args(), Results()
    enter_own_network()
    (folder := options.folder.resolve()).mkdir(parents=True)
    with backends(folder, SPEED) as (ports, notifications):
        jaeger, prometheus = Jaeger(url(ports.jaeger_query)), Prometheus(url(ports.prometheus))
        settings = OFFLINE | {
            "OTEL_PT2_ENABLED": "true",
            "OTEL_EXPORTER_OTLP_ENDPOINT": url(ports.collector_http),
            "OTEL_METRIC_EXPORT_INTERVAL": 60_000 // SPEED,
            "VLLM_CACHE_ROOT": folder / "cache",
        }
        service, seen = options.model.rpartition("/")[2], set()
        for name, (flags, env) in starts(ports).items():
            command = [options.vllm, "serve", options.model, *SMALL, *flags]
            seconds = serve(command, settings | env, folder / f"{name}.log")
            said = re.findall("otel-pt2: .*", (folder / f"{name}.log").read_text())
            results.check(f"{name}: no warning", not said, said)
            time.sleep(3)  # the Collector's batch
            spans = [span for span in jaeger.spans(service) if span["spanID"] not in seen]
            seen.update(span["spanID"] for span in spans)
            run = check_start(results, name, seconds, spans, prometheus)
            jobs.run([*jobs.CLI, "fetch", jaeger.url, "--run", run, "--output", folder / name])
        told = jobs.run([*jobs.CLI, "diff", folder / "warm", folder / "changed"]).stdout
        named = re.findall(r"--max-model-len \(128 before, 256 now\)", told)
        results.check("diff names the miss", bool(named), named)
        time.sleep(20 * 60 / SPEED)  # a death's silence, and the wait of a ticket
        results.check("nobody was notified", not notifications, notifications)
    return results.failed > 0


if __name__ == "__main__":
    sys.exit(main())
