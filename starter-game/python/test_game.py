"""Run this with `python3 -m unittest`, or with pytest. It needs the `sandlot` command on the PATH."""

import subprocess
import tempfile
import unittest
from pathlib import Path

RULES = f"py:{Path(__file__).with_name('game.py')}"


class TestRules(unittest.TestCase):
    def test_random_episodes_show_no_fault(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            command = ["sandlot", "certify", RULES, "--only", "rules", "--output-dir", folder]
            ended = subprocess.run(command, capture_output=True, text=True, check=False)
        self.assertEqual(ended.returncode, 0, ended.stdout + ended.stderr)
