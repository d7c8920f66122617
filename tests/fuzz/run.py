"""Runs each fuzz target, or those named, from seeds that it makes itself.

FUZZ_SECONDS sets the time for each. Findings land in the build folder; once fixed, move them to
tests/fuzz/findings/TARGET/, where the tests replay them.
"""

import gzip
import os
import re
import struct
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build-fuzz"
SECONDS = os.environ.get("FUZZ_SECONDS", "600")
MAPS = "\nMAPPED_LIBRARIES:\n1000-9000 r-xp 00000000 00:00 0 /bin/a b\n"
COUNTS = "  t*: 2: 64 [3: 96]\n"
HEAP = f"heap_v2/524288\n{COUNTS}@ 0x1010 0x2020\n{COUNTS}  t0: 2: 64 [0: 0] main\n"


def parts(*pieces):
    return b"".join(struct.pack("<H", len(piece)) + piece for piece in pieces)


def compiled(*flags):
    source = """static inline int f(int x) { return x * x; }
int work(int (*g)(int), int n) { int a[n]; a[0] = f(g(n)); return g(a[n / 2]); }
"""
    with tempfile.NamedTemporaryFile() as output:
        command = ["gcc", "-O2", "-g", "-fPIC", *flags, "-x", "c", "-", "-o", output.name]
        subprocess.run(command, input=source.encode(), check=True)
        return Path(output.name).read_bytes()


def perf_data():
    def record(kind, body, misc=2):
        return struct.pack("<IHH", kind, misc, 8 + len(body)) + body

    # The address, thread, time, call chain and period; each other record ends in thread and time.
    attributes = struct.pack("<II5Q", 1, 64, 0, 1000, 0x127, 0, 1 << 18).ljust(64, b"\0")
    tag = struct.pack("<IIQ", 7, 7, 1)
    records = (
        record(3, struct.pack("<II8s", 7, 7, b"a") + tag)
        + record(10, struct.pack("<II3Q32x8s", 7, 7, 0x1000, 0x1000, 0, b"/bin/a") + tag)
        + record(7, struct.pack("<4IQ", 8, 7, 8, 7, 2) + tag)
        + record(9, struct.pack("<QII3Qq2Q", 0x1010, 8, 8, 5, 1000, 3, -512, 0x1010, 0x1020))
        + record(68, b"")
    )
    yield b"PERFILE2" + struct.pack("<Q", 16) + record(64, attributes) + records
    build_id = record(67, bytes(4) + bytes(range(24)) + b"/bin/a\0\0")
    header = struct.pack("<8s6Q16xQ24x", b"PERFILE2", 104, 80, 104, 80, 184, len(records), 4)
    place = struct.pack("<2Q", 200 + len(records), len(build_id))
    yield header + attributes + bytes(16) + records + place + build_id


def profiles():
    yield (own := (ROOT / "tests/data/version1.pb.gz").read_bytes())
    yield gzip.decompress(own)
    yield (HEAP + MAPS).encode()
    symbols = "--- symbol\nbinary=/bin/a\n0x1010 f--g\n0x201f malloc\n---\n--- heap\n"
    yield (symbols + HEAP + MAPS).encode()
    yield b"heap profile: 1: 8 [2: 16] @ heap_v2/512\n 1: 8 [2: 16] @ 0x1010 0x20\n" + MAPS.encode()
    yield struct.pack("<12Q", 0, 3, 0, 1000, 0, 5, 2, 0x1010, 0x2020, 0, 1, 0) + MAPS[19:].encode()
    yield b"main;f x;g 12\r\nmain;h 3.5\n"
    yield "main;\u2207f 7\n".encode("utf-16")
    frames = b"\t 1010 f+0x1 (/bin/a)\n\t 2020 [unknown] (inlined)\n\n"
    yield b"a b 12/13 [001] 5.000001: 1000 cpu-clock:u:\n" + frames
    yield b"               a  1234      7fa974d5c477 f (/bin/a)\n  a.c:3\n"
    yield b"a;b 1 2\n"
    yield from perf_data()
    yield (
        "Thread 1 (default) Task 0x1 Total snapshots: 4. Utilization: 50%\n"
        ' ╎3 @Base/a.jl:1; f(x)\n2╎ ╎ +2 2 \033[1m…a.jl:?  (::var"#1")(…\n'
    ).encode()
    yield b" Count Overhead File Line Function\n 3 2 a.jl 1 f()\n 1 0 [any unknown stackframes]\n"
    yield (
        b"positions: instr line\nevents: Ir Dr\nob=(1) a\nfl=(1) a.c\nfn=(1) f\n0x10 1 5 2\n"
        b"cfn=(2) g\ncalls=1 0 9\n+1 * 7\nfn=(2)\n0 9 4\ncfn=(1)\ncalls=1 0 1\n0 -1 3\n"
    )
    yield b'Function Stack,CPU Time:Self,Module\nTotal,0,\n "f<a,b>",0.5,a\n  g,"1,5ms",a\n'
    yield b"Function\tLoads\tSource Line\tTID\nf\t1,000\t3\t7\n"
    yield (
        b'{"shared":{"frames":[{"name":"f","line":1}]},"profiles":[{"type":"sampled","unit":"none",'
        b'"samples":[[0,0]],"weights":[1.5]},{"type":"evented","unit":"seconds","name":"t","events"'
        b':[{"type":"O","at":0,"frame":0},{"type":"C","at":2,"frame":0}]}]}'
    )
    yield (
        b'{"nodes":[{"id":1,"callFrame":{"functionName":"(root)"},"children":[2]},{"id":2,'
        b'"hitCount":2}],"startTime":0,"endTime":9,"samples":[2,1],"timeDeltas":[3,-1]}'
    )
    yield b'{"head":{"id":1,"hitCount":1,"children":[{"id":2}]},"samples":[2],"timestamps":[1]}'


def unwind():
    common = bytes(
        [20, 0, 0, 0, 0, 0, 0, 0, 1, 122, 82, 0, 1, 0x78, 16, 1, 3, 12, 7, 8, 0x90, 1, 0, 0]
    )
    code = bytes.fromhex("554889e5534883ec10e8f2ffffff75f94883c4105b5dc3") + bytes(8)
    stack = struct.pack("<12Q", 0, 0, 7, 0x40040, 0x100E, 0, 0, 7, 0, 0x100E, 0, 0)
    header = struct.pack("<4BiIii", 1, 0x1B, 3, 0x3B, 0, 1, 0x1000 - 0x30000, 0x20018 - 0x30000)
    programs = ["410e108602430d0645830300", "0a0f0b770880003f1a3b2a3324221006027600410b"]
    for program in map(bytes.fromhex, programs):
        entry = struct.pack("<IIIIB", 13 + len(program), 28, 0x1000, 32, 0) + program
        for frames in (common + entry, b""):
            yield b"\0" + parts(header, frames, code, struct.pack("<H", 14) + bytes(32), stack)


def objects():
    for version in ("-gdwarf-4", "-gdwarf-5"):
        yield compiled("-c", version)
    yield compiled("-c", "-mcmodel=large", "-fno-PIC")
    small = ["-shared", "-nostdlib", "-Wl,-z,noseparate-code,-z,max-page-size=16,-z,norelro"]
    yield compiled(*small)
    yield compiled(*small, "-gz", "-fno-asynchronous-unwind-tables")
    yield compiled(*small, "-Wl,--compress-debug-sections=zstd")


def pe():
    source = b"""static inline int f(int x) { return x * x; }
__declspec(dllexport) int leaf(int x) { return f(x) + 1; }
__declspec(dllexport) int work(int (*g)(int), int n) { return g(f(g(n)) + n); }
"""
    common = ["clang", "--target=x86_64-w64-windows-gnu", "-O2", "-shared", "-nostdlib"]
    common += ["-fuse-ld=lld", "-Wl,-e,leaf", "-x", "c", "-"]
    for flags in (["-gdwarf-4"], ["-gdwarf-5", "-fno-omit-frame-pointer"], ["-s", "-Wl,--pdb="]):
        with tempfile.TemporaryDirectory() as folder:
            subprocess.run([*common, *flags, "-o", "a.dll"], input=source, cwd=folder, check=True)
            yield Path(folder, "a.dll").read_bytes()


def jit_files():
    def record(kind, body):
        return struct.pack("<IIQ", kind, 16 + len(body), 5) + body

    lines = struct.pack("<QQQII", 0x1000, 1, 0x1040, 3, 0) + b"a.js\0"
    load = struct.pack("<IIQQQQ", 1, 1, 0x1000, 0x1000, 4, 1) + b"JS:*f a.js:1:2\0\x55\x90\x5d\xc3"
    move = struct.pack("<IIQQQQQ", 1, 1, 0x2000, 0x1000, 0x2000, 4, 1)
    header = struct.pack("<6I2Q", 0x4A695444, 1, 40, 62, 0, 1, 1, 0)
    yield header + record(2, lines) + record(0, load) + record(1, move) + record(3, b"")
    yield b"1000 20 julia_solveNOT._12\r\n1010 8 LazyCompile:~g /a b.js:7\n"


def ring():
    kinds = len(re.findall(r"^ +RECORD_\w+,", (ROOT / "src/protocol/agent.h").read_text(), re.M))
    for filler in (bytes(240), struct.pack("<Q", 1) * 30, struct.pack("<QQ", 4096, 8192) * 15):
        yield parts(*(bytes([kind, 0, 0]) + filler for kind in range(kinds)))
        for kind in range(kinds):
            yield parts(bytes([kind, 0, 1]) + filler)


def requests():
    filters = "focus=f[0-9]&hide=f7&tag=pid=0:2&time=0:1&by=thread&metric=0"
    own = {
        "profile": "",
        "summary": "",
        "flame": "search=f&inverted=1&zoom=1&width=900",
        "top": "search=f&sort=cum&limit=3",
        "peek": "function=1",
        "source": "function=1&assembly=1",
        "tree": "inverted=1&toggle=1",
        "ranks": "across=thread&total=1&limit=2",
        "timeline": "window=0:1&bins=50&first=0&count=9&toggle=1",
        "download": "format=folded",
    }
    for route, parameters in own.items():
        for request in (route, f"{route}&{parameters}", f"{route}&{filters}&{parameters}"):
            yield request.rstrip("&").encode()


def julia():
    tools = Path(subprocess.check_output([ROOT / "scripts/tools.sh"], text=True).strip())
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    for program in sorted(tools.glob("julia-*/bin/julia")):
        command = [program, ROOT / "tests/workloads/julia_objects.jl"]
        with tempfile.TemporaryDirectory() as folder:
            with subprocess.Popen(command, cwd=folder, **pipes) as target:
                target.stdout.readline()
                subprocess.check_output([BUILD / "read_julia", str(target.pid), folder])
            yield from (path.read_bytes() for path in sorted(Path(folder).glob("[0-9]*")))


SEEDS = {
    maker.__name__: maker
    for maker in (profiles, unwind, objects, pe, jit_files, ring, requests, julia)
}


def fuzz(name):
    corpus = BUILD / "corpus" / name
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(SEEDS[name]()):
        (corpus / f"seed-{number}").write_bytes(seed)
    limits = [f"-max_total_time={SECONDS}", "-timeout=20", "-rss_limit_mb=2048"]
    limits.append(f"-max_len={65536 if name == 'julia' else 16384}")
    log = BUILD / f"{name}.log"
    with log.open("w") as output:
        command = [BUILD / "fuzz" / name, *limits, f"-artifact_prefix={BUILD}/{name}-", corpus]
        status = subprocess.run(command, cwd=ROOT, stdout=output, stderr=output).returncode
    last_line = log.read_text(errors="replace").splitlines()[-1]
    print(f"{name}: FAILED, see {log}" if status else f"{name}: {last_line}", flush=True)
    return status


if __name__ == "__main__":
    with ThreadPoolExecutor(int(os.environ.get("FUZZ_JOBS", os.cpu_count()))) as pool:
        sys.exit(any(list(pool.map(fuzz, sys.argv[1:] or SEEDS))))
