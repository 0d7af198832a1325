"""`otel-pt2 init-backend`. tests/stack installs it from a wheel, and asks the real servers."""

import json

import pytest

from tests.support.jobs import ROOT


def constants(folder):
    boards = (json.loads(path.read_text()) for path in folder.glob("dashboards/*.json"))
    variables = (each for board in boards for each in board["templating"].get("list", ()))
    return {(each["name"], each["query"]) for each in variables if each["type"] == "constant"}


def test_with_no_thresholds_it_writes_the_shipped_files(cli, tmp_path):
    result = cli("init-backend", tmp_path)
    assert result.status == 0 and "set grafana_url" in result.stderr
    for shipped in ("collector-config.yaml", "deploy/prometheus/rules.yml"):
        assert (tmp_path / (ROOT / shipped).name).read_text() == (ROOT / shipped).read_text()
    shipped, written = ROOT.glob("deploy/grafana/dashboards/*"), tmp_path.glob("dashboards/*")
    assert [json.loads(path.read_text()) for path in sorted(written)] == [
        json.loads(path.read_text()) for path in sorted(shipped)
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_thresholds_reach_the_rules_and_the_dashboards(cli, tmp_path, encoding):
    text = "# für\r\ngrafana_url: https://g.example/\r\nlongest_gap: 2h\r\nusual_hit_rate: 0.75\r\n"
    (tmp_path / "mine").write_bytes(text.encode(encoding))
    assert cli("init-backend", tmp_path / "out", "--thresholds", tmp_path / "mine").stderr == ""
    for name in ("rules.yml", "prometheus-rule.yaml"):
        rules = (tmp_path / "out" / name).read_text()
        assert "https://g.example/d/otel-pt2-run?" in rules and "127.0.0.1" not in rules
    assert constants(tmp_path / "out") == {("longest_gap", "2h"), ("usual_hit_rate", "0.75")}


def test_run_again_it_keeps_what_was_edited_and_uses_those_thresholds(cli, tmp_path):
    cli("init-backend", tmp_path)
    edits = {"collector-config.yaml": "# mine\n", "thresholds.yaml": "stuck_compile_seconds: 987\n"}
    for name, text in edits.items():
        (tmp_path / name).write_text(text)
    assert "kept  collector-config.yaml" in cli("init-backend", tmp_path).stdout
    assert {name: (tmp_path / name).read_text() for name in edits} == edits
    assert "> 987" in (tmp_path / "rules.yml").read_text()


@pytest.mark.parametrize(
    "name", ["rules.yml", "prometheus-rule.yaml", "dashboards/otel-pt2-run.json"]
)
def test_a_generated_file_that_was_edited_is_kept_with_the_new_one_beside_it(cli, tmp_path, name):
    cli("init-backend", tmp_path)
    edited = (tmp_path / name).read_text().replace("compile", "Compile", 1)
    (tmp_path / name).write_text(edited)
    (tmp_path / "thresholds.yaml").write_text("longest_gap: 7h\n")
    for _ in range(2):
        result = cli("init-backend", tmp_path)
        assert f"{name} may have been edited, so the new one is {name}.new" in result.stderr
        assert (tmp_path / name).read_text() == edited
        assert list(tmp_path.rglob("*.new")) == [tmp_path / f"{name}.new"]
    assert "7h" in (tmp_path / f"{name}.new").read_text()


def test_other_line_ends_are_no_edit(cli, tmp_path):
    cli("init-backend", tmp_path)
    rules = tmp_path / "rules.yml"
    rules.write_bytes(rules.read_bytes().replace(b"\n", b"\r\n"))
    (tmp_path / "thresholds.yaml").write_text("stuck_compile_seconds: 987\n")
    cli("init-backend", tmp_path)
    assert "> 987" in rules.read_text()


def test_someone_elses_rules_are_not_replaced(cli, tmp_path):
    (tmp_path / "rules.yml").write_text("groups: []\n")
    assert "rules.yml is not otel-pt2's" in cli("init-backend", tmp_path).stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["groups: []\n"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "cannot read"),
        (b"window: [", "while parsing"),
        (b"\xff\x00\x01", "unacceptable character"),
        (b"- a", "expected lines of"),
        (b"stuck_compile_seconds: .inf", "not a number above zero"),
        (b"grafana_url: 'https://g/{{ x }}'", "not an absolute URL"),
    ],
)
def test_a_bad_file_of_thresholds_is_named_and_nothing_is_written(cli, tmp_path, content, cause):
    if content:
        (tmp_path / "mine").write_bytes(content)
    result = cli("init-backend", tmp_path / "out", "--thresholds", tmp_path / "mine")
    assert (result.status, (tmp_path / "out").exists()) == (2, False)
    assert cause in result.stderr and result.stderr.count("\n") == 1
