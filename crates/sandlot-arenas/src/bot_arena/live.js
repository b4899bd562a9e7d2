// Follows a run by polling for what it does not have yet.
const { id } = JSON.parse(byId("data").textContent);
// A reload must show this run, also if the link named none.
history.replaceState(null, "", `/viewer?run_id=${id}`);
const WAITS = { queued: "This run is waiting in the queue.", waiting: "The galaxy is waiting for its governors." };
const past = [];

(async () => {
  for (let isOver = false; !isOver; await pause(500)) {
    const known = `events=${world.events.length}&history=${past.length}`;
    const live = await callHub("GET", `/arena/v1/runs/${id}/live?${known}`).catch(() => status("Not connected", "bad"));
    if (!live) continue;
    isOver = live.status === "over";
    isOver ? status("Final", "faint") : status("Live", "good");
    const failure = live.ending?.failure_reason;
    notice(failure ? `This run failed: ${words(failure)}.` : isOver ? "The run is over. Reload for its replay." : WAITS[live.status]);
    if (!live.state || live.state.tick === world.state?.tick) continue;
    past.push(...live.history);
    world.events.push(...live.events);
    world.lines.push(...live.lines);
    Object.assign(world, { players: live.players, state: live.state, states: [...past, live.state] });
    draw();
  }
})();
