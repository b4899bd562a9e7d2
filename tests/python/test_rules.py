"""Rules in Python, from the command. The package is not installed here, so `py:FILE` must not need it."""

import json
import os
import re
import shlex
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from conftest import PHONE, ROOT, SANDLOT, check_layout
from playwright.sync_api import expect

NIM = (ROOT / "starter-game/python/game.py").read_text()
KUHN = (ROOT / "examples/kuhn-poker/kuhn.py").read_text()
TUTORIAL = (ROOT / "docs/tutorials/first-game.md").read_text()
CUPS = "\n".join(re.findall(r"```python\n(.*?)```", TUTORIAL, re.DOTALL))
JOIN = r"http://\S+/client/player\S+"
TURN = "        self.to_move = 1 - self.to_move\n"
ROLL = "dice.randint(1, 6)"


def fails(sandbox, source, line, file="game.py"):
    (sandbox.folder / file).write_text(source)
    command = [SANDLOT, *shlex.split(line)]
    done = subprocess.run(
        command, check=False, cwd=sandbox.folder, env=sandbox.env, capture_output=True, text=True
    )
    assert done.returncode == 1, done.stdout + done.stderr
    return done.stdout + done.stderr


def test_each_fault_is_named_with_its_traceback_its_seed_and_its_moves(sandbox):
    cases = [
        (TURN, "        while self.stones < 9: pass\n", "EndlessLoop", "in play", "1. slot 0: {"),
        (TURN, "        1 / 0\n", "ZeroDivisionError", "1 / 0", "after 1 move:"),
        (TURN, "        self.stones = 9\n", "has no end", "", "after 10000 moves:"),
        (ROLL, "choice([1, 2])", "ChanceOutsideDice", "in __init__", "before any move"),
        (ROLL, "Random().randint(1, 6)", "ChanceOutsideDice", "in __init__", "before any move"),
        (ROLL, "SystemRandom().randint(1, 6)", "ChanceOutsideDice", "in __init__", "before any move"),
        (": self.stones}", ": {self.stones}}", "view() gave is not JSON", "in view", "before any move"),
        ("[0, 1] if", "[0, 1e999] if True else [] if", "scores() gave is not JSON", "in scores", "moves:"),
        (TURN, "        self.results = []\n", "self.results hides the method", "", "moves:"),
        ("[0, 1] if", "{0: 1} if True else [] if", "scores() must list a number", "in scores", "moves:"),
        ('{"take": count}', "count", "legal() must list dicts", "in legal", "before any move"),
    ]

    def check(number):
        old, new, *told = cases[number]
        source = "from random import Random, SystemRandom, choice\n" + NIM.replace(old, new)
        said = fails(sandbox, source, f"run-episode py:g{number}.py --seed 5 -o {number}", f"g{number}.py")
        assert all(part in said for part in [*told, "blame: the game", "with the seed 5"]), said
        assert "_sandlot" not in said

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(check, range(len(cases))))


@pytest.mark.parametrize(
    ("source", "told"),
    [
        ("x = 1", "game.py has no subclass of sandlot.Game"),
        (NIM + "class Other(Rules): pass", "as py:game.py:NAME; it has Rules, Other"),
        (NIM.replace("def scores", "def score"), "Rules must define scores"),
        (NIM.replace("def asks(self)", "def asks(self"), 'game.py", line'),
        ("import no_such_module", "set SANDLOT_PYTHON"),
        (NIM.replace('"stones": {', '"seed": {'), "cannot have `seed`"),
    ],
)
def test_a_file_that_is_no_game_is_refused_before_anything_starts(sandbox, source, told):
    assert told in fails(sandbox, source, "run-episode py:game.py")


def test_a_poker_game_that_shows_both_hands_is_not_certified(sandbox):
    said = fails(sandbox, KUHN.replace("seat == slot or", "slot is not None or"), "certify py:game.py")
    assert re.search(r"slot \d must not know `card \d`, .* its view.cards\[\d\] differs", said), said


def test_one_misspelt_secret_is_named_and_a_fallback_may_follow_a_slots_own_card(sandbox):
    misspelt = KUHN.replace('draw("card 1"', 'draw("card1"')
    line = "certify py:game.py --only rules --timeout-seconds 300"
    assert "name `card 1` as secret, and no episode has" in fails(sandbox, misspelt, line)
    fallback = "    def fallback(self, slot): return self.legal(slot)[self.cards[slot] == 'king']\n"
    (sandbox.folder / "game.py").write_text(KUHN + fallback)
    sandbox.run(line)


@pytest.mark.parametrize(
    ("parse", "answer"),
    [
        ("return {'take': int(action['text'])}", "{'text': '9'}"),
        ("assert 'take' in action", "{}"),
        ("return {'take': float(action['take'])}", "{'take': 'nan'}"),
        ("return action", "{'take': 1, 'more': " + "[" * 120 + "]" * 120 + "}"),
    ],
    ids=["unstable", "assert", "nan", "deep"],
)
def test_no_answer_spoils_an_episode_through_a_careless_parse(sandbox, parse, answer):
    source = f"{NIM}    def parse(self, slot, action): {parse}\n"
    (sandbox.folder / "game.py").write_text(source)
    (sandbox.folder / "bot.py").write_text(f"def decide(ask, state, dice): return {answer}\n")
    sandbox.run("run-episode py:game.py py:bot.py -o out")
    assert json.loads((sandbox.folder / "out/results.json").read_text())["fallbacks"][0]["illegal_action"]
    sandbox.run("replay py:game.py out --verify")


def test_certify_tries_a_parse_with_odd_answers(sandbox):
    source = NIM + "    def parse(self, slot, action): return action\n"
    assert "in play" in fails(sandbox, source, "certify py:game.py --only rules")


def test_a_generator_that_is_seeded_from_the_dice_is_no_fault(sandbox):
    (sandbox.folder / "helper.py").write_text("import random\nunused = random.Random()\n")
    seeded = "int(numpy.random.RandomState(dice.randrange(9)).randint(1, 6)); import helper"
    (sandbox.folder / "game.py").write_text("import numpy\n" + NIM.replace(ROLL, seeded))
    sandbox.run("run-episode py:game.py")
    unseeded = "import numpy\n" + NIM.replace(ROLL, "numpy.random.default_rng().integers(6)")
    assert "ChanceOutsideDice" in fails(sandbox, unseeded, "run-episode py:game.py")


def test_state_that_outlives_an_episode_is_not_taken_for_a_leak(sandbox):
    shared = KUHN.replace("        self.moves: list[str] = []", "        self.moves = []; self.log.append(1)")
    shared = shared.replace('"moves": self.moves', '"log": len(self.log)') + "    log = []\n"
    assert "state outlives its episode" in fails(sandbox, shared, "certify py:game.py --only rules")


def test_the_order_of_a_set_is_chance_from_elsewhere(sandbox):
    source = NIM.replace('{"stones": self.stones}', "list({str(number) for number in range(50)})")
    assert "chance comes from elsewhere" in fails(sandbox, source, "certify py:game.py --only rules")


def test_optional_methods_in_a_file_as_windows_saves_it(sandbox):
    source = """
import sandlot
print("loaded")
class Auction(sandlot.Game):
    slots = range(2, 5)
    variants = {"dear": {"least": 7, "slots": 3}}
    config_schema = {"properties": {"least": {"type": "integer", "default": 1}}}
    def __init__(self, config, dice): self.least, self.bids = config["least"], {}
    def asks(self): return {} if self.bids else dict.fromkeys(range(self.slots), "bid")
    def view(self, slot): print("viewed")
    def legal(self, slot): return [{"bid": self.least}]
    def fallback(self, slot): return {"bid": 0}
    def parse(self, slot, action): return {"bid": int(action["bid"])}
    def play(self, actions): self.bids = actions
    def scores(self): return [self.bids[slot]["bid"] for slot in range(self.slots)]
    def results(self): return {"least": self.least}
def high(ask, state, dice): return {"bid": 1234.5}
def junk(ask, state, dice): return {"bid": []}
"""
    (sandbox.folder / "json.py").write_bytes(source.replace("\n", "\r\n").encode("utf-8-sig"))
    (sandbox.folder / "bots.py").write_text(source[source.index("def high") :])
    sandbox.run("run-episode py:json.py random py:bots.py:high py:bots.py:junk --variant dear -o out")
    results = json.loads((sandbox.folder / "out/results.json").read_text())
    assert (results["scores"], results["least"]) == ([7, 1234, 0], 7)
    assert results["fallbacks"][2]["illegal_action"] == 1
    assert "viewed" in (sandbox.folder / "out/logs/game.stderr.log").read_text()
    sandbox.run("replay py:json.py out --verify")


def test_the_starters_own_test_passes_and_can_fail(sandbox):
    sandbox.run("init game .")
    path = f"{Path(SANDLOT).parent}:{os.environ['PATH']}"
    sandbox.run("-m unittest", "python3", PATH=path)
    (sandbox.folder / "game.py").write_text(NIM.replace(TURN, "        1 / 0\n"))
    with pytest.raises(AssertionError, match="ZeroDivisionError"):
        sandbox.run("-m unittest", "python3", PATH=path)


def test_a_model_chooses_among_the_listed_actions(sandbox):
    (sandbox.folder / "game.py").write_text(NIM)
    services = ["python3", ROOT / "tests/peers/services.py"]
    server = subprocess.Popen(services, cwd=sandbox.folder, stdout=subprocess.PIPE, text=True)
    sandbox.started.append(server)
    model = f"--env OPENAI_BASE_URL={server.stdout.readline().strip()}/ok/v1 --env SANDLOT_LLM_MODEL=m"
    sandbox.run(f"run-episode py:game.py llm llm {model} -o out")
    decisions = json.loads((sandbox.folder / "out/replay").read_text())["decisions"]
    # The stand-in takes the last choice.
    assert {decision["action"]["take"] for decision in decisions[:-1]} == {3}
    assert "Whoever takes the last one wins" in (sandbox.folder / "requests.jsonl").read_text()


DARTS = """
import sandlot
class Darts(sandlot.Game):
    slots = 2
    def __init__(self, config, dice): self.winds, self.throws = [dice.randint(-10, 10) for _ in "ab"], {}
    def asks(self): return {} if self.throws else {0: "throw", 1: "throw"}
    def view(self, slot): return None
    def legal(self, slot): return [{"aim": aim} for aim in range(101)]
    def play(self, actions): self.throws = actions
    def scores(self): return [-abs(self.throws[slot]["aim"] + self.winds[slot] - 70) for slot in (0, 1)]
"""


def test_tune_finds_an_optimum_through_noise_and_plots_its_path(sandbox, visit):
    (sandbox.folder / "game.py").write_text(DARTS)
    thrower = "import os\ndef decide(ask, state, dice): return {'aim': round(float(os.environ['AIM']))}\n"
    (sandbox.folder / "bot.py").write_text(thrower)
    flags = "--param AIM=0..100 --start AIM=30 --steps 20 --pairs 1 --test-pairs 10 --seed 1"
    tuning = json.loads(sandbox.run(f"tune py:game.py py:bot.py {flags} -o out --json"))
    assert abs(tuning["best"]["AIM"] - 70) < 8
    assert tuning["finding"] == "better"
    page = visit((sandbox.folder / "out/report.html").as_uri(), **PHONE)
    expect(page.locator("strong").first).to_contain_text("The tuned values are better")
    check_layout(page, "tuning")


@pytest.mark.parametrize("device", ["desktop", "phone"])
def test_the_tutorials_game_is_played_by_clicks_and_replayed(sandbox, visit, device):
    (sandbox.folder / "game.py").write_text(CUPS)
    process, link = sandbox.start("play py:game.py --seed 3 -o out", JOIN)
    page = visit(link, **(PHONE | {"color_scheme": "dark"} if device == "phone" else {}))
    while page.wait_for_selector("#choices button, #status:text('Final')").inner_text() != "Final":
        page.wait_for_function("document.querySelector('img.picture')?.naturalWidth > 0")
        check_layout(page, f"cups-{device}")
        page.locator("#choices button").first.click()
    assert process.wait(60) == 0
    replay = json.loads((sandbox.folder / "out/replay").read_text())
    assert not any(replay["results"]["fallbacks"][0].values())
    expect(page.locator("#notice")).to_contain_text("You win" if replay["results"]["scores"][0] else "wins")
    expect(page.locator("#log")).to_contain_text("finds the coin")

    sandbox.run("replay out --html page.html")
    page = visit((sandbox.folder / "page.html").as_uri())
    page.keyboard.press("End")
    assert "gold" in page.get_attribute("img.picture", "src")


def test_a_page_shows_the_slots_own_view_and_runs_nothing_of_the_games(sandbox, visit):
    attack = "<script>document.title = 'ran'</script><image href='http://127.0.0.2:1/x'/>"
    picture = f"<svg viewBox='0 0 9 9' onload='alert(1)'>{attack}</svg>"
    source = KUHN.replace(
        '"moves": self.moves', f'"moves": self.moves, "board": [[1, {attack!r}], [None, 2]]'
    )
    (sandbox.folder / "game.py").write_text(source + f"    def picture(self, slot): return {picture!r}\n")
    _, link = sandbox.start("play py:game.py external external --seed 1", JOIN)
    player, spectator = visit(link), visit(re.sub("player.*", "global", link))
    expect(player.locator("#extras dd").first).to_have_text("jack, ·")
    expect(spectator.locator("#extras dd").first).to_have_text("·, ·")
    expect(spectator.locator("#extras td").nth(1)).to_have_text(attack)
    player.wait_for_function("document.querySelector('img.picture').naturalWidth > 0")
    check_layout(player, "kuhn")
    assert player.title() == "Kuhn Poker"
