"""What `init-backend` writes from an installed wheel, as the real servers read it."""

import sys

import pytest

from tests.support import jobs

pytestmark = pytest.mark.slow

UV = [sys.executable, "-m", "uv", "--quiet"]


def succeed(*command, **options):
    done = jobs.run(command, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.thorough
def test_the_collector_and_promtool_accept_the_files_of_a_wheel(built, tmp_path):
    succeed(*UV, "build", jobs.ROOT, "--out-dir", tmp_path)  # the wheel is made from the sdist
    succeed(*UV, "venv", "--python", sys.executable, tmp_path / "venv")
    succeed(*UV, "pip", "install", "--python", tmp_path / "venv", *tmp_path.glob("*.whl"))
    (tmp_path / "mine.yaml").write_text("grafana_url: https://grafana.example.com\nsilence: 4m\n")
    command = tmp_path / "venv" / "bin" / "otel-pt2", "init-backend", "my backend"
    succeed(*command, "--thresholds", "mine.yaml", cwd=tmp_path)
    folder = tmp_path / "my backend"
    succeed(built["otelcol"], "validate", f"--config=file:{folder / 'collector-config.yaml'}")
    checked = succeed(built["promtool"], "check", "config", folder / "prometheus.yml")
    assert "1 rule files found" in checked
    assert "https://grafana.example.com/d/" in (folder / "rules.yml").read_text()
    shipped = jobs.ROOT.glob("deploy/grafana/dashboards/*")
    assert len(list(folder.glob("dashboards/*.json"))) == len(list(shipped))
