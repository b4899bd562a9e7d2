// The scene of a game that has none of its own: its state as a list, and a form built from `legal`.
// A game's scene overrides any part of it. Each part is given the `world` of shell.js.
const scene = {
  // How long a replay shows one step, in milliseconds.
  beat: 700,
  draw: ({ state }) =>
    h("section", { class: "card" }, h("h2", {}, "State"),
      h("dl", {}, Object.entries(state).map(([key, value]) => [h("dt", {}, words(key)), h("dd", {}, words(value))]))),
  // Below the controls.
  extras: () => null,
  question: ({ ask }) => capital(words(ask.ask)),
  choices({ ask, answer }) {
    const fields = Object.entries(ask.legal).map(([name, values]) => ({
      name, values, select: h("select", { name }, values.map((value) => h("option", {}, words(value)))),
    }));
    const onsubmit = (event) => {
      event.preventDefault();
      answer(Object.fromEntries(fields.map(({ name, values, select }) => [name, values[select.selectedIndex]])));
    };
    return h("form", { class: "stack", onsubmit },
      h("div", { class: "row" }, fields.map(({ name, select }) => h("label", {}, words(name), select))),
      h("button", { class: "primary" }, "Send"));
  },
  verdict({ players, results: { scores, winner }, slot }) {
    const [high, low] = [Math.max(...scores), Math.min(...scores)];
    const score = scores.length === 2 ? `${high === low ? " the tie" : ""}, ${high} to ${low}` : "";
    if (winner == null) return "It is a draw.";
    return `${winner === slot ? "You win" : `${players[winner].name} wins`}${score}.`;
  },
};

// A button that its key also presses.
const keyed = (key, label, attributes, note) =>
  h("button", { type: "button", "data-key": key, "aria-keyshortcuts": key, ...attributes },
    label, h("kbd", { "aria-hidden": "true" }, key), note && h("small", {}, note));

const lamps = (label, lit, all, tone) =>
  h("span", { role: "img", "aria-label": `${label}: ${lit}` }, `${label} `,
    h("span", { class: `lamps ${tone}` }, range(all).map((index) => h("i", { class: index < lit && "lit" }))));
