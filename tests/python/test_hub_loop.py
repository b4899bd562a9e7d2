"""An author's whole loop: with the unmodified coworld client, in a release workflow, and in a browser."""

import json
import re
import socket
import ssl

import httpx
import pytest
from conftest import PHONE, ROOT, SANDLOT, Hub, Sandbox, check_layout, wait_until
from playwright.sync_api import expect

GAME = "my-game"
# Says what a game's own page can do on the hub.
VIEWER = """<!doctype html><title>Viewer</title><link rel="icon" href="data:,"><pre id="out"></pre>
<script src="viewer.js"></script>"""
VIEWER_SCRIPT = """
const say = (line) => (out.textContent += line + "\\n");
const replay = new URLSearchParams(location.hash.slice(1)).get("replay");
fetch(replay).then((answer) => answer.text()).then((text) => say(`replay of ${text.length} bytes`));
if (replay.includes("/files/")) {
  say(`origin ${window.origin}`);
  fetch("/api/leagues").then(() => say("the hub answers"), () => say("the hub is out of reach"));
}
"""


class Team:
    """Ada has uploaded a game and a policy with coworld, and Bob's policy is in the game's league."""

    def __init__(self, sandbox):
        self.sandbox, self.hub = sandbox, Hub(sandbox, "--rate-limit 0 --jobs 2")
        self.ada, self.bob = self.hub.token("ada"), self.hub.token("bob")
        sandbox.run(f"init game {GAME} --language raw")
        project = sandbox.folder / GAME
        template = json.loads((project / "coworld_manifest_template.json").read_text())
        template["game"]["replay_viewer"] = {"bundle": "viewer"}
        template["game"]["docs"]["readme"]["value"] += "\n\n## Scoring\n\n<script>alert(1)</script> **bold**"
        (project / "coworld_manifest_template.json").write_text(json.dumps(template))
        (project / "index.html").write_text(VIEWER)
        (project / "viewer.js").write_text(VIEWER_SCRIPT)
        hook = project / "tools/build_replay_viewer.sh"
        hook.parent.mkdir(exist_ok=True)
        hook.write_text('#!/bin/sh\nmkdir -p "$1" && cp index.html viewer.js "$1"\n')
        hook.chmod(0o755)
        sandbox.run(f"build --project {GAME} --version 0.1.0")
        self.manifest = json.loads((project / "dist/coworld_manifest.json").read_text())

        self.uploaded = self.coworld(f"upload-coworld {GAME}/dist/coworld_manifest.json --wait-certification")
        self.game = re.search(r"^Coworld: (cow_\S+)$", self.uploaded, re.MULTILINE)[1]
        sandbox.run(f"admin league create {self.game} --id spring --name 'Spring [/b]' --pairs 2")
        player = self.manifest["player"][0]
        self.policy = player["image"] + "".join(f" --run={word}" for word in player["run"])
        self.coworld(f"upload-policy {self.policy} --name mine")
        self.rival = json.loads(self.hub.run(self.bob, f"upload-policy {self.policy} -n rival --json"))["id"]
        self.hub.run(self.bob, "submit rival -l spring --wait")
        wait_until(lambda: self.hub.get("/api/leagues/spring")["episodes"] == 4)

    def coworld(self, line, **env):
        return self.hub.coworld(self.ada, line, PLAIN_LAYERS="1", **env)

    def json(self, line):
        return json.loads(self.coworld(f"{line} --json"))

    def write_request(self, opponent, **fields):
        roster = [{"player": {"policy_ref": "mine:v1"}}, {"player": opponent, "slot": -1}]
        body = {"target": {"league_id": "spring"}, "roster": roster, "num_episodes": 2} | fields
        (self.sandbox.folder / "request.json").write_text(json.dumps(body))


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    sandbox = Sandbox(tmp_path_factory.mktemp("team"))
    try:
        yield Team(sandbox)
    finally:
        sandbox.close()


def test_coworld_asks_for_episodes_and_gets_their_files(team):
    folder = team.sandbox.folder
    team.write_request({"random": True}, included_players=["bob"])
    request = team.json("xp-request create request.json --title 'one [/x] two'")
    id, episode = request["id"], request["episodes"][0]["id"]
    team.coworld(f"xp-request watch {id} --view results --until evidence --include replay")
    # Without --json, these also check the feed, and print the title as markup.
    assert "completed" in team.coworld(f"xp-request get {id}") and id in team.coworld(
        "xp-request list --mine"
    )
    assert len(team.json(f"xp-request episodes {id} --view results")["entries"]) == 2

    categories = ["results", "replay", "events", "error_info", "game_logs", "player_logs", "player_artifact"]
    team.coworld(f"xp-request download {id} -d evidence" + "".join(f" --include {it}" for it in categories))
    receipts = [json.loads(line) for line in (folder / "evidence/manifest.jsonl").read_text().splitlines()]
    saved = {
        it["filename"]: it["path"] for it in receipts if it["path"] and it["episode_request_id"] == episode
    }
    assert set(saved) == {"results.json", "replay", "game.log", "policy_agent_0.log"}
    results = json.loads((folder / "evidence" / saved["results.json"]).read_text())
    assert json.loads(team.coworld(f"episode-results {episode}")) == results
    assert [it["avg_reward"] for it in team.json(f"episode-stats {episode}")["policy_stats"]] == results[
        "scores"
    ]
    assert [seat["policy_name"] for seat in team.json(f"episodes {episode}")["participants"]] == [
        "mine",
        "rival",
    ]
    assert episode in team.coworld("episodes --policy mine:v1")
    assert episode in team.coworld(f"episodes --policy {team.rival} --with-replay")
    assert "policy_agent_0.log" in team.coworld(f"episode-logs {episode} --list")
    for flags in ["--game", "--agent 0", "-d logs"]:
        team.coworld(f"episode-logs {episode} {flags}")
    assert [path.name for path in (folder / "logs").glob("ereq*")] == [f"{episode}-policy_agent_0.log"]
    team.coworld("replays --policy mine -o replays")
    assert (folder / f"replays/{episode}.replay").read_bytes() == (
        folder / "evidence" / saved["replay"]
    ).read_bytes()
    for flags in ["--hosted", ""]:
        assert "index.html?replay=" in team.coworld(f"replay-open {episode} --no-open-browser {flags}")

    team.coworld("xp-request episodes xreq_999", exits=2)
    team.coworld("xp-request watch xreq_999", exits=2)
    team.write_request({"policy_ref": "nobody:v1"})
    refusal = team.coworld("xp-request create request.json", exits=1)
    assert "is no version of yours" in refusal and "Traceback" not in refusal
    assert "ada" in team.hub.coworld(team.ada, "status", program="softmax")


def test_coworld_reads_leagues_and_retires_an_entrant(team):
    [league], [division] = team.json("leagues"), team.json("divisions --league league_spring")
    assert (league["id"], league["game"]["coworld_id"]) == ("league_spring", team.game)
    round = team.json("rounds --league spring --status completed")["entries"][0]
    for line, sign in [
        ("leagues", "Spring"),
        ("leagues spring", "Spring"),
        (f"divisions {division['id']}", "Spring"),
        ("results league_spring", division["id"]),
        (f"results {division['id']}", "bob/rival:v1"),
        (f"results {round['id']}", "rival"),
        (f"rounds {round['id']}", "completed"),
        (f"episodes --round {round['id']}", "ereq_"),
        (f"memberships --division {division['id']} --champions-only", "rival"),
    ]:
        assert sign in team.coworld(line), line

    team.coworld(f"upload-policy {team.policy} --name brief")
    assert "Submitted to league" in team.coworld("submit brief --league league_spring --no-open-browser")
    wait_until(lambda: team.hub.rows("SELECT 1 FROM entrants WHERE label LIKE 'ada/%' AND status = 'active'"))
    [submission] = team.json("submissions --mine --policy brief")["entries"]
    retired = team.json(f"retire-membership {submission['league_policy_membership_id']}")
    assert (submission["status"], retired["status"]) == ("placed", "disqualified")


def test_coworld_uploads_and_downloads_games(team):
    assert "Hosted smoke certification: passed" in team.uploaded and "Canonical: yes" in team.uploaded
    assert team.game in team.coworld("list") and team.json(f"show {team.game}")["name"] == GAME
    assert team.json(f"status {team.game}")["certification"]["certified"]
    assert team.coworld("next-version my_game").strip() == "0.1.1"
    image = team.json("images")["entries"][0]
    assert team.json(f"images {image['id']}")["status"] == "ready"
    (team.sandbox.folder / "key").write_text("hunter2-hunter2")
    team.coworld(f"secret put {GAME} key key")
    assert [secret["size_bytes"] for secret in team.json(f"secret list {team.game}")] == [15]
    team.coworld(f"secret delete {GAME} key")

    team.coworld(f"download {GAME}")
    downloaded = f"coworld/{team.game}/coworld_manifest.json"
    team.sandbox.run(f"run-episode {downloaded} -o here")
    for image in json.loads((team.sandbox.folder / downloaded).with_name("coworld_images.json").read_text())[
        "images"
    ]:
        team.sandbox.run(f"rmi {image['local_image']}", program="docker")

    patch = json.dumps({"game": {"runnable": {"run": ["no-such-program"]}}})
    broken = f"upload-coworld --from-coworld {GAME} --version 0.0.1 --patch '{patch}'"
    assert "could not be started" in team.coworld(broken, exits=1)
    failed = team.json("list")["entries"][0]
    assert team.json(f"retry-certification {failed['id']}")["state"] in ("queued", "certifying")
    wait_until(lambda: team.hub.rows("SELECT 1 FROM games WHERE state = 'failed'"))
    status = team.json(f"status {failed['id']}")
    assert (status["coworld"]["canonical"], status["certification"]["failed_step"]) == (
        False,
        "smoke-episode",
    )


def test_sandlot_stands_in_for_coworld_in_the_release_workflow(team):
    def step(line, *patterns):
        names = {"SANDLOT_SERVER": team.hub.url, "SANDLOT_TOKEN": team.ada, "SANDLOT_BROWSER": "none"}
        said = team.sandbox.run(f'-c \'cd {GAME} && exec "$0" "$@"\' {SANDLOT} {line}', program="sh", **names)
        for pattern in patterns:
            assert re.search(pattern, said, re.MULTILINE), said
        return said

    template = team.sandbox.folder / GAME / "coworld_manifest_template.json"
    template.write_text(template.read_text().replace(f'"name": "{GAME}"', '"name": "released"'))
    manifest = "dist/coworld_manifest.json"
    step(
        f"build --version 1.2.3 --project . --compose compose.yaml --template {template.name} --output {manifest}"
    )
    step(
        f"certify {manifest} --no-open-report",
        re.escape("Replay liveness: skipped (static replay bundle declared"),
    )
    step(
        f"upload-policy {team.policy} --name shipped --secret-env K=0123456789",
        r"^Upload complete: (\S+):(v\d+)$",
    )
    assert "shipped:v1" in team.hub.run(team.ada, "policies")
    said = step(
        f"upload-coworld {manifest} --timeout-seconds 900 --wait-hosted-smoke --hosted-smoke-timeout-seconds 1800",
        "^Canonical: yes$",
        r"^Manifest hash: (sha256:\S+)$",
        r"^Upload complete: released:1\.2\.3$",
        "Hosted smoke certification: passed",
        "^Hosted certification: certified$",
    )
    game = re.search(r"^Coworld: (cow_\S+)$", said, re.MULTILINE)[1]
    assert json.loads(step(f"status {game} --json"))["coworld"]["canonical"] is True
    step("secret put released key compose.yaml")
    step("secret list released", "^key ")


def test_the_pages_of_a_game_a_request_and_a_policy(team, visit, chromium):
    def on_both(page, name):
        check_layout(page, name)
        check_layout(visit(page.url, **PHONE), f"{name}-phone")

    page = visit(team.hub.url)
    page.get_by_role("link", name=GAME).first.click()
    expect(page.locator(".prose").first).to_contain_text("<script>alert(1)</script>")
    on_both(page, "hub-game")
    page = visit(f"{team.hub.url}/policies/versions/{team.rival}")
    expect(page.locator(".ends").last).to_contain_text("after round 1")
    on_both(page, "hub-policy")

    team.write_request({"policy_ref": "rival"}, num_episodes=4, private=True, title="<b>Against Bob")
    request = json.loads(team.hub.run(team.ada, "xp-request create request.json --json"))
    page = visit(request["page_url"])
    expect(page.locator("[data-live]")).to_be_visible()
    expect(page.locator("main")).to_contain_text("completed: 4 of 4 episodes", timeout=150_000)
    expect(page.locator("h1")).to_have_text("<b>Against Bob")
    on_both(page, "hub-request")

    # The viewer's attempt on the hub is an error in the console, so these pages are not `visit`'s.
    watching = chromium.new_page()
    watching.goto(page.get_by_role("link", name=request["episodes"][0]["id"]).get_attribute("href"))
    alone = chromium.new_page()
    alone.goto(watching.locator("iframe").get_attribute("src"))
    for out in [watching.frame_locator("iframe").locator("#out"), alone.locator("#out")]:
        for line in ["origin null", "replay of", "the hub is out of reach"]:
            expect(out).to_contain_text(line)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def test_the_compose_file_gives_a_hub_behind_tls(sandbox):
    sandbox.run("build at-bat")
    image = json.loads((sandbox.folder / "dist/coworld_manifest.json").read_text())["game"]["runnable"][
        "image"
    ]
    domain, root = f"localhost:{free_port()}", sandbox.folder / "root.crt"
    settings = {
        "HUB_DOMAIN": domain,
        "HUB_PORT": str(free_port()),
        "HUB_HOME": str(sandbox.folder / "hub-home"),
        "HUB_IMAGE": image,
        "PROXY_IMAGE": "sandlot-test-caddy:1",
    }

    def compose(line):
        project = f"-p sandlot-test-{settings['HUB_PORT']} -f {ROOT}/deploy/compose.yaml"
        return sandbox.run(f"{project} {line}", program="docker-compose", **settings)

    def is_up():
        try:
            proxy = compose("ps -q proxy").strip()
            sandbox.run(f"cp {proxy}:/data/caddy/pki/authorities/local/root.crt {root}", program="docker")
            trusting = ssl.create_default_context(cafile=root)
            return httpx.get(f"https://{domain}/healthz", verify=trusting, trust_env=False).is_success
        except (AssertionError, httpx.TransportError):
            return False

    try:
        compose("up --detach --no-build")
        wait_until(is_up)
        token = compose("exec -T hub sandlot admin token create ada").strip()
        names = {"SANDLOT_SERVER": f"https://{domain}", "SANDLOT_TOKEN": token, "no_proxy": "localhost"}
        assert "certificate" in sandbox.run("list", exits=3, **names)
        names["SSL_CERT_FILE"] = str(root)
        sandbox.run("upload-policy random --game at-bat --name mine", **names)
        roster = [{"player": {"policy_ref": name}} for name in ("mine", "heuristic")]
        (sandbox.folder / "request.json").write_text(json.dumps({"coworld_id": "at-bat", "roster": roster}))
        assert f"Page: https://{domain}/requests/" in sandbox.run("xp-request create request.json", **names)
        sandbox.run("xp-request watch xreq_1 --timeout 150", **names)
        sandbox.run("xp-request download xreq_1 -d out", **names)
        sandbox.run("replay out/ereq_1/replay --verify")
    finally:
        print(compose("logs --tail 20"))
        compose("down --volumes")
