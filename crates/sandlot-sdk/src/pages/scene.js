// The scene of a game that has none of its own: its picture, its view, and controls built from `legal`.
// A game's scene overrides any part of it. Each part is given the `world` of shell.js.
const MOST_BUTTONS = 40;
const isNested = (value) => value !== null && typeof value === "object";
const isFlat = (value) => Array.isArray(value) && !value.some(isNested);

// Any JSON, laid out for reading: a board as a table, and text with lines as it is written.
function readable(value) {
  if (typeof value === "string") return value.includes("\n") ? h("pre", {}, value) : value;
  if (!isNested(value)) return value === null ? h("span", { class: "faint" }, "·") : String(value);
  if (Object.keys(value).length === 0) return h("span", { class: "faint" }, "none");
  if (!Array.isArray(value)) return h("dl", {}, Object.entries(value).map(([key, field]) => [h("dt", {}, words(key)), h("dd", {}, readable(field))]));
  if (isFlat(value)) return value.map((item, index) => [index > 0 && ", ", readable(item)]);
  if (!value.every(isFlat)) return h("ol", { start: 0 }, value.map((item) => h("li", {}, readable(item))));
  const row = (cells) => h("tr", {}, cells.map((cell) => h("td", {}, readable(cell))));
  return h("div", { class: "scrolls" }, h("table", { class: "grid" }, value.map(row)));
}

// In an <img>, an SVG can run no script and load nothing. It needs its namespace there.
function drawing(picture) {
  const source = picture.replace(/<svg(?![^>]*\sxmlns=)/, '<svg xmlns="http://www.w3.org/2000/svg"');
  return h("img", { class: "picture", alt: "A picture of the game", src: `data:image/svg+xml,${encodeURIComponent(source.toWellFormed())}` });
}

const actionInWords = (action) => Object.entries(action).map(([key, value]) => `${words(key)} ${words(value)}`).join(", ") || "go on";

// For a `legal` that lists whole actions. The keys are letters, since actions often hold numbers.
function actionChoices(actions, answer) {
  const button = (action, index) => {
    const attributes = { onclick: () => answer(action) };
    return actions.length > 9 ? h("button", attributes, actionInWords(action)) : keyed("abcdefghi"[index], actionInWords(action), attributes);
  };
  if (actions.length <= MOST_BUTTONS) return h("div", { class: "row" }, actions.map(button));
  const select = h("select", { "aria-label": "Action" });
  actions.forEach((action) => select.append(h("option", {}, actionInWords(action))));
  return h("div", { class: "row" }, select, h("button", { class: "primary", onclick: () => answer(actions[select.selectedIndex]) }, "Send"));
}

const viewCard = (state) => h("section", { class: "card" }, h("h2", {}, "State"), readable(state));

const scene = {
  // How long a replay shows one step, in milliseconds.
  beat: 700,
  draw(world) {
    const { state, picture } = world.own ?? world;
    return picture ? h("section", { class: "card" }, drawing(picture)) : viewCard(state);
  },
  // Below the controls.
  extras(world) {
    const { state, picture } = world.own ?? world;
    return picture ? viewCard(state) : null;
  },
  question: ({ ask }) => capital(words(ask.ask)),
  choices({ ask, answer }) {
    if (Array.isArray(ask.legal)) return actionChoices(ask.legal, answer);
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
    const leaders = range(scores.length).filter((index) => scores[index] === high);
    if (winner === undefined && scores.length === 1) return `The score is ${high}.`;
    if (winner === undefined && leaders.length === 1) [winner] = leaders;
    if (winner === undefined && high > low) return `${leaders.map((index) => players[index].name).join(" and ")} share the lead.`;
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
