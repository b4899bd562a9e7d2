"""The last step of action.yml. It certifies a game or compares a policy, and writes the job's summary."""

import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

# GitHub refuses a summary of more than 1 MiB.
MOST_CHARACTERS = 200_000


class Failed(Exception):
    """A command failed. Its argument is the exit code."""


class Check:
    def __init__(self) -> None:
        self.scratch = Path(tempfile.mkdtemp(prefix="sandlot-", dir=os.environ["RUNNER_TEMP"]))
        self.output = self.scratch / "output"
        self.flags = shlex.split(given("flags"))
        self.printed: list[str] = []
        """What the latest command printed."""

    def run(self, *command: str | Path) -> None:
        print("$", shlex.join(map(str, command)), flush=True)
        self.printed = []
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8", errors="replace"
        ) as process:
            for line in process.stdout or ():
                print(line, end="", flush=True)
                # The lines that start with `::` are annotations, which GitHub shows by itself.
                if not line.startswith(("::", "progress:")):
                    self.printed.append(line)
        if process.returncode:
            raise Failed(process.returncode)

    def built_game(self) -> str:
        game = given("game")
        if Path(game).is_dir():
            self.run(
                "sandlot", "build", "--project", game, "--version", f"0+{os.environ['GITHUB_RUN_NUMBER']}"
            )
        return game

    def certify(self) -> str:
        self.run("sandlot", "certify", self.built_game(), "--strict", "-o", self.output, *self.flags)
        return "The game is certified"

    def compare(self) -> str:
        path, colon, function = given("policy").removeprefix("py:").partition(":")
        if Path(path).is_absolute() or not Path(path).exists():
            self.printed = [f"There is no {path} in the repository. Give `policy` as a path from its root."]
            raise Failed(1)
        base = self.scratch / "base"
        self.run(
            "git", "fetch", "--quiet", "--no-tags", "--end-of-options", "origin", given("base") or "HEAD"
        )
        self.run("git", "worktree", "add", "--quiet", "--detach", base, "FETCH_HEAD")
        if not (base / path).exists():
            return "The base has no such policy, so nothing was compared"

        def player(side: str, place: Path) -> str:
            if not place.is_dir():
                return f"py:{place}{colon}{function}"
            self.run("docker", "build", "--tag", f"sandlot-{side}:latest", place)
            return f"sandlot-{side}:latest"

        players = player("candidate", Path(path)), player("base", base / path)
        flags = ["--require", given("require"), "-o", str(self.output), *self.flags]
        self.run("sandlot", "compare", self.built_game(), *players, *flags)
        if given("require") == "better":
            return "The policy is better than the base's"
        return "The policy was not found to be worse than the base's"


def given(name: str) -> str:
    return os.environ[f"INPUT_{name.upper()}"].strip()


def append(variable: str, text: str) -> None:
    with open(os.environ[variable], "a", encoding="utf-8") as file:
        file.write(text)


def main() -> None:
    check, code = Check(), 0
    append("GITHUB_OUTPUT", f"folder={check.output}\n")
    try:
        heading = check.compare() if given("policy") else check.certify()
    except Failed as failure:
        heading = "The policy did not pass" if given("policy") else "The game is not certified"
        code = failure.args[0]
    # No text can end an indented block, as it could a fenced one, so a policy's output stays text.
    lines = "".join(check.printed)[-MOST_CHARACTERS:].splitlines()
    append("GITHUB_STEP_SUMMARY", f"## {heading}\n\n" + "".join(f"    {line}\n" for line in lines))
    print(heading)
    sys.exit(code)


if __name__ == "__main__":
    main()
