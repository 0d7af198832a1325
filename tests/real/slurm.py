"""Plays incidents under a real one-node Slurm, as root, and checks whom Alertmanager tells."""

import argparse
import contextlib
import os
import shlex
import socket
import subprocess
import sys
import time
from pathlib import Path

from deploy.stack.client import Prometheus, wait_for
from deploy.stack.servers import url
from tests.real.setting import Results, backends, enter_own_network
from tests.support import jobs

HOST = socket.gethostname()
JOB = str(Path(__file__).with_name("slurm_job.py"))
CONFIG = """\
ClusterName=check
SlurmctldHost={host}(127.0.0.1)
SlurmUser=root
AuthInfo=socket={folder}/munge.socket,cred_expire=10
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.id
SlurmdPidFile={folder}/slurmd.id
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
NodeName={host} NodeAddr=127.0.0.1 CPUs=16
PartitionName=low Nodes={host} Default=YES PriorityTier=1
PartitionName=high Nodes={host} PriorityTier=2
"""


@contextlib.contextmanager
def cluster(folder):
    (folder / "slurm.conf").write_text(CONFIG.format(host=HOST.partition(".")[0], folder=folder))
    (folder / "munge.key").write_bytes(os.urandom(64))
    (folder / "munge.key").chmod(0o600)
    os.environ["SLURM_CONF"] = str(folder / "slurm.conf")
    files = [f"--{name}-file={folder}/munge.{name}" for name in ("key", "pid", "seed")]
    munge = ["munged", "--foreground", "--force", f"--socket={folder}/munge.socket", *files]
    with contextlib.ExitStack() as running:
        for command in (munge, ["slurmctld", "-D"], ["slurmd", "-D"]):
            log = running.enter_context((folder / f"{command[0]}.log").open("w"))
            daemon = running.enter_context(subprocess.Popen(command, stdout=log, stderr=log))
            running.callback(daemon.terminate)
            time.sleep(2)
        running.callback(wait_for, "the jobs' end", lambda: not slurm("squeue", "--noheader"), 120)
        running.callback(slurm, "scancel", "--user=root")
        yield


def slurm(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


class Incidents:
    def __init__(self, folder, ports, speed):
        self._folder, self._ports, self._speed = folder, ports, speed
        self._prometheus = Prometheus(url(ports.prometheus))

    def submit(self, name, fates, *options, tasks=1, torchrun=False, then=""):
        settings = {
            "OTEL_PT2_ENABLED": "true",
            "OTEL_EXPORTER_OTLP_ENDPOINT": url(self._ports.collector_http),
            "OTEL_RESOURCE_ATTRIBUTES": f"team={name}",
            "OTEL_METRIC_EXPORT_INTERVAL": 60_000 // self._speed,
        }
        launcher = ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
        launcher = [*launcher, "--nproc-per-node=2"] if torchrun else []
        job = shlex.join(["srun", sys.executable, *launcher, JOB, *fates.split()])
        exported = ",".join(f"{key}={value}" for key, value in settings.items())
        return slurm(
            *("sbatch", "--parsable", f"--job-name={name}", f"--ntasks={tasks}", *options),
            *(f"--export=ALL,{exported}", f"--output={self._folder}/{name}-%j.log"),
            *("--open-mode=append", f"--wrap={job}{then}"),
        )

    def wait_until_compiling(self, name, processes=1):
        ages = f'max_over_time(pt2_compile_active_age_seconds{{job="{name}"}}[1h]) > 4'
        wait_for(ages, lambda: len(self._prometheus.values(ages)) >= processes, 600)

    def stops_that_someone_asked_for(self):
        """Each comes in mid-compile. Returns the number of the job that was pre-empted."""
        preempted = self.submit("preempted", "all=hangs", torchrun=True)
        self.wait_until_compiling("preempted", 2)
        slurm("sbatch", "--partition=high", "--ntasks=16", "--output=/dev/null", "--wrap=true")
        self.wait_until_compiling("preempted", 4)
        slurm("scancel", preempted)
        self.submit("limited", "all=hangs", "--time=1")
        cancelled = self.submit("cancelled", "all=hangs", tasks=2)
        array = self.submit("array", "all=hangs", "--array=1-3")
        for name, number, processes in (("cancelled", cancelled, 2), ("array", array, 3)):
            self.wait_until_compiling(name, processes)
            slurm("scancel", number)
        self.submit("crashed", "0=hangs 1=exits", torchrun=True)
        return preempted

    def faults(self):
        """Returns the numbers of the jobs, which go on until they are cancelled."""
        again = ' || scontrol requeue "$SLURM_JOB_ID"'
        return {
            "stuck": self.submit("stuck", "1=hangs", torchrun=True),
            "early": self.submit("early", "1=exits", tasks=2),
            "looping": self.submit("looping", "1=is_killed", torchrun=True, then=again),
        }


def check_fetch(results, folder, ports, number):
    words = [*jobs.CLI, "fetch", url(ports.jaeger_query), "--output", folder / "fetched"]
    told = jobs.run([*words, "--run", number]).stdout.partition(". Next")[0]
    results.check("fetch brings both attempts", told.count(f"{number}.0") == 2, told)
    listed = jobs.run([*words, "--run", "none"]).stdout
    results.check("a wrong id lists the runs", "requeue1" in listed, f"\n{listed}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a new one, for the logs")
    parser.add_argument("--speed", type=int, default=1, help="divides the shipped times; up to 4")
    options, results = parser.parse_args(), Results()
    enter_own_network()
    (folder := options.folder.resolve()).mkdir(parents=True)
    minute = 60 / options.speed
    with backends(folder, options.speed) as (ports, sent), cluster(folder):
        incidents = Incidents(folder, ports, options.speed)
        preempted, numbers = incidents.stops_that_someone_asked_for(), incidents.faults()
        check_fetch(results, folder, ports, preempted)
        for name, number in numbers.items():
            wait_for(f"{name}'s page", lambda n=name: any(each.team == n for each in sent), 1800)
            time.sleep(2 * minute)  # the person on call looks, and then cancels it
            slurm("scancel", number)
        time.sleep(25 * minute)  # until every alert has cleared
    for name in ("cancelled", "limited", "preempted", "array", "crashed"):
        own = [each for each in sent if each.team == name]
        results.check(f"{name}: one ticket", [n.receiver for n in own] == ["tickets"], own)
    crashed = "".join(each.text for each in sent if each.team == "crashed")
    results.check("crashed: the rank that left", f"Rank 1 on {HOST} failed first" in crashed)
    for name in numbers:
        own = [each for each in sent if each.team == name]
        is_named = all(f"ank 1 on {HOST}" in n.text and "ank 0" not in n.text for n in own)
        results.check(f"{name}: one page", [n.receiver for n in own] == ["pager"] and is_named, own)
    return results.failed > 0


if __name__ == "__main__":
    sys.exit(main())
