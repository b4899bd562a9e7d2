"""Bottom of the Ninth in a browser."""

import itertools
import json

import pytest
from conftest import PHONE, check_layout
from playwright.sync_api import expect

NINTH = "bottom-of-the-ninth"
JOIN = r"http://\S+/client/player\S+"
MARKUP = "</script><img src=x onerror=alert(1)>"
NAMES = "--set 'players=" + json.dumps([{"name": MARKUP}, {"name": "b"}]) + "'"


def asks(page):
    """Yields the question of each ask, until the game is over."""
    while True:
        page.wait_for_selector("#choices button, #status:text('Final')")
        if page.inner_text("#status") == "Final":
            return
        yield page.inner_text("#question")


def finished(sandbox, process):
    """The person's decisions, none of which may have been a fallback."""
    assert process.wait(60) == 0
    replay = json.loads((sandbox.folder / "out/replay").read_text())
    assert not any(replay["results"]["fallbacks"][0].values())
    return [decision["action"] for decision in replay["decisions"] if decision["slot"] == 0], replay[
        "results"
    ]


@pytest.mark.parametrize("device", ["desktop", "phone"])
def test_a_whole_game_by_clicks_with_a_reload(sandbox, visit, device):
    process, link = sandbox.start(f"play {NINTH} --seed 11 --set innings=3 -o out", JOIN)
    page = visit(link, **(PHONE | {"color_scheme": "dark"} if device == "phone" else {}))
    zones, aimed = itertools.cycle([5, 2, 9, 4, 8, 1, 6]), []
    for number, question in enumerate(asks(page)):
        if number in (20, 43):
            expect(page.locator("#left")).to_contain_text(":")
            page.wait_for_timeout(200)
            check_layout(page, f"play-{device}-{number}")
            scene, log = page.inner_text("#scene"), page.inner_text("#log")
            page.reload()
            expect(page.locator("#question")).to_have_text(question)
            assert (page.inner_text("#scene"), page.inner_text("#log")) == (scene, log)
        if "pitch, then" in question:
            aimed.append(next(zones))
            page.get_by_role("button", name="Slider" if number % 3 else "Fastball").click()
            page.get_by_role("button", name=f"Zone {aimed[-1]}").click()
        else:
            page.locator("#choices button").nth(number // 2 % 2).click()
    actions, results = finished(sandbox, process)
    assert number > 43
    assert [action["zone"] for action in actions if "zone" in action] == aimed
    expect(page.locator("#notice")).to_contain_text("You win" if results["winner"] == 0 else "heuristic wins")
    home = page.locator(".line-score tbody tr").last.locator("td").all_inner_texts()
    assert [int(cell) for cell in home if cell != "x"] == [*results["line_score"][0], results["scores"][0]]


def test_a_whole_game_by_keyboard_with_a_spectator(sandbox, visit):
    process, link = sandbox.start(f"play {NINTH} --seed 3 --set innings=2 {NAMES} -o out", JOIN)
    spectator, page = visit(link.split("player")[0] + "global"), visit(link)
    for question in asks(page):
        for key in "c7" if "pitch, then" in question else "t" if "comes" in question else "3":
            page.keyboard.press(key)
    actions, _ = finished(sandbox, process)
    assert {"pitch_type": "changeup", "zone": 7} in actions and {"shift": "spread"} in actions
    expect(spectator.locator("#status")).to_have_text("Final")
    assert spectator.inner_text("#log") == page.inner_text("#log")
    assert spectator.locator(".line-score tbody th").last.text_content() == MARKUP
    assert link.split("token=")[1] not in spectator.content()
    assert spectator.locator("img, #choices button, .zone button:enabled").count() == 0


def test_a_game_with_no_scene_gets_a_form(sandbox, visit):
    process, link = sandbox.start(
        f"play {NINTH} --seed 3 --set innings=2 --set max_pa_per_half=2 -o out", JOIN
    )
    page = visit(link + "&plain")
    for question in asks(page):
        if question == "Pitch":
            page.get_by_label("zone").select_option("4")
            check_layout(page, "plain")
        page.get_by_role("button", name="Send").click()
    assert {"pitch_type": "fastball", "zone": 4} in finished(sandbox, process)[0]


def test_a_replay_plays_seeks_and_loops(sandbox, visit):
    sandbox.run(f"run-episode {NINTH} heuristic random --variant default --seed 8 -o out")
    page = visit(sandbox.start("replay out", r"http://\S+")[1])
    seek, lines = page.locator("#seek"), page.locator("#log li")
    expect(seek).not_to_have_value("0")
    page.get_by_role("button", name="Pause").click()
    seek.fill("150")
    middle = lines.all_inner_texts()
    check_layout(page, "replay")
    page.keyboard.press("End")
    told = [line.strip() for line in sandbox.run("replay out --text").split("\n\n")[0].splitlines()]
    assert lines.all_inner_texts()[:-1] == told and told[: len(middle)] == middle
    pitches = [int(count) for count in page.locator(".heat span").all_inner_texts() if count]
    assert sum(pitches) == sum("to zone" in line for line in told)
    seek.fill("151")
    page.get_by_role("button", name="Step back").click()
    assert lines.all_inner_texts() == middle
    page.keyboard.press("End")
    page.get_by_label("Speed").select_option("16")
    page.get_by_role("button", name="Play", exact=True).click()
    expect(seek).not_to_have_value(seek.get_attribute("max"))


def test_a_shared_file_marks_fallbacks_and_keeps_names_as_text(sandbox, visit):
    sandbox.run(f"run-episode {NINTH} drill:garbage heuristic --variant seeded-demo {NAMES} -o out")
    sandbox.run("replay out/replay --html game.html")
    page = visit((sandbox.folder / "game.html").as_uri(), **PHONE)
    page.keyboard.press("End")
    expect(page.locator("#log .fallback").first).to_contain_text(
        f"drill:garbage ({MARKUP}) fell back on pa setup fielding: invalid json: the reply is not JSON"
    )
    assert page.locator("#marks i").count() > 0 and page.locator("img").count() == 0
    light = page.evaluate("getComputedStyle(document.body).backgroundColor")
    check_layout(page, "shared-phone")
    page.click("#theme")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") != light


def test_a_replay_has_its_review(sandbox, visit):
    sandbox.run(f"run-episode {NINTH} random heuristic --variant seeded-demo {NAMES} -o out")
    sandbox.run("replay out --html game.html")
    review = json.loads(sandbox.run("review out --json"))
    worst = review["slots"][0]["worst"][0]
    for name, device in [("review", {}), ("review-phone", PHONE)]:
        page = visit((sandbox.folder / "game.html").as_uri(), **device)
        expect(page.locator("#chances .mark")).to_have_count(sum(len(it["worst"]) for it in review["slots"]))
        page.locator("#review .mistake").first.click()
        expect(page.locator("#now")).to_contain_text(f"{worst['played']} at {worst['situation']}. Better: ")
        expect(page.locator("#review h3").first).to_contain_text(MARKUP)
        check_layout(page, name)
        page.keyboard.press("End")
        expect(page.locator("#now b")).to_contain_text(f" {100 * review['slots'][0]['points']:.0f}%")


def test_a_comparisons_report_says_where_the_sides_differ(sandbox, visit):
    sandbox.run(f"compare {NINTH} heuristic random --set innings=2 --runtime embedded --seed 1 -n 60 -o out")
    for name, device in [("report", {}), ("report-phone", PHONE)]:
        page = visit((sandbox.folder / "out/report.html").as_uri(), **device)
        expect(page.locator(".differences")).to_contain_text("too seldom")
        check_layout(page, name)
