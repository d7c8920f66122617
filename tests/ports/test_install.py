"""Auger as users get it: from a git URL and from a .deb, both outside the checkout."""

import re
import shutil
import subprocess

import pytest
from harness import ROOT, TOOLS, julia_path, need

SCRIPT = "@noinline work(n) = sum(length(string(i)) for i in 1:n); print(work(3_000_000))"
# Every other test runs the optimised program, which takes three times as long to compile.
COMPILE_QUICKLY = 'case "$*" in *.dir/src/*) exec "$@" -O0 -g0 -pipe;; *) exec "$@";; esac'


def assert_records_julia(box, program):
    flags = ["--quiet", "--heap"]
    result = box.run(program, "record", *flags, "--", julia_path("1.12"), "-e", SCRIPT)
    assert result.stdout == "19888896"
    assert box.top(column="cum")["work"] > 0
    assert box.top("--metric", "alloc_space", column="cum")["work"] > 3e7


@pytest.fixture(scope="module")
def packages(module_box):
    folder = module_box.dir / "packages"
    subprocess.run(["make", "-s", "deb", f"PACKAGES={folder}"], cwd=ROOT, check=True)
    return folder


@pytest.fixture(scope="module")
def unpacked(module_box, packages):
    module_box.run("dpkg-deb", "-x", next(packages.glob("*.deb")), "unpacked")
    return module_box.dir / "unpacked/usr"


@pytest.mark.timeout(900)
def test_make_install_from_a_git_url_gives_a_tree_that_can_move(box):
    bundle = box.dir / "auger.bundle"
    subprocess.run(["git", "bundle", "create", "-q", bundle, "HEAD"], cwd=ROOT, check=True)
    box.run("git", "clone", "-q", "--bare", bundle, "origin.git")
    box.run("git", "clone", "-q", f"file://{box.dir}/origin.git", "source")
    env = {"CMAKE_C_COMPILER_LAUNCHER": f"sh;{box.write('quickly', COMPILE_QUICKLY)}"}
    env["AUGER_TOOLS"] = str(TOOLS)  # so that no source is downloaded again
    box.run("make", "-C", "source", "install", f"PREFIX={box.dir}/first", env=env, timeout=800)
    shutil.rmtree(box.dir / "source")
    (box.dir / "first").rename(box.dir / "moved")
    assert (box.dir / "moved/include/auger.h").exists()
    assert_records_julia(box, box.dir / "moved/bin/auger")


def test_the_deb_names_its_dependencies_and_records(box, packages):
    deb = next(packages.glob("*.deb"))
    depends = box.run("dpkg-deb", "--field", deb, "Depends").stdout
    (box.dir / "root/var/lib/dpkg").mkdir(parents=True)
    private = [f"--root={box.dir}/root", "--force-depends", "--force-not-root", "--force-bad-path"]
    subprocess.run(
        ["dpkg", *private, "--log=/dev/null", "-i", deb], check=True, capture_output=True
    )
    program = box.dir / "root/usr/bin/auger"
    libraries = re.findall(r"NEEDED +(\S+)", box.run("objdump", "-p", program).stdout)
    assert "libdw.so.1" in libraries
    for library in [*libraries, "libmicrohttpd.so.12"]:
        owner = box.run("dpkg-query", "-S", f"*/x86_64-linux-gnu/{library}").stdout.split(":")[0]
        assert owner in re.findall(r"(?:^|, )([\w.+-]+)", depends)
    assert_records_julia(box, program)


def test_the_man_page_renders_every_command(box, unpacked):
    page = box.run(need("man"), "--warnings", "-l", unpacked / "share/man/man1/auger.1.gz")
    assert page.stderr == ""
    commands = re.findall(r"^  (\w+) +[A-Z]", box.auger("--help").stdout, re.MULTILINE)
    assert {"record", "top", "web"} <= set(commands)
    for name in commands:
        assert re.search(rf"^ +auger {name}\b", page.stdout, re.MULTILINE)
    assert "--heap[=BYTES]" in page.stdout


def test_shells_complete_commands_and_options(box, unpacked):
    share = unpacked / "share"
    bash = f"source {share}/bash-completion/completions/auger; COMP_WORDS=(auger record --ra)"
    assert (
        box.run("bash", "-c", f"{bash}; COMP_CWORD=2; _auger; echo $COMPREPLY").stdout == "--rate\n"
    )
    fish = f"source {share}/fish/vendor_completions.d/auger.fish; complete -C 'auger rec'"
    assert box.run(need("fish"), "--no-config", "-c", fish).stdout.startswith("record\t")
    zsh = f"""zmodload zsh/zpty; zpty shell zsh -fi
        zpty -w shell 'fpath=({share}/zsh/vendor-completions $fpath)'
        zpty -w shell 'autoload compinit; compinit -uD'
        zpty -w -n shell $'auger record --no-sou\\t'
        zpty -r shell seen '*rces*' && print completed"""
    assert (
        box.run(need("zsh"), "-fc", zsh, timeout=60, env={"TERM": "xterm"}).stdout == "completed\n"
    )
