"""Prepares each Python process of a job under `otel-pt2 try`."""

import os

from otel_pt2.autoload.sitecustomize import run_the_next_sitecustomize
from otel_pt2.trial.inside.start import start

if __name__ == "sitecustomize":
    start()
    run_the_next_sitecustomize(os.path.dirname(os.path.abspath(__file__)))
