"""The shipped Alertmanager config, with receivers that keep what they are sent."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import yaml

from deploy.stack import DEPLOY
from otel_pt2.desk.backend.thresholds import seconds_in

SHIPPED = DEPLOY / "prometheus" / "alertmanager.yml"


class Notification(NamedTuple):
    receiver: str
    team: str
    names: list  # of its alerts
    text: str


@contextlib.contextmanager
def listening(folder, speed=1):
    """Yields a config and the list of its notifications. All its times are divided by `speed`."""
    sent = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            alerts, team = body["alerts"], body["commonLabels"].get("team", "")
            text = "\n".join(each["annotations"]["description"] for each in alerts)
            names = sorted(each["labels"]["alertname"] for each in alerts)
            sent.append(Notification(body["receiver"], team, names, text))
            self.send_response(200)
            self.end_headers()

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        config = yaml.safe_load(SHIPPED.read_text())
        hook = {"url": f"http://127.0.0.1:{server.server_port}", "send_resolved": False}
        for receiver in config["receivers"]:
            if receiver["name"] != "nobody":
                receiver["webhook_configs"] = [hook]
        for route in (config["route"], *config["route"]["routes"]):
            for name in route.keys() & {"group_wait", "group_interval", "repeat_interval"}:
                route[name] = f"{seconds_in(route[name]) * 1000 // speed}ms"
        (path := folder / "alertmanager.yml").write_text(yaml.safe_dump(config))
        try:
            yield path, sent
        finally:
            server.shutdown()
