// Follows a game over its sockets. A person's page is a spectator too: /global tells it the whole
// story so far, which is why a reload loses nothing.
const LONGEST_PAUSE = 8000;
const isSeated = location.pathname.endsWith("/player");

// Opens `path` beside /client, and again whenever it breaks before the game is over.
function follow(path, hear, pause = 500) {
  const address = new URL(`../${path}`, location);
  address.protocol = address.protocol.replace("http", "ws");
  const socket = new WebSocket(address);
  socket.onopen = () => {
    pause = 500;
    status("Live", "good");
    notice(null);
  };
  socket.onmessage = ({ data }) => hear(JSON.parse(data), socket);
  socket.onclose = ({ code }) => {
    if (world.results) return;
    if (code === 1000 && path.startsWith("player")) {
      status("Watching", "warn");
      notice("This slot is now played from somewhere else. Reload to take it back.");
      world.slot = world.own = null;
      return pose(null);
    }
    status("Not connected", "bad");
    notice("The game does not answer: it has ended, or this link is wrong. Trying again…");
    setTimeout(() => follow(path, hear, Math.min(2 * pause, LONGEST_PAUSE)), pause);
  };
}

// A busy game sends more frames than a screen shows.
let isDrawDue = false;
function drawSoon() {
  if (!isDrawDue) requestAnimationFrame(() => ((isDrawDue = false), draw()));
  isDrawDue = true;
}

function end({ results }) {
  world.results = results;
  status("Final", "faint");
  pose(null);
}

follow("global", (frame) => {
  if (frame.type === "final") return end(frame);
  if (frame.type === "state") Object.assign(world, { players: frame.players, events: [], lines: [] });
  world.state = frame.state;
  world.picture = frame.picture;
  world.states.push(frame.state);
  world.events = world.events.concat(frame.events);
  world.lines = world.lines.concat(frame.lines);
  if (frame.type === "state" && isSeated && world.slot === null) sitDown();
  drawSoon();
});

function sitDown() {
  const query = new URLSearchParams(location.search);
  query.set("hold", "1");
  query.set("views", "1");
  world.slot = Number(query.get("slot"));
  offer();
  follow(`player?${query}`, (frame, socket) => {
    if (frame.type === "final") return end(frame);
    if (frame.type === "view") return (world.own = frame), drawSoon();
    world.answer = (action) => {
      socket.send(JSON.stringify({ type: "action", action, ask_id: frame.ask_id }));
      pose(null);
    };
    pose(frame);
  });
}
