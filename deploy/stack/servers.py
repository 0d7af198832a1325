"""Start and stop the servers. Their logs, data and process ids live in one state folder."""

import contextlib
import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path

from deploy.stack import DEPLOY, REPOSITORY, StackError, binaries
from deploy.stack.client import fetch
from deploy.stack.ports import free_port

SHIPPED_RULES = DEPLOY / "prometheus" / "rules.yml"
START_SECONDS = 60
STOP_SECONDS = 10


@dataclass(frozen=True)
class Ports:
    """The configs read each as an environment variable: jaeger_http is JAEGER_HTTP_PORT."""

    collector_grpc: int = 4317
    collector_http: int = 4318
    collector_health: int = 13133
    collector_telemetry: int = 8888
    jaeger_grpc: int = 14317
    jaeger_http: int = 14318
    jaeger_query: int = 16686
    jaeger_query_grpc: int = 16685
    prometheus: int = 9090
    alertmanager: int = 9093

    @classmethod
    def free(cls) -> "Ports":
        return cls(*(free_port() for _ in fields(cls)))


def url(port: int) -> str:
    return f"http://127.0.0.1:{port}"


@dataclass(frozen=True)
class Options:
    ports: Ports = field(default_factory=Ports)
    rules: Path = SHIPPED_RULES
    collector_overlays: Sequence[Path] = ()
    alertmanager: Path | None = None  # its config; without one it is not started
    environment: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class _Server:
    program: str
    arguments: list[str]
    ready_url: str


def start(state: Path, options: Options) -> None:
    """Return once all answer. They outlive this process; `stop` ends them."""
    state = state.resolve()
    if running(state):
        raise StackError(f"a stack is already running from {state}: stop it first")
    _require_free(options)
    state.mkdir(parents=True, exist_ok=True)
    try:
        for server in _prepare(state, options):
            _launch(server, state, _environment(options))
    except BaseException:
        stop(state)
        raise


def stop(state: Path) -> None:
    # The Collector goes first, so that it can still empty its queues.
    for pid_file in sorted(state.glob("*.pid"), key=lambda path: path.stem != "otelcol"):
        for signal_number in (signal.SIGTERM, signal.SIGKILL):
            if pid := _live_pid(pid_file):
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal_number)
            deadline = time.monotonic() + STOP_SECONDS
            while _live_pid(pid_file) and time.monotonic() < deadline:
                time.sleep(0.05)
        pid_file.unlink()


def running(state: Path) -> dict[str, int]:
    """The process id of each server that is up, by program."""
    return {path.stem: pid for path in sorted(state.glob("*.pid")) if (pid := _live_pid(path))}


@contextlib.contextmanager
def temporary(options: Options) -> Iterator[Path]:
    """A stack for the length of a `with` block. Yields its state folder."""
    with tempfile.TemporaryDirectory(prefix="otel-pt2-stack-") as folder:
        state = Path(folder)
        start(state, options)
        try:
            yield state
        finally:
            stop(state)


def _prepare(state: Path, options: Options) -> list[_Server]:
    # Configs are copied so that each command line names this state folder; see _live_pid.
    def copy(source: Path, name: str) -> Path:
        if not source.is_file():
            raise StackError(f"{source} is not a file")
        return shutil.copyfile(source, state / name)

    copy(options.rules, "rules.yml")
    collector_configs = [REPOSITORY / "collector-config.yaml", *options.collector_overlays]
    ports, pager = options.ports, []
    address = f"127.0.0.1:{ports.alertmanager}" if options.alertmanager else ""
    config = copy(DEPLOY / "prometheus/prometheus.yml", "prometheus.yml")
    config.write_text(config.read_text().replace(f"127.0.0.1:{Ports.alertmanager}", address))
    if options.alertmanager:
        arguments = [
            f"--config.file={copy(options.alertmanager, 'alertmanager.yml')}",
            f"--storage.path={state / 'alertmanager-data'}",
            f"--web.listen-address={address}",
            "--cluster.listen-address=",
        ]
        pager.append(_Server("alertmanager", arguments, f"http://{address}/-/ready"))
    return [
        *pager,
        _Server(
            "prometheus",
            [
                f"--config.file={config}",
                f"--storage.tsdb.path={state / 'prometheus-data'}",
                f"--web.listen-address=127.0.0.1:{ports.prometheus}",
                "--web.enable-otlp-receiver",
                "--enable-feature=exemplar-storage",
            ],
            f"{url(ports.prometheus)}/-/ready",
        ),
        _Server(
            "jaeger",
            [f"--config=file:{copy(DEPLOY / 'jaeger.yaml', 'jaeger.yaml')}"],
            f"{url(ports.jaeger_query)}/api/v3/services",
        ),
        _Server(
            "otelcol",
            [
                f"--config=file:{copy(config, f'collector-{index}.yaml')}"
                for index, config in enumerate(collector_configs)
            ],
            url(ports.collector_health),
        ),
    ]


def _environment(options: Options) -> dict[str, str]:
    """Nothing is inherited: the caller's OTEL_* variables are meant for jobs, not servers."""
    ports = options.ports
    return {
        **{f"{name.upper()}_PORT": str(port) for name, port in asdict(ports).items()},
        "TRACES_URL": url(ports.jaeger_http),
        "METRICS_URL": f"{url(ports.prometheus)}/api/v1/otlp",
        "OTEL_TRACES_SAMPLER": "always_off",  # else Jaeger traces its own queries
        **options.environment,
    }


def _require_free(options: Options) -> None:
    for name, port in asdict(options.ports).items():
        if name == "alertmanager" and not options.alertmanager:
            continue
        try:
            socket.create_server(("127.0.0.1", port)).close()
        except OSError as error:
            raise StackError(
                f"port {port} ({name}) is in use: end what holds it, or pass --free-ports"
            ) from error


def _launch(server: _Server, state: Path, environment: Mapping[str, str]) -> None:
    command = [str(binaries.find(server.program)), *server.arguments]
    log_path = state / f"{server.program}.log"
    with log_path.open("wb") as log, open(os.devnull, "rb") as no_input:
        pid = os.posix_spawn(
            command[0],
            command,
            environment,
            file_actions=[
                (os.POSIX_SPAWN_DUP2, source.fileno(), target)
                for target, source in enumerate((no_input, log, log))
            ],
            setsid=True,
        )
    record = {"pid": pid, "command": " ".join(command)}
    (state / f"{server.program}.pid").write_text(json.dumps(record))

    deadline = time.monotonic() + START_SECONDS
    while time.monotonic() < deadline and os.waitpid(pid, os.WNOHANG)[0] == 0:
        with contextlib.suppress(StackError):
            fetch(server.ready_url)
            return
        time.sleep(0.1)
    log_end = "\n".join(log_path.read_text(errors="replace").splitlines()[-10:])
    raise StackError(f"{server.program} did not start. The end of {log_path}:\n{log_end}")


def _live_pid(pid_file: Path) -> int | None:
    """The recorded id, unless that process is gone or the id now belongs to another."""
    record = json.loads(pid_file.read_text())
    listing = subprocess.run(
        ["ps", "-ww", "-o", "args=", "-p", str(record["pid"])],
        capture_output=True,
        text=True,
        check=False,
    )
    return int(record["pid"]) if listing.stdout.strip() == record["command"] else None
