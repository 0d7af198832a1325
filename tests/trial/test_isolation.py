"""The kernel's isolation, for root and for a user who is not, with shell commands as the jobs."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

import psutil
import pytest

from tests.support import jobs

NOBODY, PROJECT_GROUP = 65534, 4242
DRIVER = """
import subprocess, sys
from pathlib import Path
from otel_pt2.desk.trial.isolation.sandbox import Sandbox
from otel_pt2.desk.trial.files import scratch_folder

with scratch_folder() as scratch:
    command = ["sh", "-ec", *sys.argv[2:]]
    sandbox = Sandbox(command, Path.cwd(), scratch, has_network=sys.argv[1] == "True")
    for _ in range(2):
        done = subprocess.run(sandbox.around(command, [], {}))
        sandbox.end_run()
        done.check_returncode()
"""


class Machine:
    """A home, a project with an awkward name and a scratch disk, as on a cluster."""

    def __init__(self, top, user):
        self.top, self.project, self.tmp = top, top / "home" / "my, pro:ject", top / "tmp"
        self.python, self._as = sys.executable, {}
        for folder in (self.project / "ckpt", top / "scratch" / "team" / "me", self.tmp):
            folder.mkdir(parents=True)
            (folder / "old.pt").write_text("trained\n")
        (self.tmp / "old.pt").unlink()
        shutil.copytree(jobs.ROOT / "otel_pt2", top / "lib" / "otel_pt2", symlinks=True)
        if user == "user" and os.geteuid() == 0:
            # The tests' own Python may lie in root's home.
            self.python = "/usr/bin/python3"
            self._as = {"user": NOBODY, "group": NOBODY, "extra_groups": [PROJECT_GROUP]}
            for name, group in (
                ("home", NOBODY),
                ("tmp", NOBODY),
                ("scratch/team/me", PROJECT_GROUP),
            ):
                for path in (top / name, *(top / name).rglob("*")):
                    os.chown(path, NOBODY, group)
            top.chmod(0o755)

    def start(self, script, *words, has_network=False, **options):
        env = {"PYTHONPATH": self.top / "lib", "HOME": self.top / "home", "TMPDIR": self.tmp}
        env |= {"TOP": self.top, "PYTHONDONTWRITEBYTECODE": 1}
        command = [self.python, "-S", "-c", DRIVER, has_network, script, "job", *words]
        return jobs.start(command, env, cwd=self.project, **self._as, **options)

    def run(self, script, *words, **options):
        """What the first of two runs printed. The second must print the same."""
        before, job = self.contents(), self.start(script, *words, **options)
        stdout, stderr = job.communicate(timeout=60)
        assert job.returncode == 0, stderr
        assert self.contents() == before
        lines = stdout.splitlines()
        assert lines[: len(lines) // 2] == lines[len(lines) // 2 :]
        return lines[: len(lines) // 2]

    def contents(self):
        paths = (each for each in self.top.rglob("*") if "lib" not in each.parts)
        return {path: path.is_file() and path.read_bytes() for path in paths}


@pytest.fixture(params=["as the tests run", "user"])
def machine(request):
    with tempfile.TemporaryDirectory() as top:  # pytest's own folder is closed to other users
        yield Machine(Path(top), request.param)


def processes_named(word):
    found = psutil.process_iter(["cmdline"])
    return [each for each in found if word in (each.info["cmdline"] or ())]


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_writes_succeed_and_vanish_wherever_they_go(machine):
    name = uuid.uuid4().hex
    script = f"""
        cat ckpt/old.pt; echo worse > ckpt/old.pt; cat ckpt/old.pt
        rm -r ckpt; mkdir ckpt; ls ckpt
        echo more >> "$1/old.pt"; cat "$1/old.pt"; mkdir "$1/new"
        mkdir -p ~/.cache/hub; mktemp -d > /dev/null; mkdir closed; chmod 0 closed
        for folder in /tmp /var/tmp /dev/shm; do mkdir $folder/{name}; done
    """
    printed = machine.run(script, machine.top / "scratch" / "team" / "me")
    assert printed == ["trained", "worse", "trained", "more"]
    assert not any(Path(each, name).exists() for each in ("/tmp", "/var/tmp", "/dev/shm"))


def test_a_link_leads_to_no_real_file(machine):
    (machine.project / "out").symlink_to(machine.top / "scratch" / "team" / "me")
    assert machine.run("cat out/old.pt; echo worse > out/old.pt") == ["trained"]


def test_a_folder_that_goes_during_the_trial_is_no_obstacle(machine):
    (public := machine.top / "public").mkdir()
    public.chmod(0o777)
    with machine.start("echo began; head -c1 > /dev/null", stdin=subprocess.PIPE) as trial:
        assert trial.stdout.readline() == "began\n"
        public.rmdir()
        assert trial.communicate("\n\n", timeout=60) == ("began\n", "")


def test_the_job_is_the_same_user_and_has_the_devices(machine):
    owner, devices = machine.project.stat().st_uid, " ".join(sorted(os.listdir("/dev")))
    script = "id -u; echo > /dev/null; LC_ALL=C ls -A /dev | xargs"
    assert machine.run(script) == [str(owner), devices]


@pytest.mark.parametrize("has_network", [False, True])
def test_it_has_a_loopback_of_its_own_unless_it_is_given_the_network(machine, has_network):
    program = """if True:
        import socket, sys
        own = socket.create_server(("127.0.0.1", 0))
        socket.create_connection(own.getsockname())
        print(socket.socket().connect_ex(("127.0.0.1", int(sys.argv[1]))) == 0)
        print(socket.socket(socket.AF_UNIX).connect_ex(sys.argv[2]) == 0)
        print([name for _, name in socket.if_nameindex()])
    """
    path = machine.top / "server"
    with socket.create_server(("127.0.0.1", 0)) as server, socket.socket(socket.AF_UNIX) as local:
        local.bind(str(path))
        local.listen()
        path.chmod(0o777)
        words = machine.python, "-c", program, server.getsockname()[1], path
        printed = machine.run('"$@"', *words, has_network=has_network)
    assert printed[:2] == [str(has_network), "False"]
    assert has_network or printed[2] == "['lo']"


def test_the_machines_name_leads_to_loopback(machine):
    program = "import socket; print(socket.gethostbyname(socket.gethostname()))"
    assert machine.run('"$@"', machine.python, "-c", program) == ["127.0.0.1"]


def test_a_daemon_ends_with_its_run(machine):
    seconds = f"900.{os.getpid()}"
    assert machine.run(f"setsid sleep {seconds} > /dev/null 2>&1 & echo started") == ["started"]
    assert not processes_named(seconds)


def test_nothing_outlives_a_trial_that_is_killed(machine):
    before, seconds = machine.contents(), f"901.{os.getpid()}"
    with machine.start(f"rm -r ckpt; setsid sleep {seconds} & sleep {seconds}") as trial:
        wait_until(lambda: len(processes_named(seconds)) == 2)
        trial.kill()
    wait_until(lambda: not processes_named(seconds) and not os.listdir(machine.tmp))
    assert machine.contents() == before


def in_a_namespace(set_up, command, folder):
    words = ["unshare", "--map-root-user", "--mount", "sh", "-ec", f'{set_up}; exec "$@"', "sh"]
    return jobs.run([*words, *command], cwd=folder)


def test_a_folder_that_holds_another_mount_is_isolated_too(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "last.pt").write_text("trained\n")
    job = "cat last.pt data/shard; echo worse | tee last.pt data/shard new"
    check = ["sh", "-ec", '"$@"; cat data/shard', "sh", sys.executable, "-c", DRIVER, False, job]
    done = in_a_namespace("mount -t tmpfs tmpfs data; echo rows > data/shard", check, tmp_path)
    assert done.stdout.split() == ["trained", "rows", "worse"] * 2 + ["rows"], done.stderr
    assert sorted(os.listdir(tmp_path)) == ["data", "last.pt"]
    assert (tmp_path / "last.pt").read_text() == "trained\n"


def test_where_it_is_not_allowed_try_refuses_before_the_job_starts(tmp_path):
    forbid = "for kind in user mnt; do echo 0 > /proc/sys/user/max_${kind}_namespaces; done"
    job = ["--", "sh", "-c", "touch ran"]
    refused = in_a_namespace(forbid, [*jobs.CLI, "try", "--output=out", *job], tmp_path)
    assert refused.returncode == 2 and not os.listdir(tmp_path)
    assert "cannot run the job apart" in refused.stderr and "add --in-place" in refused.stderr
    in_place = in_a_namespace(forbid, [*jobs.CLI, "try", "--in-place", *job], tmp_path)
    assert "It changed 1 file" in in_place.stderr and "    ran\n" in in_place.stderr
    assert os.listdir(tmp_path) == ["ran"]


def test_no_temporary_file_is_left_whatever_the_path_holds(tmp_path):
    done = jobs.run(
        [*jobs.CLI, "try", "--", "/bin/sh", "-c", ":"], {"PATH": "", "TMPDIR": tmp_path}
    )
    assert "compiled nothing" in done.stdout and not os.listdir(tmp_path)


def test_a_failure_for_want_of_the_network_says_what_to_do(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        job = jobs.script(
            tmp_path, f"import socket; socket.create_connection({server.getsockname()})"
        )
        cut_off, given = (jobs.run([*jobs.CLI, "try", *how, job]) for how in ([], ["--network"]))
    assert "add --network" in " ".join(cut_off.stdout.split())
    assert "compiled nothing" in given.stdout
