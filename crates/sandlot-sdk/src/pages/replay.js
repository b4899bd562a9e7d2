// Plays the recording that `load` gives.
const BEATS_AT_THE_END = 5;
let [steps, results, last, timer] = [[], null, -1, null];
// review.js sets this, on a page that has a review.
let drawReview = () => {};

function seek(position) {
  world.position = Math.max(0, Math.min(last, position));
  const played = steps.slice(0, world.position + 1);
  world.state = played.at(-1).state;
  world.picture = played.at(-1).picture;
  world.events = played.flatMap((step) => step.events);
  world.lines = played.flatMap((step) => [...step.fallbacks, ...step.lines]);
  world.results = world.position === last ? results : null;
  if (world.results) world.lines.push(scene.verdict(world));
  byId("seek").value = world.position;
  byId("seek").setAttribute("aria-valuetext", `Step ${world.position} of ${last}`);
  draw();
  drawReview();
  drawCalls(played.findLast((step) => step.consultations));
}

// Shows the latest decisions for which a model was called, each with its calls.
let stepOfCalls;
function drawCalls(step) {
  if (step === stepOfCalls) return;
  stepOfCalls = step;
  const card = byId("calls");
  // Someone who is reading prompts wants the next one open too.
  const open = Boolean(card.querySelector("details[open]"));
  const message = ([role, text]) => [h("p", {}, role), h("pre", { tabindex: 0 }, text)];
  const call = ({ facts, prompt, reply }) => [
    h("p", {}, facts),
    h("pre", { tabindex: 0 }, reply),
    h("details", { open }, h("summary", { onclick: () => run(false) }, "Prompt"), prompt.map(message)),
  ];
  const decision = ({ slot, ask, action, calls }) => [
    h("h3", {}, `${world.players[slot].name}, ${words(ask)}: ${JSON.stringify(action)}`),
    calls.map(call),
  ];
  card.hidden = !step;
  replace(card, h("h2", {}, "Calls to models"), step?.consultations.map(decision));
}

function run(isPlaying) {
  clearTimeout(timer);
  const beats = world.position === last ? BEATS_AT_THE_END : 1;
  const advance = () => (seek((world.position + 1) % steps.length), run(true));
  timer = isPlaying ? setTimeout(advance, (beats * scene.beat) / byId("speed").value) : null;
  byId("pause").setAttribute("aria-label", isPlaying ? "Pause" : "Play");
  byId("pause").querySelector("path").setAttribute("d", isPlaying ? "M2 1h2v8H2zM6 1h2v8H6z" : "M2 1v8l7-4z");
}

const step = (by) => (seek(world.position + by), run(false));
byId("back").onclick = () => step(-1);
byId("next").onclick = () => step(1);
byId("pause").onclick = () => run(timer === null);
byId("speed").onchange = () => run(timer !== null);
byId("seek").oninput = ({ target }) => (seek(target.valueAsNumber), run(timer !== null));
addEventListener("keydown", (event) => {
  const by = { ArrowLeft: -1, ArrowRight: 1, Home: -last, End: last }[event.key];
  const pauses = event.key === " " && !event.target.matches("button");
  if (last < 0 || !isShortcut(event) || !(by || pauses)) return;
  event.preventDefault();
  by ? step(by) : run(timer === null);
});

load((recording) => {
  ({ steps, results } = recording);
  last = steps.length - 1;
  Object.assign(world, { players: recording.players, steps, states: steps.map((step) => step.state) });
  byId("seek").max = last;
  byId("deck").hidden = false;
  // Each mark of the track says why a slot fell back there.
  replace(byId("marks"), steps.map(({ fallbacks }, index) => fallbacks.length > 0 &&
    h("i", { title: fallbacks.map(fallbackInWords).join("\n"), style: { left: `${(100 * index) / (last || 1)}%` } })));
  status("Replay", "faint");
  seek(0);
  run(true);
});
