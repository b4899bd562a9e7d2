// AT-BAT: the two seats with their last words, the race to the goals, and the matrix.
const ROLES = ["Pitcher", "Batter"];
const taunt = h("input", { maxlength: facts.longest_taunt, placeholder: "A taunt, if you like", "aria-label": "Taunt", autocomplete: "off" });
const favoursPitcher = (call) => /strike|foul/.test(call);

function seat({ players, slot: own, committed, results }, slot, last) {
  const [choice, said] = slot === 0 ? [last?.pitch, last?.pitcher_taunt] : [last?.swing, last?.batter_taunt];
  return h("div", { class: `seat seat-${slot}` },
    h("h2", {}, ROLES[slot], slot === own && " (you)"),
    h("b", { class: "name" }, players[slot].name),
    h("div", { class: "choice" }, last ? choice ?? "no answer" : "?"),
    committed && !results && h("span", { class: `badge ${committed[slot] ? "good" : "faint"}` }, committed[slot] ? "Committed" : "Thinking"),
    said && h("q", {}, said));
}

function matrix(last) {
  const cell = (pitch, row) => (swing, column) => {
    const call = facts.calls[row][column];
    const isLast = last?.pitch === pitch && last?.swing === swing;
    return h("td", { class: `${favoursPitcher(call) ? "seat-0" : "seat-1"} ${isLast ? "last" : ""}` }, words(call));
  };
  return h("table", { class: "matrix" },
    h("thead", {}, h("tr", {}, h("td"), facts.swings.map((swing) => h("th", {}, swing)))),
    h("tbody", {}, facts.pitches.map((pitch, row) => h("tr", {}, h("th", {}, pitch), facts.swings.map(cell(pitch, row))))));
}

Object.assign(scene, {
  beat: 2200,

  draw(world) {
    const state = world.ask?.state ?? world.state;
    const last = state.history.at(-1);
    const { goals } = facts;
    return [
      h("section", { class: "card duel" },
        seat(world, 0, last),
        h("div", { class: "call" },
          h("span", { class: "faint" }, last ? `Pitch ${last.pitch_number} of ${goals.pitches}` : "First pitch"),
          h("b", { class: last && (favoursPitcher(last.outcome) ? "seat-0" : "seat-1") }, last ? capital(words(last.outcome)) : "Play ball")),
        seat(world, 1, last)),
      h("section", { class: "card row race" },
        lamps("Strikes", state.strikes, goals.strikes, "seat-0"),
        lamps("Balls", state.balls, goals.balls, "seat-1"),
        lamps("Bases", state.bases, goals.bases, "seat-1")),
    ];
  },

  extras: ({ state }) => h("section", { class: "card" }, h("h2", {}, "What beats what"), matrix(state.history.at(-1))),

  question: ({ ask }) => `Pitch ${ask.state.pitch_number}: ${ask.ask === "pitch" ? "what do you throw?" : "what is coming?"}`,

  choices({ ask, answer }) {
    const commit = (choice) => () => {
      const action = { choice, taunt: taunt.value };
      taunt.value = "";
      answer(action);
    };
    return [taunt, h("div", { class: "commits" }, ask.legal.choice.map((choice, index) => keyed(index + 1, capital(choice), { onclick: commit(choice) })))];
  },

  verdict({ players, slot, results: { winner, end } }) {
    const how = { strikeout: "with a strikeout", walk: "with a walk", bases: "on total bases", cap: "at the cap on pitches" }[end];
    if (winner === null) return end === "void" ? "The at-bat is void." : `A draw ${how}.`;
    return `${winner === slot ? "You win" : `${players[winner].name} wins`} ${how}.`;
  },
});
