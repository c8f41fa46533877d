"""The manual's examples run, its commands parse, and its links lead somewhere."""

import re
import shlex
from itertools import groupby
from pathlib import Path

import pytest

import hwfault as hw
from hwfault.cli.app import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)


def blocks(page, language):
    return [code for kind, code in FENCED.findall(page.read_text()) if kind == language]


def prose(page):
    return FENCED.sub("", page.read_text())


def commands(page):
    """The arguments of each `hwfault` command, split as a shell would split them."""
    for line in "".join(blocks(page, "sh")).replace("\\\n", "").splitlines():
        words = shlex.shlex(line, posix=True, punctuation_chars=True)
        words.whitespace_split = True
        for _, run in groupby(words, key=lambda word: word in {"&&", "||", ";", "|", ">", ">>"}):
            program, *arguments = run
            if Path(program).name == "hwfault":
                yield arguments


def links(page):
    """Each relative link's file and anchor."""
    for target in re.findall(r"\]\((?!https?://)([^)]*)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def pages_with(content):
    return pytest.mark.parametrize("page", [page for page in PAGES if any(content(page))], ids=lambda page: page.name)


@pages_with(lambda page: blocks(page, "python"))
def test_the_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for code in blocks(page, "python"):
        exec(compile(code, page.name, "exec"), names)


@pages_with(commands)
def test_the_commands_parse(page):
    for arguments in commands(page):
        assert "<" not in arguments, "a format needs quotes"
        app.parse_args(arguments, exit_on_error=False, print_error=False)


@pages_with(links)
def test_the_links_resolve(page):
    for path, anchor in links(page):
        assert path.exists()
        assert not anchor or anchor in anchors(path), f"{path.name} has no #{anchor}"


def test_every_page_and_picture_is_linked_from_another_page():
    linked = {path for page in PAGES for path, _ in links(page) if path != page}
    assert {*ROOT.glob("docs/*.md"), *ROOT.glob("docs/*.png")} - linked == set()


def test_the_api_page_lists_every_public_name_once():
    listed = re.findall(r"`hw\.(\w+)`", prose(ROOT / "docs/api.md"))
    assert sorted(listed) == sorted(hw.__all__)
