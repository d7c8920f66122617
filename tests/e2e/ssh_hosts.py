"""Hosts made of namespaces, each with its own name, process ids, /tmp and sshd."""

import contextlib
import os
import shutil
import subprocess

import pytest
from harness import NOBODY, give_to_user, need, wait_for

SSHD_CONFIG = """
HostKey /tmp/key
AuthorizedKeysFile /tmp/key.pub
PidFile none
StrictModes no
Port 2222
SetEnv AUGER=/tmp/auger OPENBLAS_NUM_THREADS=1
"""
SSH_CONFIG = """
Port 2222
User tester
BatchMode yes
IdentityFile key
StrictHostKeyChecking no
UserKnownHostsFile /dev/null
LogLevel ERROR
"""


def as_user():
    return ["setpriv", f"--reuid={NOBODY.pw_uid}", f"--regid={NOBODY.pw_gid}", "--clear-groups"]


def configure(holder, *commands):
    inside = ["nsenter", "-t", str(holder.pid), "-n", need("ip"), "-batch", "-"]
    subprocess.run(inside, input="\n".join(commands) + "\n", text=True, check=True)


@contextlib.contextmanager
def namespaces(script, *kinds):
    """Runs a script in new namespaces, which end with all their processes when its input does."""
    unshare = ["unshare", "--net", "--pid", "--fork", "--kill-child", *kinds]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([*unshare, "sh", "-ec", f"{script}\necho ready; cat"], **pipes) as holder:
        assert holder.stdout.readline() == "ready\n"
        yield holder


def make_home(box, name):
    home = box.dir / name
    shutil.copytree(box.program.parent, home)
    for file in ("key", "key.pub"):
        shutil.copy(box.dir / file, home)
    (home / "sshd_config").write_text(SSHD_CONFIG)
    (home / "passwd").write_text(f"tester:*:{NOBODY.pw_uid}:{NOBODY.pw_gid}::/tmp:/bin/sh\n")
    (home / "log").touch()
    for path in [home, *home.iterdir()]:
        give_to_user(path)
    return home


@contextlib.contextmanager
def ssh_hosts(box, *names):
    """Yields the words that run a command on their network, and their addresses.

    A host's /tmp is the sandbox's folder of its name.
    """
    if os.geteuid() or subprocess.run(["unshare", "--net", "--mount", "true"]).returncode:
        pytest.skip("making hosts needs root with the right to create namespaces")
    sshd = need("/usr/sbin/sshd")
    box.run(need("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", "key")
    box.write("ssh_config", SSH_CONFIG)
    with contextlib.ExitStack() as stack:
        switch = stack.enter_context(namespaces("true"))
        configure(switch, "link add lan up type bridge", "addr add 10.7.0.1/24 dev lan")
        configure(switch, "link set lo up")
        addresses = []
        for number, name in enumerate(names, 2):
            home = make_home(box, name)
            script = f"""hostname {name}; mount --bind {home} /tmp
                mount --bind /tmp/passwd /etc/passwd
                {" ".join(as_user())} {sshd} -D -f /tmp/sshd_config -E /tmp/log >/dev/null &"""
            host = stack.enter_context(namespaces(script, "--uts", "--mount-proc"))
            addresses.append(f"10.7.0.{number}")
            configure(
                switch,
                f"link add to{number} type veth peer name eth0 netns {host.pid}",
                f"link set to{number} master lan up",
            )
            configure(host, f"addr add {addresses[-1]}/24 dev eth0", "link set eth0 up")
            configure(host, "link set lo up")
            wait_for(lambda home=home: "listening" in (home / "log").read_text())
        yield ["nsenter", "-t", switch.pid, "-n", *as_user()], addresses
