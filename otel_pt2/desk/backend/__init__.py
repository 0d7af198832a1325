"""What a backend needs: the Prometheus rules, made from thresholds, and the shipped files."""

from pathlib import Path

# In a checkout these are links to the files in `deploy/`. A wheel holds their contents.
FILES = Path(__file__).with_name("files")
