// Shows a `world`, which a feed fills: live.js from sockets, replay.js from a recording.
const world = {
  players: [],
  state: undefined,
  // The state as an SVG image, if the game draws one.
  picture: undefined,
  // The `state` and the `picture` of the viewer's own slot, if the game sends them.
  own: null,
  // Every state that is known, in order: in a replay, the later ones too.
  states: [],
  events: [],
  // The play-by-play: strings, whose indent is their depth, and a replay's fallbacks.
  lines: [],
  results: null,
  // The viewer's own slot, and its open ask.
  slot: null,
  ask: null,
  // All of a replay's steps, and which one is shown.
  steps: null,
  position: 0,
  answer: null,
  redraw: () => (draw(), offer()),
};

function status(text, tone) {
  Object.assign(byId("status"), { textContent: text, className: `badge ${tone}`, hidden: false });
}

function notice(text) {
  Object.assign(byId("notice"), { textContent: text ?? "", hidden: !text });
}

// Redrawing replaces the focused control, so its twin takes the focus.
function keepingFocus(change) {
  const focused = document.activeElement;
  const key = focused?.dataset.key;
  change();
  if (focused === document.activeElement) return;
  const twin = key && document.querySelector(`[data-key="${CSS.escape(key)}"]:enabled`);
  (twin || focused).focus({ preventScroll: true });
}

function draw() {
  if (world.state === undefined) return;
  keepingFocus(() => {
    replace(byId("scene"), scene.draw(world));
    replace(byId("extras"), scene.extras(world));
  });
  drawLog();
  if (world.results && !world.steps) notice(scene.verdict(world));
}

function drawLog() {
  const log = byId("log");
  const follows = world.steps || log.scrollHeight - log.scrollTop - log.clientHeight < 60;
  while (log.children.length > world.lines.length) log.lastChild.remove();
  log.append(...world.lines.slice(log.children.length).map(logEntry));
  if (follows) log.scrollTop = log.scrollHeight;
}

function logEntry(line) {
  if (typeof line !== "string") return h("li", { class: "fallback" }, fallbackInWords(line));
  return h("li", { class: `depth-${Math.min(2, line.search(/\S|$/) >> 1)}` }, line.trim());
}

const fallbackInWords = ({ slot, ask, reason, detail }) =>
  `${world.players[slot].name} fell back on ${words(ask)}: ${words(reason)}${detail ? `: ${detail}` : ""}`;

// Shows the open ask, or that there is none.
function offer() {
  const { ask } = world;
  byId("turn").hidden = world.slot === null || Boolean(world.results);
  byId("question").textContent = ask ? scene.question(world) : "Waiting for the other side…";
  const rejected = ask?.rejected && `Your last answer did not count: ${ask.rejected.detail}.`;
  Object.assign(byId("rejected"), { textContent: rejected ?? "", hidden: !rejected });
  keepingFocus(() => replace(byId("choices"), ask && scene.choices(world)));
  // So that Tab starts from here, and not from the top of the page.
  if (ask && document.activeElement === document.body) {
    fill(byId("question"), { tabindex: -1, style: { outline: "none" } }, []).focus({ preventScroll: true });
  }
  showTimeLeft();
}

function pose(ask) {
  world.ask = ask && { ...ask, due: performance.now() + ask.timeout_seconds * 1000 };
  world.redraw();
}

function showTimeLeft() {
  const seconds = world.ask ? Math.max(0, (world.ask.due - performance.now()) / 1000) : 0;
  const whole = Math.ceil(seconds);
  const text = `${Math.floor(whole / 60)}:${String(whole % 60).padStart(2, "0")} left`;
  Object.assign(byId("left"), { textContent: world.ask ? text : "", className: seconds < 10 ? "bad" : "" });
  byId("fuse").style.transform = `scaleX(${seconds / (world.ask?.timeout_seconds || 1)})`;
  if (world.ask && seconds === 0) pose(null);
}
setInterval(showTimeLeft, 250);

const isShortcut = (event) =>
  !(event.ctrlKey || event.metaKey || event.altKey) &&
  !event.target.matches("select, textarea, input:not([type=range])");

addEventListener("keydown", (event) => {
  const key = CSS.escape(event.key.toLowerCase());
  const button = isShortcut(event) && !event.repeat && document.querySelector(`[data-key="${key}"]:enabled`);
  if (!button) return;
  event.preventDefault();
  button.click();
});
