"""Runs the model's validator on every profile that a command of a test leaves behind."""

import contextlib
import os
import stat
import subprocess
import tempfile

GZIP_MAGIC = b"\x1f\x8b"


def version_of(status):
    """What changes whenever a file is written."""
    return status.st_ino, status.st_size, status.st_mtime_ns


def versions(folder):
    found = {}
    for parent, _, names in os.walk(folder):
        for path in (os.path.join(parent, name) for name in names):
            with contextlib.suppress(OSError):
                status = os.lstat(path)
                if stat.S_ISREG(status.st_mode):
                    found[path] = version_of(status)
    return found


def gzip_content(path):
    """The file's bytes, or nothing if it is not gzip or has gone."""
    with contextlib.suppress(OSError), open(path, "rb") as file:
        if file.read(len(GZIP_MAGIC)) == GZIP_MAGIC:
            return GZIP_MAGIC + file.read()
    return b""


class Validator:
    """Watches one sandbox. The validator itself passes over what Auger did not write."""

    def __init__(self, program, folder):
        self.program, self.folder = program, folder
        self.seen = {}

    def check(self, content, name):
        if not content.startswith(GZIP_MAGIC):
            return
        # A copy, since a recorder that still runs may replace or remove its file.
        with tempfile.NamedTemporaryFile(prefix="auger-validate-") as copy:
            copy.write(content)
            copy.flush()
            result = subprocess.run([self.program, copy.name], capture_output=True)
        assert result.returncode == 0, f"{name} is not valid: {result.stderr.decode('latin-1')}"

    def check_changes(self):
        before, self.seen = self.seen, versions(self.folder)
        for path, version in self.seen.items():
            if before.get(path) != version:
                self.check(gzip_content(path), path)

    def pass_over_changes(self):
        """For what the test wrote itself, which may be damaged on purpose."""
        self.seen = versions(self.folder)

    def pass_over(self, path):
        self.seen[str(path)] = version_of(os.lstat(path))
