"""Leagues on a real engine, with real clients."""

import json
import os
import random
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from conftest import PHONE, Hub, check_layout, wait_until
from playwright.sync_api import expect

SECRET = "hunter2-hunter2"
SHORT = "--set innings=2 --set max_pa_per_half=4"
# Says what its container allows, and then plays.
SPY = """
import os
status = dict(line.split(":", 1) for line in open("/proc/self/status"))
print("key", os.environ.get("KEY"), "capabilities", int(status["CapEff"], 16), "root", os.access("/", os.W_OK))
print("tmp", os.access("/tmp", os.W_OK), flush=True)
import player
player.main()
"""


def own_image(sandbox):
    sandbox.run("build bottom-of-the-ninth")
    return json.loads((sandbox.folder / "dist/coworld_manifest.json").read_text())["game"]["runnable"][
        "image"
    ]


def settled(hub, league):
    def board():
        board = hub.get(f"/api/leagues/{league}")
        return (
            not hub.rows("SELECT 1 FROM entrants WHERE status = 'pending'")
            and not board["pairs_due"]
            and board
        )

    return wait_until(board)


def test_a_league_from_uploads_to_its_pages(sandbox, visit):
    hub = Hub(sandbox, "--rate-limit 0")
    ada, bob = hub.token("ada"), hub.token("bob")
    said = sandbox.run(
        f"admin league create bottom-of-the-ninth --id spring --name '<b>Spring' --pairs 2 --entries 1 {SHORT}"
    )
    assert f"--server {hub.url}\nLeaderboard: {hub.url}/leagues/spring\n" in said

    run = "--run sandlot --run player --run"
    said = hub.coworld(
        ada, f"upload-policy {own_image(sandbox)} --name dice {run} random --secret-env ADA={SECRET}"
    )
    assert "Upload complete: dice:v1" in said
    assert "Submitted to league" in hub.coworld(ada, "submit dice --league spring --no-open-browser")

    sandbox.run("init player bot")
    (sandbox.folder / "bot/spy.py").write_text(SPY)
    sandbox.run("build -q -t sandlot-test-spy:1 bot", program="docker")
    spy = json.loads(
        hub.run(
            bob,
            f"upload-policy sandlot-test-spy:1 -n spy --run python --run spy.py --secret-env KEY={SECRET} --json",
        )
    )
    assert "Status: active" in hub.run(bob, "submit spy -l spring --wait")

    def networks():
        listed = sandbox.run("network ls --format '{{.Internal}} {{.Labels}}'", program="docker")
        return {line.split()[0] for line in listed.splitlines() if f"-{hub.process.pid}-" in line}

    assert wait_until(networks) == {"true"}
    hub.run(bob, "upload-policy sandlot-test-spy:1 -n broken --run python --run missing.py")
    with pytest.raises(AssertionError, match="can't open file"):
        hub.run(bob, "submit broken -l spring --wait")

    board = settled(hub, "spring")
    assert {standing["label"] for standing in board["standings"]} == {
        "heuristic",
        "ada/dice:v1",
        "bob/spy:v1",
    }
    assert board["conclusion"].startswith("The leader is " + board["standings"][0]["label"])
    assert board["episodes"] == 12 and all(s["rating_interval"][0] < s["rating"] for s in board["standings"])
    record = hub.get(f"/api/policies/{spy['id']}", bob)
    public = hub.get(f"/api/policies/{spy['id']}", ada)
    assert record["secrets"] == ["KEY"] and record["entries"][0]["certification"]
    assert public["secrets"] is None and public["entries"][0]["certification"] is None
    assert len({episode["outcome"]["seed"] for episode in record["episodes"]}) == 4
    for opponent in record["entries"][0]["opponents"]:
        met = [
            e for e in record["episodes"] if opponent["label"] in [named["label"] for named in e["entrants"]]
        ]
        points = sum(
            abs(2 * (e["entrants"][0]["policy"] != spy["id"]) - e["outcome"]["half_points"]) for e in met
        )
        assert points == sum(cell * count for cell, count in enumerate(opponent["pentanomial"]))

    episode = record["episodes"][0]
    side = [named["policy"] for named in episode["entrants"]].index(spy["id"])
    log = f"/api/episodes/{episode['id']}/logs/{episode['outcome']['sides'].index(side)}"
    assert hub.call("GET", log, bob).text.split("\n")[:2] == [
        "key *** capabilities 0 root False",
        "tmp True",
    ]
    assert [hub.call("GET", log, token).status_code for token in (ada, None)] == [404, 401]
    sandbox.run(f"replay {hub.url}/api/episodes/{episode['id']}/replay --verify")

    page = visit(hub.url)
    check_layout(page, "hub-front")
    page.get_by_role("link", name="<b>Spring").click()
    check_layout(page, "hub-board")
    check_layout(visit(page.url, **PHONE), "hub-board-phone")
    page.get_by_role("link", name="bob/spy:v1").click()
    check_layout(page, "hub-record")
    page.get_by_role("link", name=f"#{episode['id']}", exact=True).click()
    expect(page.frame_locator("iframe").locator(".line-score")).to_contain_text("bob/spy:v1")
    check_layout(page, "hub-episode")

    hub.run(ada, "upload-policy heuristic --game bottom-of-the-ninth --name dice")
    hub.run(ada, "submit dice -l spring --wait")
    assert "ada/dice:v1" not in [
        standing["label"] for standing in hub.get("/api/leagues/spring")["standings"]
    ]
    hub.process.terminate()
    assert hub.process.wait(60) == 0
    assert f"-{hub.process.pid}-" not in sandbox.run("ps -a --format '{{.Labels}}'", program="docker")
    hub.start()
    sandbox.run("admin league close spring")
    hub.fuzz(ada, "--exclude-path-regex 'atbat|^/arena'")


def test_kills_lose_nothing_and_count_nothing_twice(sandbox):
    """benches/hub-kills runs this with a hundred."""
    kills, dice = int(os.environ.get("KILLS", "5")), random.Random(7)
    hub = Hub(sandbox)
    token, acknowledged, is_over = hub.token("ada"), {}, threading.Event()
    sandbox.run(
        f"admin league create bottom-of-the-ninth --id l --pairs 100000 --house heuristic --house random {SHORT}"
    )
    hub.run(token, "upload-policy random --game bottom-of-the-ninth --name dice")
    hub.run(token, "submit dice -l l")

    def upload():
        while not is_over.wait(0.5):
            (sandbox.folder / "file").write_bytes(content := os.urandom(200_000))
            try:
                acknowledged[
                    json.loads(hub.run(token, f"upload-policy --file file -n f{len(acknowledged)} --json"))[
                        "id"
                    ]
                ] = content
            except AssertionError as refused:
                assert (
                    "cannot reach" in str(refused) or "no such" in str(refused) or "answer of" in str(refused)
                ), refused

    def check():
        so_far, specs = dict(acknowledged), dict(hub.rows("SELECT id, spec FROM policies"))
        for version, content in so_far.items():
            assert (
                sandbox.folder / "home/hub/blobs/1" / json.loads(specs[version])["sha256"]
            ).read_bytes() == content
        counts = """SELECT played, pentanomial, (SELECT json_group_array(points) FROM (
                        SELECT sum(json_extract(outcome, '$.half_points')) AS points FROM league_episodes e WHERE (e.one, e.other) = (p.one, p.other)
                        GROUP BY pair HAVING count(*) = 2)) FROM pairings p"""
        for played, pentanomial, points in hub.rows(counts):
            assert json.loads(pentanomial) == [json.loads(points).count(cell) for cell in range(5)]
            assert played == len(json.loads(points))
        [(episodes, twice, replays)] = hub.rows(
            "SELECT count(*), 2 * (SELECT total(played) FROM pairings), (SELECT count(*) FROM episode_files WHERE name = 'replay') FROM league_episodes"
        )
        assert episodes == twice == replays
        return episodes

    with ThreadPoolExecutor() as pool:
        uploads = pool.submit(upload)
        try:
            wait_until(lambda: hub.get("/api/leagues/l")["episodes"])
            for _ in range(kills):
                time.sleep(dice.uniform(0, 8))
                hub.kill()
                hub.start()
                check()
        finally:
            is_over.set()
        uploads.result()
    before = check()
    wait_until(lambda: check() > before)
    # A kill makes a certification start again, while the house's players play on.
    wait_until(lambda: not hub.rows("SELECT 1 FROM entrants WHERE status = 'pending'"))
    assert acknowledged and not hub.rows("SELECT status, report FROM entrants WHERE status != 'active'")
    print(f"{kills} kills; {len(acknowledged)} uploads and {before} episodes, all there once")


def test_a_full_disk_is_a_clear_error_and_passes(sandbox):
    home = sandbox.folder / "home"
    home.mkdir()
    subprocess.check_call(["mount", "-t", "tmpfs", "-o", "size=4m", "none", home])
    try:
        hub = Hub(sandbox)
        token, file = hub.token("ada"), sandbox.folder / "file"
        file.write_text("first")
        hub.run(token, "upload-policy --file file")
        subprocess.run(["dd", "if=/dev/zero", f"of={home}/filler"], check=False, capture_output=True)
        for content in ["first", "second"]:
            file.write_text(content)
            with pytest.raises(AssertionError, match="disk is full"):
                hub.run(token, "upload-policy --file file")
        assert hub.call("GET", "/").status_code == 200
        (home / "filler").unlink()
        assert "file:v2" in hub.run(token, "upload-policy --file file")
    finally:
        subprocess.check_call(["umount", "--lazy", home])
