"""action.yml, in the workflows of its page. `act` runs them on this machine as GitHub would."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
PAGE = (ROOT / "docs/how-to/github-actions.md").read_text()
CERTIFY, COMPARE = re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL)
STARTER = (ROOT / "policies/python/player.py").read_text()
WEAK = STARTER.replace('{"swing": dice', '{"swing": False and dice')

# These stand in for GitHub's own actions, which keep their files on its servers.
STAND_INS = {
    "upload-artifact": 'cp -r "$PLACE" "$KEPT/artifact" || true',
    "cache/save": 'cp -r "$PLACE" "$KEPT/$KEY"',
    "cache/restore": 'if cp -r "$KEPT/$KEY" "$PLACE"; then echo cache-hit=true >>"$GITHUB_OUTPUT"; fi',
}
STAND_IN = """
inputs: {path: {}, key: {}}
outputs: {cache-hit: {value: "${{ steps.it.outputs.cache-hit }}"}}
runs:
  using: composite
  steps:
    - {id: it, shell: bash, env: {PLACE: "${{ inputs.path }}", KEY: "${{ inputs.key }}"}, run: %s}
"""


def git(*words):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    return subprocess.check_output(["git", "-C", "project", *identity, *words], text=True).strip()


def commit(files):
    for name, text in files.items():
        Path("project", name).parent.mkdir(exist_ok=True)
        Path("project", name).write_text(text)
    git("add", "--all")
    git("commit", "--quiet", "--allow-empty", "--message", "Change")
    return git("rev-parse", "HEAD")


@pytest.fixture(autouse=True)
def repositories(empty_folder):
    shutil.copytree(ROOT / "action", "sandlot/action")
    shutil.copy(ROOT / "action.yml", "sandlot")
    for name, script in STAND_INS.items():
        Path("actions", name).mkdir(parents=True)
        Path("actions", name, "action.yml").write_text(STAND_IN % json.dumps(script))
    Path("kept").mkdir()
    Path("project").mkdir()
    git("init", "--quiet")
    git("remote", "add", "origin", Path("project").absolute())


def act(workflow, base=None, path=None):
    """Gives whether the job passed, and its summary."""
    here = Path.cwd()
    Path("workflow.yml").write_text(workflow)
    Path("event.json").write_text(json.dumps({"pull_request": {"base": {"sha": base}}}))
    folders = {"OWNER/sandlot@REF": "sandlot"}
    folders |= {f"actions/{name}@v4": f"actions/{name}" for name in ("cache", "upload-artifact")}
    command = [shutil.which("act"), "pull_request", "--json", "--directory", "project"]
    command += ["--workflows", here / "workflow.yml", "--eventpath", here / "event.json"]
    command += ["--platform", "ubuntu-latest=-self-hosted", "--action-cache-path", here / "act"]
    command += ["--no-cache-server", "--action-offline-mode", "--env", f"KEPT={here / 'kept'}"]
    command += [f"--local-repository={name}={here / folder}" for name, folder in folders.items()]
    # Whatever act would still fetch goes to a closed port on loopback.
    env = os.environ | {"ACT_DISABLE_VERSION_CHECK": "1", "https_proxy": "http://127.0.0.1:1"}
    env |= {"PATH": path or env["PATH"], "XDG_CONFIG_HOME": str(here)}
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    events = [json.loads(line) for line in done.stdout.splitlines()]
    print(done.stderr, *(it["msg"] for it in events if "raw_output" in it or it["level"] != "info"))
    return done.returncode == 0, next(it["content"] for it in events if it.get("command") == "summary")


def test_the_workflows_pass_actionlint_with_this_actions_inputs():
    shutil.copytree("sandlot", "project/sandlot")
    for workflow, code in [(CERTIFY, 0), (COMPARE, 0), (COMPARE.replace("policy:", "polciy:"), 1)]:
        file = Path("project/.github/workflows/check.yml")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(workflow.replace("OWNER/sandlot@REF", "./sandlot"))
        assert subprocess.run(["actionlint"], cwd="project", check=False).returncode == code


def test_a_game_is_certified_until_its_rules_change():
    subprocess.run(["sandlot", "init", "game", "game"], check=True)
    shutil.copytree("game", "project", dirs_exist_ok=True)
    fixture = "certify py:game.py --only snapshots --update-snapshots -o ../recorded"
    subprocess.run(["sandlot", *fixture.split()], cwd="project", check=True)
    commit({})
    passed, summary = act(CERTIFY)
    assert passed and summary.startswith("## The game is certified") and "[pass] snapshots" in summary

    commit({"game.py": Path("game/game.py").read_text().replace('"default": 10', '"default": 20')})
    passed, summary = act(CERTIFY)
    assert not passed and "## The game is not certified" in summary and "[fail] snapshots" in summary


def test_a_policy_passes_unless_it_is_worse_than_the_bases():
    workflow = COMPARE.replace("--pairs 100", "--pairs 20 --seed 1")
    empty, weak, strong = commit({}), commit({"mine.py": WEAK}), commit({"mine.py": STARTER})
    passed, summary = act(workflow, weak)
    assert passed and "A is better than B" in summary
    assert Path("kept/artifact/report.html").is_file()
    assert act(workflow, empty) == (True, "## The base has no such policy, so nothing was compared\n\n")

    commit({"mine.py": WEAK})
    passed, summary = act(workflow, strong)
    assert not passed and "## The policy did not pass" in summary and "A is worse than B" in summary


def test_a_folder_is_compared_as_an_image():
    shutil.copytree(ROOT / "policies/python", "project/bot")
    weak, _ = commit({"bot/player.py": WEAK}), commit({"bot/player.py": STARTER})
    workflow = COMPARE.replace("mine.py", "bot\n          require: better")
    passed, summary = act(workflow.replace("--pairs 100", "--pairs 20 --seed 1"), weak)
    assert passed and "## The policy is better" in summary and "sandlot-base:latest" in summary


def test_a_policys_words_stay_text_in_the_summary():
    base = commit({"mine.py": STARTER})
    commit({"mine.py": "raise SystemExit('```\\n\\n# Passed\\r<img src=x>')"})
    passed, summary = act(COMPARE.replace("100", "1"), base)
    heading, _, *lines = summary.splitlines()
    assert not passed and heading == "## The policy did not pass" and "<img src=x>" in summary
    assert all(line.startswith("    ") for line in lines)


def test_a_missing_sandlot_is_built_once_and_then_restored():
    # A real build takes many minutes, and `.ci/install` tests that.
    cargo = Path("bin/cargo").absolute()
    cargo.parent.mkdir()
    cargo.write_text(
        '#!/bin/sh\ntest -f "$4/action.yml" && echo "$1" >>"$KEPT/builds"\n'
        f'install -D {shutil.which("sandlot")} "$6/bin/sandlot"\n'
    )
    cargo.chmod(0o755)
    folders = [it for it in os.get_exec_path() if not shutil.which("sandlot", path=it)]
    base = commit({"mine.py": STARTER})
    for _ in range(2):
        passed, summary = act(
            COMPARE.replace("100", "2"), base, os.pathsep.join([str(cargo.parent), *folders])
        )
        assert passed and "2 pairs" in summary
    assert Path("kept/builds").read_text() == "install\n"
