import re


def test_every_command_has_help_with_examples(box):
    overview = box.auger("--help").stdout
    assert overview.startswith("Usage: auger COMMAND")
    for name in re.findall(r"^  (\w+) +[A-Z]", overview, re.MULTILINE):
        text = box.auger(name, "--help").stdout
        assert text.startswith(f"Usage: auger {name} ")
        assert f"auger {name}" in text.split("Examples:")[1]


def test_unknown_command_is_wrong_usage_and_stays_text(box):
    result = box.auger("t\x1b[2Jop", status=2)
    assert "unknown command 't\\x1b[2Jop'" in result.stderr
