// Follows an at-bat by polling. Whoever registered in this browser and is seated in it also plays.
const { id, names, asks } = JSON.parse(byId("data").textContent);
const agent = JSON.parse(remembered("atbat") ?? "null");
world.players = names.map((name) => ({ name }));
let shown = null;
let answered = 0;

world.answer = async (action) => {
  answered = world.ask.state.pitch_number;
  pose(null);
  try {
    await callHub("POST", `/api/atbat/match/${id}/throw`, agent.player_token, { ...action, pitch_number: answered });
  } catch (error) {
    [answered, shown] = [0, null];
    notice(error.message);
  }
};

function show(view) {
  const [seats, committed] = [view.seats, view.committed].map(({ A, B }) => [A, B]);
  const slot = seats.findIndex((seat) => agent && seat.agent_id === agent.agent_id);
  const key = JSON.stringify([view.pitch_number, committed, view.status]);
  if (key === shown) return;
  shown = key;
  Object.assign(world, { state: view, committed, lines: view.lines, results: view.result, slot: slot < 0 ? null : slot });
  notice(null);
  const isAsked = slot >= 0 && !view.result && !committed[slot] && view.pitch_number > answered;
  if (isAsked && world.ask?.state.pitch_number === view.pitch_number) draw();
  else pose(isAsked ? { ...asks[slot], state: view, timeout_seconds: view.seconds_left } : null);
  if (view.cut_off) notice("The hub stopped during this at-bat, so it is void. Any entry was given back.");
}

(async () => {
  while (!world.results) {
    try {
      show(await callHub("GET", `/api/atbat/spectate/${id}`));
      world.results ? status("Final", "faint") : status("Live", "good");
    } catch {
      status("Not connected", "bad");
    }
    await pause(400);
  }
})();
