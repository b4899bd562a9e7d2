"use strict";
// One page for a slot, a spectator and a replay. It knows no rules: it shows what it is sent.

const byId = (id) => document.getElementById(id);
const words = (value) =>
  typeof value === "string" ? value.replaceAll("_", " ") : JSON.stringify(value);
const pairs = (object) =>
  Object.entries(object).map(([key, value]) => `${words(key)} ${words(value)}`).join(", ");

function element(tag, ...children) {
  const node = document.createElement(tag);
  node.append(...children);
  return node;
}

function show({ game, state, events = [] }) {
  if (game) byId("title").textContent = game;
  if (state) {
    const row = ([key, value]) => [element("dt", words(key)), element("dd", words(value))];
    byId("state").replaceChildren(...Object.entries(state).flatMap(row));
  }
  for (const { event, ...fields } of events) {
    byId("events").prepend(element("li", element("b", words(event)), " ", pairs(fields)));
  }
}

function ask(frame) {
  const form = byId("ask");
  const fields = Object.entries(frame.legal).map(([name, choices]) => {
    const select = element("select", ...choices.map((choice) => element("option", words(choice))));
    return { name, choices, select };
  });
  const labels = fields.map(({ name, select }) => element("label", words(name), select));
  form.replaceChildren(...labels, element("button", "Send"));
  form.hidden = false;
  form.onsubmit = (event) => {
    event.preventDefault();
    const chosen = fields.map(({ name, choices, select }) => [name, choices[select.selectedIndex]]);
    const action = Object.fromEntries(chosen);
    socket.send(JSON.stringify({ type: "action", action, ask_id: frame.ask_id }));
    form.hidden = true;
    say("Waiting for the other side…");
  };
  const rejected = frame.rejected ? ` Your last ask fell back: ${frame.rejected.detail}.` : "";
  say(`Slot ${frame.slot}: ${words(frame.ask)}, within ${frame.timeout_seconds} s.${rejected}`);
}

function replay({ replay, steps }) {
  const seek = byId("seek");
  seek.max = steps.length - 1;
  seek.hidden = false;
  seek.oninput = () => {
    const played = steps.slice(0, seek.valueAsNumber + 1);
    byId("events").replaceChildren();
    const events = played.flatMap((step) => step.events);
    show({ game: replay.game, state: played.at(-1).state, events });
  };
  seek.oninput();
  say(`Replay. Final scores: ${replay.results.scores.join(" to ")}.`);
}

function say(text) {
  byId("status").textContent = text;
}

const address = new URL(`../${location.pathname.split("/").pop()}${location.search}`, location);
address.protocol = address.protocol.replace("http", "ws");
const socket = new WebSocket(address);
socket.onopen = () => say("Connected.");
socket.onclose = () => say("Not connected: the game has ended, or this link is wrong.");
socket.onmessage = ({ data }) => {
  const frame = JSON.parse(data);
  show(frame);
  if (frame.type === "observation") ask(frame);
  if (frame.type === "replay") replay(frame);
  if (frame.type === "final") {
    socket.onclose = null;
    byId("ask").hidden = true;
    say(`Game over. Scores by slot: ${frame.results.scores.join(" to ")}.`);
  }
};
