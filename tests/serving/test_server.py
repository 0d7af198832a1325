"""What a server's start needs, without vLLM: its name, its run, its endpoint and its key."""

import os
import socket

import pytest

from otel_pt2.desk.doctor.checks import check_engines
from otel_pt2.job import server
from otel_pt2.job.hooks.engines.vllm_server import model_name
from otel_pt2.shared.diagnose.job import Job
from otel_pt2.shared.export.endpoints import endpoint_for
from otel_pt2.shared.facts.cache_keys import EngineKey
from otel_pt2.shared.model.engines import CONFIG, VARIABLES


@pytest.mark.parametrize(
    "served",
    [
        "Tiny-1B",
        "lab/Tiny-1B",
        "/mnt/models/Tiny-1B/",
        "s3://bucket/Tiny-1B?signature=secret",
        "/cache/hub/models--lab--Tiny-1B/snapshots/12fd25f7",
    ],
)
def test_a_server_is_named_by_its_model_however_that_is_given(served):
    assert model_name(served) == "Tiny-1B"


@pytest.fixture
def launch(clean_process, monkeypatch):
    def launch(master="", **variables):
        monkeypatch.setattr(os, "environ", variables)
        server.EngineStartup(bool, lambda: None).server_launched("vllm", "Tiny", {}, master)
        return server.current()

    return launch


def test_each_start_is_a_run_and_its_host_tells_a_restart(launch):
    first, second = launch().identity, launch().identity
    assert first["pt2.job.id"] != second["pt2.job.id"]
    assert first["pt2.job.allocation"] == second["pt2.job.allocation"] == socket.gethostname()


def test_two_servers_of_one_slurm_job_are_two_runs_of_it(launch):
    first, second = (launch(SLURM_JOB_ID="42").identity for _ in range(2))
    assert first["pt2.job.id"].startswith("42-") and first["pt2.job.id"] != second["pt2.job.id"]
    assert first["pt2.job.allocation"] == "42"


def test_the_users_own_id_is_kept_but_each_start_has_its_trace(launch):
    first, second = (launch(OTEL_PT2_JOB_ID="mine") for _ in range(2))
    assert first.identity["pt2.job.id"] == "mine" and first.launch != second.launch


def test_the_nodes_of_one_server_agree(launch):
    assert launch("head:29501")[:2] == launch("head:29501")[:2]


def test_a_server_inside_a_training_job_leaves_its_identity_alone(launch):
    assert launch(RANK="1", WORLD_SIZE="8") is None


@pytest.mark.parametrize(
    ("address", "protocol", "secure"),
    [
        ("grpc://127.0.0.1:4317", "grpc", False),
        ("127.0.0.1:14317", "grpc", False),
        ("http://127.0.0.1:14317", "grpc", False),
        ("https://127.0.0.1:14317", "grpc", True),
        ("http://127.0.0.1:4318/v1/traces", "http/protobuf", False),
    ],
)
def test_vllms_flag_means_what_it_does_to_vllm(
    clean_process, monkeypatch, address, protocol, secure
):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", address)
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "http/protobuf")  # for the metrics
    found = endpoint_for("traces", in_engine=True)
    assert (found.protocol, found.secure) == (protocol, secure)


def job_with(config="a", variables="a", **flags):
    job = Job()
    job.caching.engine_key = EngineKey({CONFIG: config, VARIABLES: variables}, flags)
    return job


@pytest.mark.parametrize(
    ("now", "changes"),
    [
        ({"config": "b", "length": "256"}, {"length": ("128", "256")}),
        ({"config": "b"}, {"length": ("128", "the default")}),
        ({"config": "b", "length": "128"}, {CONFIG: ("", "")}),
        ({"variables": "b", "length": "256"}, {VARIABLES: ("", "")}),  # that flag is not in the key
    ],
)
def test_two_runs_name_what_changed_in_an_engines_key(now, changes):
    assert job_with(**now).key_changes(job_with(length="128")) == changes


@pytest.mark.parametrize(
    ("version", "level"),
    [("0.31.2", "FAIL"), ("0.32.0+cpu", "ok"), ("0.35.1", "ok"), ("1.0", "note")],
)
def test_doctor_checks_vllms_version(tmp_path, monkeypatch, version, level):
    (folder := tmp_path / f"vllm-{version}.dist-info").mkdir()
    (folder / "METADATA").write_text(f"Name: vllm\nVersion: {version}\n")
    monkeypatch.syspath_prepend(tmp_path)
    first = check_engines()[0]
    assert first.level == level and version in first.text
