"""Run the Collector, Jaeger and Prometheus on loopback with the shipped configs."""

import argparse
import sys
from pathlib import Path

from deploy.stack import StackError, binaries, schemas, servers
from deploy.stack.servers import Options, Ports, url


def main() -> int:
    arguments = _parser().parse_args()
    try:
        if arguments.command == "install":
            binaries.install()
            schemas.install()
        elif arguments.command == "start":
            _start(arguments)
        elif arguments.command == "stop":
            _stop(arguments.state)
        else:
            print(binaries.find(arguments.program))
    except (StackError, OSError) as error:
        print(f"stack: {error}", file=sys.stderr)
        return 1
    return 0


def _parser() -> argparse.ArgumentParser:
    state = argparse.ArgumentParser(add_help=False)
    state.add_argument(
        "--state",
        type=Path,
        default=binaries.cache_root() / "state",
        help="folder for logs, data and process ids (default: %(default)s)",
    )
    parser = argparse.ArgumentParser(prog="scripts/stack", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("install", help="build the servers and fetch the schemas, unless cached")
    start = commands.add_parser("start", parents=[state], help="install, then start them")
    start.add_argument("--free-ports", action="store_true", help="avoid the standard ports")
    start.add_argument("--rules", type=Path, default=servers.SHIPPED_RULES, help="alert rules")
    start.add_argument(
        "--alertmanager", type=Path, metavar="FILE", help="start that too, with this config"
    )
    commands.add_parser("stop", parents=[state], help="stop them")
    path = commands.add_parser("path", help="print where a built program is")
    path.add_argument("program", choices=binaries.MODULE_OF)
    return parser


def _start(arguments: argparse.Namespace) -> None:
    binaries.install()
    ports = Ports.free() if arguments.free_ports else Ports()
    servers.start(
        arguments.state, Options(ports, arguments.rules, alertmanager=arguments.alertmanager)
    )
    print(f"export OTEL_EXPORTER_OTLP_ENDPOINT={url(ports.collector_http)}")
    print(f"export JAEGER_QUERY_URL={url(ports.jaeger_query)}")
    print(f"export PROMETHEUS_URL={url(ports.prometheus)}")
    print(f"Started. Logs are in {arguments.state}", file=sys.stderr)


def _stop(state: Path) -> None:
    programs = ", ".join(servers.running(state))
    servers.stop(state)
    print(f"Stopped {programs}." if programs else f"Nothing runs from {state}.", file=sys.stderr)
