"""Uses the web UI in a real browser, with real clicks and keys.

Each action waits until the page has settled. It fails on a console error, a refused request, or an
element that a name smuggled in.
"""

from __future__ import annotations

import contextlib
import json
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urlencode

from harness import NEW_NODE, ROOT, need, wait_for

CHROMIUM, FIREFOX = "chromium-headless-shell", "firefox-esr"
Point = list[float]


class Page:
    def __init__(self, driver: subprocess.Popen, downloads: Path) -> None:
        self.driver, self.downloads = driver, downloads

    def do(self, *words: Any) -> Any:
        print(json.dumps(words), file=self.driver.stdin, flush=True)
        answer = json.loads(self.driver.stdout.readline())
        assert not answer["faults"], f"{answer['faults']} after {words}"
        return answer["value"]

    def read(self, function: str, *arguments: Any) -> Any:
        return self.do("read", f"({function})(...{json.dumps(arguments)})")

    def open(self, link: str, **state: str) -> None:
        """A page that is already there moves as with Back, which costs far less than a load."""
        query = urlencode({name.replace("_", "-"): value for name, value in state.items()})
        address = link + (query and ("#" if link.startswith("file:") else "&") + query)
        if link.startswith("file:") or not self.link().startswith(link):
            return self.load(address)
        self.do(
            "run",
            f"""document.activeElement.blur();
                history.pushState(null, "", {json.dumps(address)});
                dispatchEvent(new PopStateEvent("popstate"))""",
        )

    def load(self, address: str) -> None:
        self.do("load", address)

    def back(self) -> None:
        self.do("run", "new Promise((done) => { onpopstate = () => done(); history.back(); })")

    def press(self, *keys: str) -> None:
        for key in keys:
            self.do("press", key)

    def aim(self, selector: str, text: str = "", index: int = 0) -> Point:
        return self.read("probe.aimAt", selector, text, index)

    def click(self, selector: str, text: str = "", index: int = 0, **options: Any) -> None:
        self.do("click", self.aim(selector, text, index), options)

    def across(self, selector: str, share: float, index: int = 0) -> Point:
        """The point that lies this far along an element."""
        script = "(s, i) => probe.all(s).at(i).getBoundingClientRect().toJSON()"
        box = self.read(script, selector, index)
        return [box["x"] + share * box["width"], box["y"] + box["height"] / 2]

    def frames(self) -> dict[str, Point]:
        """The texts on the flame graph, and where each first is."""
        return dict(reversed(self.read("probe.painted", ".flame canvas")))

    def click_frame(self, name: str, **options: Any) -> None:
        self.do("click", self.frames()[name], options)

    def view(self, name: str) -> None:
        self.click("[role=tab]", name)

    def choose(self, picker: str, value: str) -> None:
        """A headless browser does not show a picker's list, so this does what a choice does."""
        self.do(
            "run",
            f"""{{ const [select] = probe.all('select[aria-label="{picker}"]');
                select.focus();
                select.value = {json.dumps(value)};
                select.dispatchEvent(new Event("change", {{ bubbles: true }})); }}""",
        )

    def search(self, text: str) -> str:
        """Types over the last search, and returns what the page says of it."""
        self.press("/")
        self.do("type", text)
        return self.text(".matched-share")

    def texts(self, selector: str) -> list[str]:
        return self.read("(s) => probe.all(s).map((e) => e.textContent)", selector)

    def text(self, selector: str) -> str:
        return "\n".join(self.texts(selector))

    def in_sight(self, selector: str) -> list[str]:
        script = "(s) => probe.all(s).filter(probe.middleOf).map((e) => e.textContent)"
        return self.read(script, selector)

    def rows(self, selector: str = ".stage tbody tr") -> list[list]:
        return self.read("probe.rows", selector)

    def shown(self) -> int:
        return int(self.read("() => document.querySelector('.totals b').dataset.value"))

    def link(self) -> str:
        return self.read("() => location.href")

    def state(self, name: str) -> list[str]:
        query = self.read("() => (location.search || location.hash).slice(1)")
        return parse_qs(query).get(name, [])

    def selected(self) -> str:
        return self.text(".details h2")

    def wait_until(self, condition: Any) -> None:
        wait_for(condition)
        self.do("run", "null")

    def download(self, label: str) -> Path:
        for old in self.downloads.iterdir():
            old.unlink()
        self.click("[aria-label=Download]")
        self.click("[role=menuitem]", label)

        def whole() -> list[Path]:
            files = list(self.downloads.iterdir())
            return [] if any(f.suffix in (".part", ".crdownload") for f in files) else files

        wait_for(lambda: whole() and whole()[0].stat().st_size)
        return whole()[0]


@contextlib.contextmanager
def browsing(browser: str) -> Iterator[Page]:
    need(ROOT / "node_modules" / "puppeteer-core")
    command = [need(NEW_NODE), ROOT / "tests/e2e/web_page.mjs", need(browser)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        tempfile.TemporaryDirectory() as downloads,
        subprocess.Popen([*command, downloads], **pipes) as driver,
    ):
        yield Page(driver, Path(downloads))
