"""A seeded walk of random clicks and keys. WALK_SEED and WALK_STEPS choose another, or a longer."""

from __future__ import annotations

import os
import random
import re

from web_page import Page

KEYS = [*"1234567890fxhrsic", "Escape", "Enter", "ArrowDown", "ArrowUp", "ArrowLeft", "ArrowRight"]
SEARCHES = ["[kernel]", "+", "solve", "(", "model.jl:2", "^s.*!$", "absent"]
# Panels and the theme are preferences, which no link holds.
TARGETS = [
    "[role=tab]",
    ".toolbar button",
    ".tab-bar .tools button, .sorter, .twisty",
    ".stage :is([data-key], button:enabled), [role=menuitem]",
    ".details button:enabled",
    ".track-name:enabled",
]
POINTS = "(s) => probe.all(s).map(probe.middleOf).filter(Boolean)"
PICKERS = "() => probe.all('select').map((s) => [s.ariaLabel, [...s.options].map((o) => o.value)])"
AREAS = [".flame canvas", ".ranks canvas", ".track canvas"]
SEEN = (
    ".totals, .chips, [aria-selected=true], [aria-pressed=true], .details, .matched-share, .stage"
)
STEPS_BETWEEN_REOPENING = 8


def step(page: Page, chance: random.Random) -> None:
    kind = chance.choices(["click", "canvas", "key", "picker", "search"], [8, 3, 6, 2, 1])[0]
    if kind == "click" and (points := page.read(POINTS, chance.choice(TARGETS))):
        page.do("click", chance.choice(points), {})
    elif kind == "canvas" and page.texts(area := chance.choice(AREAS)):
        x, y = page.across(area, chance.random())
        if area == ".flame canvas" and page.frames():
            y = chance.choice(list(page.frames().values()))[1]
        if chance.random() < 0.3:
            page.do("drag", [x, y], [max(x - chance.randrange(300), 0), y], 2)
        else:
            page.do("click", [x, y], {"button": chance.choice(["left", "left", "right"])})
    elif kind == "picker" and (pickers := page.read(PICKERS)):
        label, values = chance.choice(pickers)
        page.choose(label, chance.choice(values))
    elif kind == "search" and not page.texts(".menu"):
        page.search(chance.choice(SEARCHES))
        page.press(chance.choice(["Enter", "Tab"]))
        page.do("run", "document.activeElement.blur()")
    else:
        page.press(chance.choice(KEYS))


def walk(page: Page, link: str) -> None:
    chance = random.Random(int(os.environ.get("WALK_SEED", 1)))
    page.load(link)
    for count in range(1, int(os.environ.get("WALK_STEPS", 16)) + 1):
        step(page, chance)
        script = "() => [document.body.innerText, probe.all('.failed').length, location.href]"
        text, failed, address = page.read(script)
        assert not failed, address
        # Growth, which has a sign, may be any size.
        shares = re.findall(r"(?<![+\d.,])(\d[\d.]*)%", text)
        assert max(map(float, shares), default=0) <= 100, address
        assert not re.search(r"\b(NaN|undefined|Infinity)\b", text), address
        if count % STEPS_BETWEEN_REOPENING == 0:
            page.do("run", "document.querySelector('.spoken')?.replaceChildren()")
            seen = page.texts(SEEN), list(page.frames())
            page.load(address)
            assert (page.texts(SEEN), list(page.frames())) == seen, address
            if "keep no samples" in text:
                page.open(link)
