"""The reference of the command line, made from the command's own help."""

import os
import re
import subprocess
from collections.abc import Iterator

LIST_OF_VERBS = re.compile(r"^(Commands.*):\n((?:  .*\n)+)", re.MULTILINE)
VERB = re.compile(r"^  (\S+) +(.*)", re.MULTILINE)


def help_of(words: list[str]) -> str:
    """SANDLOT names the binary. Without it, cargo builds one."""
    command = [os.environ["SANDLOT"]] if "SANDLOT" in os.environ else ["cargo", "run", "--quiet", "--"]
    env = os.environ | {"COLUMNS": "88", "NO_COLOR": "1"}
    return subprocess.check_output([*command, *words, "--help"], env=env, encoding="utf-8")


def sections(words: list[str]) -> Iterator[str]:
    """The help of a verb, and then that of each verb under it."""
    text = help_of(words)
    yield f"### `{' '.join(words)}`\n\n```text\n{text}```"
    for _, listed in LIST_OF_VERBS.findall(text):
        for name, _ in VERB.findall(listed):
            if name != "help":
                yield from sections([*words, name])


def page() -> str:
    parts = []
    for heading, listed in LIST_OF_VERBS.findall(help_of([])):
        verbs = VERB.findall(listed)
        rows = [f"| [`{name}`](#{name}) | {about} |" for name, about in verbs]
        parts += [f"## {heading}", "\n".join(["| verb | does |", "|---|---|", *rows])]
        for name, _ in verbs:
            parts += sections([name])
    return "\n\n".join(parts)
