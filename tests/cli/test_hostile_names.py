"""A program's names stay text, whatever they hold: in generated code, command lines, traces and drawings."""

import html
import os
import re
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from .debugging import COMPILED_PLATFORMS, FORMATS, names_in, read_trace, save_program

MARK = "zqj"
MARKUP = f'{MARK}*/ #error\\ "}}],{{"];n0->n0 <b>&amp; %s%n $(touch {MARK}) `id` -o \'é\\N'
UNPRINTABLE = "\n\x1b[2J"
SHOWN = MARKUP + r"\x0a\x1b[2J\xff"
FILE = f'-o {MARK}; $(touch {MARK}) "<i>.mlir'
DOT_STRING = r'"(?:[^"\\\n]|\\["\\n])*"'
DOT_LINE = re.compile(
    r"digraph program \{|labelloc=t;|subgraph cluster[_\d]+ \{|\}|n\d+ -> n\d+;"
    rf"|label={DOT_STRING};|n\d+ \[shape=\w+, label={DOT_STRING}\];"
)


@pytest.fixture(params=FORMATS)
def program(request, shell):
    """Its ops, its source file, its own file and, where the format allows, its module have hostile names."""
    source = "lambda x: jax.lax.fori_loop(0, 3, lambda _, y: jnp.log(y @ x), x) * 2"
    function = eval(compile(source, MARKUP + ".py", "eval"), {"jax": jax, "jnp": jnp})
    scoped = jax.named_scope(MARKUP + UNPRINTABLE + "ZZZ")(function)
    scoped.__name__ = MARK + "PLACEHOLDER"
    save_program(scoped, np.full((200, 200), 0.001, np.float32), form=request.param)
    content = Path("program").read_bytes()
    if request.param == "text":
        name = "".join(f"\\{byte:02X}" for byte in (MARKUP + UNPRINTABLE).encode())
        content = content.replace(f"@jit_{MARK}PLACEHOLDER".encode(), f'@"{name}"'.encode())
    elif request.param == "bytecode":
        content = content.replace(b"PLACEHOLDER", b'"*/\n<b>\\\x1b`$')
    Path(FILE).write_bytes(content.replace(b"ZZZ", b"\xffZZ"))
    return "./" + FILE


@pytest.mark.parametrize("platform", ["cpu", "shim"])
def test_no_name_reaches_the_compiler(shell, program, platform, tmp_path_factory):
    spy = tmp_path_factory.mktemp("spy")
    (spy / "gcc").write_text(
        "#!/bin/sh\n"
        f'for word; do echo "$word"; [ ! -f "$word" ] || cat "$word"; done >>{spy}/seen\n'
        f'exec {shutil.which("gcc")} "$@"\n'
    )
    (spy / "gcc").chmod(0o755)
    shell.settings |= {"PATH": f"{spy}:{os.environ['PATH']}", "TROUPE_CACHE_DIR": ""}
    words = ["run", program, "--inputs", "in.npz", "--platform", platform]
    shell.succeeds(*words)
    assert SHOWN in shell.fails(*words, "--find-nan")
    seen = (spy / "seen").read_bytes()
    assert b"TR_KERNEL" in seen
    assert MARK.encode() not in seen
    assert not Path(MARK).exists()


def test_a_trace_gives_the_names_back(shell, program):
    words = ["--inputs", "in.npz", "--trace", "t.json", "--profile", "--calls", "1"]
    printed = shell.succeeds("bench", program, *words, "--platform", COMPILED_PLATFORMS[0])
    assert SHOWN in printed
    assert "\x1b" not in printed
    assert not re.search("[<>&]", Path("t.json").read_text())
    assert any(SHOWN in name for name in names_in(read_trace("t.json"), "kernel"))


def test_a_drawing_gives_the_names_back(shell, program):
    drawing = shell.succeeds("explain", program, "--dot", "--platform", COMPILED_PLATFORMS[0])
    assert all(DOT_LINE.fullmatch(line) for line in drawing.splitlines())
    labels = "".join(re.findall(DOT_STRING, drawing))
    assert not re.search("[<>]", labels)
    assert SHOWN in html.unescape(re.sub(r"\\(.)", lambda match: match[1].replace("n", " "), labels))


def test_graphviz_shows_the_names_as_text(shell, program):
    if not shutil.which("dot"):
        pytest.skip("needs Graphviz")
    drawing = shell.succeeds("explain", program, "--dot", "--platform", COMPILED_PLATFORMS[0])
    picture = subprocess.run(["dot", "-Tsvg"], input=drawing.encode(), capture_output=True, check=True)
    assert picture.stderr == b""
    assert SHOWN in " ".join(
        line.text for line in ElementTree.fromstring(picture.stdout).findall(".//{*}text")
    )


def test_an_explanation_has_no_control_characters(shell, program):
    explanation = shell.succeeds("explain", program, "--platform", COMPILED_PLATFORMS[0])
    assert "\x1b" not in explanation
    assert MARK not in explanation.split("== Kernel 0")[1]
