"""The manual's links lead somewhere, and its examples use commands and options that exist."""

import re
import shlex

from harness import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_links_lead_to_files():
    for page in PAGES:
        prose = re.sub(r"`[^`\n]*`|^    .*", "", page.read_text(), flags=re.MULTILINE)
        for target in re.findall(r"\]\(([^)#:]+)[)#]", prose):
            assert (page.parent / target).exists(), f"{page.name}: {target}"


def test_the_readme_lists_every_page():
    for page in PAGES[1:]:
        assert f"(docs/{page.name})" in PAGES[0].read_text()


def test_examples_use_known_commands_and_options(box):
    pattern = r"^(?:    |\$ |    \$ )?(?:mpirun -n \d+ )?auger (\w+ .*[^.\n])$"
    examples = {found for page in PAGES for found in re.findall(pattern, page.read_text(), re.M)}
    assert len(examples) > 30
    for example in examples:
        command, *words = shlex.split(re.split(r" (?:--|\||>|2>) ", example)[0], comments=True)
        assert box.auger(command, *words, "--help").stdout.startswith("Usage:"), example
