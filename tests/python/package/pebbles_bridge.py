"""A bridge with the habits of other people's: three seats, speeches, and death on any mistake.

Each seat takes up to three pebbles in each of two rounds. Its argument chooses a way to go wrong.
"""

import json
import sys

flaw = sys.argv[1] if len(sys.argv) > 1 else ""


def observation():
    if turn == 9:
        return {"kind": "terminal", "scores": dict(enumerate(taken))}
    kind = "speech_turn" if turn < 3 else "decision"
    return {"kind": kind, "game": "pebbles", "decision_id": turn, "seat": turn % 3, "semantic_view": taken}


def offers():
    """Taking none is never legal, and taking three only in the first round."""
    if flaw == "growing":
        return [{"take": take} for take in range(1, turn - 1)]
    return [None, {"take": 1}, {"take": 2}, {"take": 3} if turn < 6 else None]


for line in sys.stdin:
    request = json.loads(line)
    if request["kind"] == "reset":
        assert request["players"] == 3 and isinstance(request["seed"], str), "it takes three players"
        turn, taken = 0, [0, 0, 0]
        reply = observation()
    elif request["kind"] == "encode":
        assert turn >= 3
        reply = {"decision_id": turn, "values": taken, "actions": offers()}
    elif request["kind"] == "teacher":
        reply = {"response": "Hello." if turn < 3 else '{"take": 2}'}
    else:
        assert request["decision_id"] == turn and (request["kind"] == "say") == (turn < 3)
        if turn >= 3:
            assert flaw != "dying", "out of pebbles"
            action = json.loads(request["response"])
            assert action and action in offers()
            taken[turn % 3] += action["take"]
        turn += 1
        reply = {"kind": "accepted", "observation": observation()}
    print("Loading..." if flaw == "chatty" else json.dumps({} if flaw == "empty" else reply), flush=True)
