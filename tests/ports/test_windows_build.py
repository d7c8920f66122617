"""What `make windows` makes."""

import re
import subprocess

from harness import need
from wine import WINDOWS_BUILD

PART_OF_WINDOWS = (
    "advapi32 bcrypt dbghelp iphlpapi kernel32 msvcrt ntdll psapi shell32 user32 winmm ws2_32"
)


def test_the_program_needs_only_what_windows_has():
    command = [need("x86_64-w64-mingw32-objdump"), "-p", need(WINDOWS_BUILD / "auger.exe")]
    needed = re.findall(r"dll name: (.*)\.dll", subprocess.check_output(command, text=True).lower())
    assert "kernel32" in needed
    assert set(needed) <= set(PART_OF_WINDOWS.split())


def test_it_has_the_commands_of_linux(windows):
    assert windows.auger("--help").stdout == windows.linux.auger("--help").stdout
