"""Take a picture of a real trace in Jaeger: python -m scripts.screenshot_trace [trace|startup]

They are docs/images/trace.png, a compile, and docs/images/startup.png, the start of four ranks.

The stack's Jaeger is built from its Go module, which has no web pages. They come from a
Jaeger 1 `all-in-one` program instead, and their API calls are answered by the stack's Jaeger.
"""

import argparse
import contextlib
import shutil
import socket
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlsplit

from playwright.sync_api import Page, Position, Route, sync_playwright

from deploy.stack import REPOSITORY, StackError, servers
from deploy.stack.client import Jaeger, fetch, wait_for
from deploy.stack.ports import free_port
from deploy.stack.servers import Options, Ports, url
from tests.stack import jobs, ranks

SERVICE = "train"


@contextlib.contextmanager
def web_pages(program: str) -> Iterator[int]:
    """Yields the port that serves them."""
    port = free_port()
    unused = (
        "admin.http.host-port",
        "collector.grpc-server.host-port",
        "collector.http-server.host-port",
        "http-server.host-port",
        "processor.jaeger-binary.server-host-port",
        "processor.jaeger-compact.server-host-port",
        "processor.zipkin-compact.server-host-port",
        "query.grpc-server.host-port",
    )
    command = [program, "--log-level=error", f"--query.http-server.host-port=127.0.0.1:{port}"]
    command += [f"--{flag}=127.0.0.1:0" for flag in unused]

    def listening() -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen(command, env={"JAEGER_DISABLED": "true"}) as server:
        try:
            wait_for(f"{program} to listen", listening)
            yield port
        finally:
            server.kill()


def compile_into(ports: Ports) -> str:
    """Returns the trace id of the model's second forward graph."""
    settings = {
        "OTEL_EXPORTER_OTLP_ENDPOINT": url(ports.collector_http),
        "OTEL_SERVICE_NAME": SERVICE,
        "OTEL_PT2_MIN_SPAN_MS": "20",  # so that the tree fits on one screen
    }
    jobs.run(jobs.PROGRAMS / "lazy_backward.py", settings)
    jaeger = Jaeger(url(ports.jaeger_query))
    tags = {"pt2.compile.kind": "forward", "pt2.compile.id": "1/0"}
    return str(wait_for("the compile", lambda: jaeger.traces(SERVICE, tags))[0]["traceID"])


def start_up_into(ports: Ports) -> str:
    """Returns the id of the start-up trace."""
    ranks.run_four(url(ports.collector_http), SERVICE, "inductor")
    return str(ranks.startup_traces(Jaeger(url(ports.jaeger_query)), SERVICE)[0]["traceID"])


PICTURES = {"trace": compile_into, "startup": start_up_into}


def photograph(page_url: str, api_url: str, chromium: str, output: Path) -> None:
    def answer(route: Route) -> None:
        body = fetch(api_url + urlsplit(route.request.url).path)
        route.fulfill(body=body, content_type="application/json")

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(viewport={"width": 1400, "height": 600})
        page.route(
            lambda address: urlsplit(address).hostname != "127.0.0.1", lambda route: route.abort()
        )
        page.route("**/api/traces/*", answer)
        page.goto(page_url)
        page.locator(".span-name").first.wait_for()
        page.add_style_tag(content=".anticon { visibility: hidden }")  # their font is remote
        _widen_names(page)
        page.screenshot(path=output, full_page=True)
        browser.close()


def _widen_names(page: Page) -> None:
    grip_left_of_divider = Position(x=-5, y=20)
    page.locator(".VerticalResizer--dragger").hover(position=grip_left_of_divider, force=True)
    page.mouse.down()
    page.mouse.move(560, 300, steps=5)
    page.mouse.up()
    page.mouse.move(0, 0)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture", nargs="?", choices=PICTURES, default="trace")
    parser.add_argument("--jaeger-ui", default="jaeger-all-in-one", help="conda-forge has it")
    parser.add_argument("--chromium", default="chromium")
    parser.add_argument("--output", type=Path)
    arguments = parser.parse_args()
    output = arguments.output or REPOSITORY / f"docs/images/{arguments.picture}.png"

    def locate(program: str) -> str:
        return shutil.which(program) or parser.error(f"{program} is not found; see --help")

    viewer, chromium = locate(arguments.jaeger_ui), locate(arguments.chromium)
    ports = Ports.free()
    try:
        with servers.temporary(Options(ports)), web_pages(viewer) as port:
            page_url = f"{url(port)}/trace/{PICTURES[arguments.picture](ports)}"
            photograph(page_url, url(ports.jaeger_query), chromium, output)
    except StackError as error:
        print(f"screenshot_trace: {error}", file=sys.stderr)
        return 1
    print(output)
    return 0


if __name__ == "__main__":
    sys.exit(main())
