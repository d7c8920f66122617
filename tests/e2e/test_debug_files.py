"""Symbols and debug information, wherever toolchains and distributions put them."""

import contextlib
import http.server
import signal
import subprocess
import threading

import pytest
from harness import need, wait_for
from locations import line_of
from test_symbols import assert_whole_chain, split_off_debug_file, tool, warnings

OTHER_UNIT = "double other(double x) { for (int i = 0; i < x; i++) x /= 3; return x; }"
# The unit's first address is then 0 and its ranges absolute, or else they count from that address.
SCATTERED, ONE_PIECE = "-ffunction-sections", "-fno-reorder-functions"


def compile_split(box, compiler, *flags):
    """A program whose sampled unit is the second of two, with a .dwo file for each."""
    box.write("other.c", OTHER_UNIT)
    flags = ["-gsplit-dwarf", *flags]
    tool(box, compiler, "-O2", "-g", "-c", *flags, "other.c")
    box.compile("inlined.c", "-c", *flags, name="inlined.o", compiler=compiler)
    tool(box, compiler, "other.o", "inlined.o", "-o", "inlined")
    return box.dir / "inlined"


def remove_split_files(box):
    for path in box.dir.glob("*.dwo"):
        path.unlink()


@pytest.mark.parametrize(
    ("compiler", "flags", "packer"),
    [
        ("gcc", ["-gdwarf-4", ONE_PIECE], "dwp"),
        ("clang", ["-gdwarf-5", SCATTERED], "llvm-dwp"),
        ("clang", ["-gdwarf-4", SCATTERED], "llvm-dwp"),
        ("clang", ["-gdwarf-5"], "llvm-dwp"),
    ],
)
def test_a_package_of_split_units(box, compiler, flags, packer):
    program = compile_split(box, compiler, *flags)
    tool(box, packer, "other.dwo", "inlined.dwo", "-o", "inlined.dwp")
    remove_split_files(box)
    box.record(program)
    assert_whole_chain(box)
    assert warnings(box) == []


def test_split_files_that_moved_with_the_program_and_are_compressed(box):
    compile_split(box, "gcc", SCATTERED)
    tool(box, "objcopy", "--compress-debug-sections=zstd", "inlined.dwo")
    (box.dir / "moved").mkdir()
    for name in ("inlined", "inlined.dwo"):
        (box.dir / name).rename(box.dir / "moved" / name)
    box.record("moved/inlined")
    assert_whole_chain(box)


def test_without_its_split_files_a_function_is_one_row_and_the_warning_names_them(box):
    program = box.compile("split.c", "-gsplit-dwarf")
    (split_file,) = box.dir.glob("*.dwo")
    split_file.rename(box.dir / "kept")
    box.compile("split.c", "-gsplit-dwarf", "-O0", name="other")
    next(box.dir.glob("*.dwo")).rename(split_file)
    box.record(program, "0.1")
    (warning,) = warnings(box)
    assert f"{split_file} is missing or from another build" in warning and ".dwp" in warning
    assert [row["name"] for row in box.table("top")].count("heavy") == 1


def test_sections_compressed_with_zstd(box):
    box.record(box.compile("inlined.c", "-Wl,--compress-debug-sections=zstd"))
    assert_whole_chain(box)


def test_the_supplementary_file_of_dwarf_5(box):
    program = box.compile("inlined.c")
    tool(box, "dwz", "-5", "-m", "common.sup", "-r", program, box.compile("inlined.c", name="twin"))
    box.record(program)
    assert_whole_chain(box)
    (box.dir / "common.sup").unlink()
    box.record(program)
    assert "common.sup, which is missing" in warnings(box)[0]
    assert "outer" in box.top()


def test_symbols_embedded_in_a_stripped_file(box):
    program = box.compile("inlined.c")
    tool(box, "objcopy", "--only-keep-debug", program, "mini")
    tool(box, "objcopy", "--strip-all", "--keep-symbol=outer", "mini")
    tool(box, "xz", "mini")
    tool(box, "objcopy", "--strip-all", "--add-section", ".gnu_debugdata=mini.xz", program)
    box.record(program)
    flat = box.top()
    assert flat["outer"] > 0.7 * sum(flat.values())

    box.write("cut", (box.dir / "mini.xz").read_bytes()[:-40])
    tool(box, "objcopy", "--update-section", ".gnu_debugdata=cut", program)
    box.record(program)
    assert "its .gnu_debugdata is damaged" in warnings(box)[0]


@pytest.mark.parametrize("flags", [[], ["-no-pie"], ["-fuse-ld=lld"]])
def test_a_debug_file_stands_in_for_its_program(box, flags):
    program = box.compile("inlined.c", "-Wl,--no-as-needed", "-lprofiler", *flags)
    split_off_debug_file(box, program)
    box.run(program, env={"CPUPROFILE": "cpu.prof", "CPUPROFILE_FREQUENCY": "1000"})
    program.unlink()
    (box.dir / "debug").mkdir()
    (box.dir / "inlined.debug").rename(box.dir / "debug/inlined.debug")
    for option in (["--binary", "debug/inlined.debug"], ["--symbol-path", "debug"]):
        result = box.auger("top", *option, "cpu.prof")
        assert "innermost" in result.stdout and "match" not in result.stdout + result.stderr


@pytest.fixture
def private_network(box):
    """A command prefix. debuginfod listens on every address, so it gets a network of its own."""
    prefix = box.unshare("--map-current-user", "--keep-caps", "--net")
    script = f"{need('ip')} link set lo up; echo ready; exec cat"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with box.start(*prefix, "sh", "-c", script, **pipes) as holder:
        assert holder.stdout.readline() == b"ready\n"
        yield [need("nsenter"), "--preserve-credentials", "-U", "-n", "-t", holder.pid]


@pytest.mark.slow
def test_debuginfod_gives_names_and_lines_and_they_stay_in_its_cache(box, private_network):
    program = box.compile("inlined.c")
    served = box.dir / "served"
    served.mkdir()
    twin = box.compile("inlined.c", name="twin")
    tool(box, "dwz", "-m", served / "common", "-M", "/nowhere/common", program, twin)
    tool(box, "objcopy", "--only-keep-debug", program, served / "any-name")
    tool(box, "strip", program)
    (served / "common").chmod(0o644)
    url = "http://127.0.0.1:8002"
    build_id = box.run("readelf", "-n", program).stdout.split("Build ID: ")[1].split()[0]
    command = [need("debuginfod"), "-p", "8002", "-d", ":memory:", "-c", "1", "-F", served]

    def has_indexed():
        metrics = box.run(*private_network, "curl", "-s", f"{url}/metrics", status=None).stdout
        return 'found_debuginfo_total{source="files"} 2' in metrics

    with box.start(*private_network, *command, stderr=subprocess.DEVNULL) as server:
        try:
            wait_for(has_indexed, 60)
            # Long enough for a checkpoint, which has the code under its old names.
            words = [box.program, "record", "--", "sh", "-c", '"$0"; sleep 0.7', program]
            box.run(*private_network, *words, env={"DEBUGINFOD_URLS": url})
        finally:
            server.kill()
    assert_whole_chain(box)
    assert warnings(box) == []
    assert not [name for name in box.top() if name.startswith("inlined+")]
    assert list(box.home.rglob(f"{build_id}/debuginfo"))
    assert f"inlined.c:{line_of('inlined.c', 'innermost')}" in box.auger("disasm", "^outer$").stdout


class Witness(http.server.BaseHTTPRequestHandler):
    """Notes for each request whether the program had ended, and has no file or never answers."""

    def do_GET(self):
        self.server.seen.append(self.server.ended.exists())
        if self.server.hangs:
            self.rfile.read()
        else:
            self.send_error(404)

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def witness(box, hangs):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Witness) as server:
        server.seen, server.ended, server.hangs = [], box.dir / "ended", hangs
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server, {"DEBUGINFOD_URLS": f"http://127.0.0.1:{server.server_port}"}
        server.shutdown()


def test_no_server_is_asked_while_the_program_runs(box):
    program = box.compile("inlined.c", "-s")
    with witness(box, hangs=False) as (server, env):
        box.record("sh", "-c", '"$0"; sleep 0.7; touch ended', program, env=env)
    assert server.seen and all(server.seen)
    (warning,) = warnings(box)
    assert f"{program}, which has the most; if you build it yourself, link it without -s" in warning


@pytest.mark.slow
def test_a_server_that_hangs_costs_one_timeout_and_a_warning(box):
    program = box.compile("inlined.c", "-s")
    with witness(box, hangs=True) as (server, env):
        env |= {"DEBUGINFOD_TIMEOUT": "1", "DEBUGINFOD_RETRY_LIMIT": "0"}
        box.record("sh", "-c", '"$0"; true', program, env=env)
    assert len(server.seen) == 1
    assert any("were not fetched" in text and "DEBUGINFOD_URLS" in text for text in warnings(box))


def test_ctrl_c_ends_a_download_and_keeps_the_profile(box):
    program = box.compile("inlined.c", "-s")
    with witness(box, hangs=True) as (server, env):
        env |= {"DEBUGINFOD_TIMEOUT": "200"}
        with box.start(box.program, "record", "--quiet", "--", program, env=env) as recorder:
            wait_for(lambda: server.seen)
            recorder.send_signal(signal.SIGINT)
            assert recorder.wait(60) == 0
    assert any("the download was interrupted" in text for text in warnings(box))
    assert sum(box.top().values()) > 0.1e9
