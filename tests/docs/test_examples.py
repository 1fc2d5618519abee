"""Runs the manual's code blocks, as docs/contributing.md describes, and follows its links."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FENCED = re.compile(r"^```(\w*) *(.*)\n((?:.*\n)*?)```$", re.MULTILINE)
BUILD = (
    'gcc -Wall -Werror example.c -I"$DIST/include" -L"$DIST/lib" -Wl,-rpath,"$DIST/lib" -ltroupe -lm -pthread'
)

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


class Block(NamedTuple):
    language: str
    note: str
    text: str


def without_indents(text):
    return "\n".join(line.strip() for line in text.splitlines())


def run(folder, *words):
    dist = ROOT / "dist"
    settings = {
        "DIST": str(dist),
        "PATH": f"{dist}/bin:{Path(sys.executable).parent}:{os.environ['PATH']}",
        "PYTHONPATH": f"{dist}/python",
        "PKG_CONFIG_PATH": f"{dist}/lib/pkgconfig",
        "TROUPE_PLATFORM": "cpu",
        "JAX_PLATFORMS": "troupe,cpu",
    }
    outcome = subprocess.run(
        words, cwd=folder, env=os.environ | settings, capture_output=True, text=True, timeout=120, check=False
    )
    assert outcome.returncode == 0, f"{words[-1]}\n{outcome.stderr}"
    return outcome.stdout


def try_block(block, folder):
    """Returns what it prints."""
    if block.note.startswith("title="):
        (folder / block.note.removeprefix("title=")).write_text(block.text)
    elif block.language == "sh":
        return run(folder, "bash", "-eu", "-c", block.text)
    elif block.language == "python":
        return run(folder, "python", "-c", block.text)
    elif block.language == "c" and "int main(" in block.text:
        (folder / "example.c").write_text(block.text)
        return run(folder, "bash", "-c", f"{BUILD} && ./a.out")
    elif block.language == "c":
        examples = [without_indents(path.read_text()) for path in ROOT.glob("examples/*.c")]
        assert any(without_indents(block.text) in example for example in examples), block.text
    return None


@each_page
def test_its_examples_work(page, tmp_path):
    blocks = list(map(Block._make, FENCED.findall(page.read_text())))
    if any("pkg-config" in block.text for block in blocks) and not shutil.which("pkg-config"):
        pytest.skip("needs pkg-config")
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    printed = None
    for block in blocks:
        if block.note == "output":
            assert printed == block.text
        elif block.note != "manual":
            printed = try_block(block, tmp_path)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", FENCED.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@each_page
def test_its_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", FENCED.sub("", page.read_text())):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_the_manual_names_every_option_and_setting():
    manual = "".join(page.read_text() for page in PAGES)
    options = re.findall(r"^  (--[\w-]+)", run(ROOT, "troupe", "--help"), re.MULTILINE)
    sources = [
        path for folder in ("api", "actors", "device", "pjrt") for path in ROOT.glob(f"{folder}/**/*.c")
    ]
    settings = re.findall(r'"(TROUPE_[A-Z_]+)"', "".join(path.read_text() for path in sources))
    assert [name for name in {*options, *settings} if name not in manual] == []
