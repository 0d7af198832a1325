"""Prepares each Python process of a job under `otel-pt2 try`."""

import os

from otel_pt2.desk.trial.inside.start import start
from otel_pt2.job.autoload.sitecustomize import run_the_next_sitecustomize

if __name__ == "sitecustomize":
    start()
    run_the_next_sitecustomize(os.path.dirname(os.path.abspath(__file__)))
