"""A real Slurm of two nodes, run by the ordinary user in namespaces of its own."""

import contextlib
import pwd
import subprocess

from harness import TOOLS, need, wait_for

UNPACKED = TOOLS / "slurm/usr"

CONFIGURATION = """
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={home}/munge.socket
StateSaveLocation={home}
SlurmdSpoolDir={home}/%n
SlurmctldPidFile={home}/controller.pid
SlurmdPidFile={home}/%n.pid
SlurmctldLogFile={home}/controller.log
SlurmdLogFile={home}/%n.log
PlugStackConfig={home}/none
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
NodeName=one NodeHostname=localhost NodeAddr=127.0.0.1 Port=7001 CPUs=8
NodeName=two NodeHostname=localhost2 NodeAddr=127.0.0.1 Port=7002 CPUs=8
PartitionName=all Nodes=one,two Default=YES
"""

# The resolver wants an address other than 127.0.0.1. All of this ends with the namespace's first
# process, which ends with its input.
START = """set -e
{ip} link set lo up
{ip} address add 127.0.0.2/8 dev lo
cd {home}
{sbin}/mungekey --keyfile=munge.key
{sbin}/munged --force --key-file={home}/munge.key --socket={home}/munge.socket \
    --pid-file={home}/munge.pid --seed-file={home}/munge.seed --log-file={home}/munge.log
{sbin}/slurmctld-wlm
for node in one two; do
    mkdir $node
    {sbin}/slurmd-wlm -N $node -d {sbin}/slurmstepd-wlm
done
echo ready
read -r _ || true
"""


class Cluster:
    def __init__(self, box, holder, env):
        self.box, self.env = box, env
        namespaces = f"/proc/{holder.pid}/ns"
        self.enter = [need("nsenter"), "--preserve-credentials", "-t", holder.pid, "-U", "-n", "-m"]
        self.enter += [f"--pid={namespaces}/pid_for_children", f"--wd={box.dir}"]

    def run(self, *command, **options):
        return self.box.run(*self.enter, *command, env=self.env, **options).stdout

    def submit(self, script, *options):
        return self.run("sbatch", "--parsable", *options, input=f"#!/bin/sh\n{script}\n").strip()

    def states(self, job):
        return set(self.run("squeue", "-h", "-t", "all", "-j", job, "-o", "%T").split())

    def wait_for_end(self, job):
        """The final states of the job, or of an array's tasks."""
        wait_for(lambda: not self.states(job) & {"PENDING", "RUNNING", "COMPLETING"})
        return self.states(job)


@contextlib.contextmanager
def cluster_in(box):
    home = box.home / "slurm"
    box.run("mkdir", home)
    user = pwd.getpwuid(home.stat().st_uid).pw_name
    (home / "slurm.conf").write_text(CONFIGURATION.format(user=user, home=home))
    env = {
        "SLURM_CONF": str(home / "slurm.conf"),
        "PATH": f"{need(UNPACKED / 'bin')}:{box.env['PATH']}",
    }
    namespaces = ["--map-current-user", "--keep-caps", "--net", "--pid", "--fork", "--mount-proc"]
    script = START.format(ip=need("ip"), home=home, sbin=UNPACKED / "sbin")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with box.start(*box.unshare(*namespaces), "sh", "-c", script, env=env, **pipes) as holder:
        assert holder.stdout.readline() == b"ready\n"
        cluster = Cluster(box, holder, env)
        wait_for(lambda: cluster.run("sinfo", "-hN", "-o", "%T").split() == ["idle", "idle"], 60)
        yield cluster
