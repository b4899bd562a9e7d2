"""What `sandlot export` writes, read by the programs that it is for."""

import json
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet
from coworld.decision_trajectory import complete_episodes, read_trajectory_jsonl

import sandlot

DATA = Path(__file__).parents[2] / "data"


def export(batch, name):
    subprocess.run([sys.executable, "-m", "sandlot", "export", batch, "-o", name], check=True)
    return Path(name)


def test_coworld_and_pyarrow_read_the_same_decisions(game, short, starter):
    def erratic(ask, state, dice):
        return starter(ask, state, dice) if state.get("pitch_number") != 2 and dice.random() < 0.7 else None

    summary = sandlot.run(game, [erratic, "heuristic"], 3, seed=1, config=short)
    episodes = list(complete_episodes(read_trajectory_jsonl(export(summary.output, "out.jsonl"))))
    assert [one.episode.seed_family for one in episodes] == ["1", "2", "3"]
    decisions = [decision for one in episodes for decision in one.decisions]
    assert sum(it.action_status != "accepted" for it in decisions) == summary.fallbacks[0] > 0
    assert sum(it.terminal for it in decisions) == 6

    rows = pyarrow.parquet.read_table(export(summary.output, "out.parquet")).to_pylist()
    for row, decision in zip(rows, decisions, strict=True):
        assert json.loads(row["observation"]) == decision.observation
        assert json.loads(row["action"] or "null") == decision.executed_action
        assert (row["fallback"], row["score"]) == (decision.fallback_origin, decision.reward["final_score"])
        assert row["player"] == ["erratic()", "heuristic"][row["slot"]]


def test_a_released_batch_gives_the_sample_of_the_table():
    table = pyarrow.parquet.read_table(export(DATA / "0.1.0/batch", "out.parquet"))
    assert table.equals(pyarrow.parquet.read_table(DATA / "export-1/decisions.parquet"), check_metadata=True)
    assert table.schema.metadata == {b"sandlot_export_format": b"1"}
