const say = (text) => (byId("said").textContent = text);
const known = () => JSON.parse(remembered("atbat") ?? "null");
byId("name").value = known()?.name ?? "";

byId("house").onclick = () =>
  callHub("POST", "/api/atbat/house/start").then(({ match_id }) => location.assign(`/atbat/${match_id}`), (error) => say(error.message));

byId("join").onsubmit = async (event) => {
  event.preventDefault();
  event.submitter.disabled = true;
  const name = byId("name").value.trim();
  let agent = known();
  try {
    if (agent?.name !== name) agent = await callHub("POST", "/api/atbat/register", null, { name });
    remembered("atbat", JSON.stringify(agent));
    for (;;) {
      const { match_id } = await callHub("POST", "/api/atbat/queue", agent.player_token);
      if (match_id) return location.assign(`/atbat/${match_id}`);
      say("Waiting for an opponent…");
      await pause(1000);
    }
  } catch (error) {
    if (error.status === 401) remembered("atbat", "null");
    say(error.status === 402 ? `${capital(error.message)} with an x402 client, for the player_id ${agent.agent_id}.` : error.message);
    event.submitter.disabled = false;
  }
};
