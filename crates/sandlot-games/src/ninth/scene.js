// Bottom of the Ninth: the line score, the diamond, the zone, and each pitcher's chart.
const CALL_TONES = { ball: "ball", called_strike: "strike", swinging_strike: "strike", foul: "foul", in_play: "play" };
const NOTES = {
  standard: "even odds", pull: "more outs, more homers", spread: "more singles, few homers",
  patient: "draws walks", balanced: "in between", aggressive: "fewer fouls",
  fastball: "surest strike", slider: "harder to hit", changeup: "hardest to hit",
};
const BASES = [[150, 128], [100, 78], [50, 128]];
const OUTFIELD = {
  standard: [[42, 58], [100, 32], [158, 58]],
  pull: [[30, 68], [66, 40], [116, 34]],
  spread: [[22, 76], [100, 22], [178, 76]],
};
const chosen = { pitch_type: "fastball", steal: false };

// Sums events up: runs by slot and inning, all pitches, and those of the latest plate appearance.
function tally(events) {
  const sum = { runs: [[], []], pitches: [], latest: [], ending: null };
  let batter, inning, isFresh;
  for (const event of events) {
    if (event.event === "half_inning") {
      [batter, inning] = [facts.batting[event.half], event.inning - 1];
      sum.runs[batter][inning] = 0;
    } else if (event.event === "pitch") {
      if (isFresh) Object.assign(sum, { latest: [], ending: null });
      isFresh = false;
      const pitch = { ...event, batter };
      sum.latest.push(pitch);
      sum.pitches.push(pitch);
    } else if (event.event === "pa_end") {
      sum.runs[batter][inning] += event.runs;
      [sum.ending, isFresh] = [event, true];
    } else if (event.event === "steal") {
      Object.assign(sum, { latest: [], ending: { outcome: event.safe ? "stolen_base" : "caught_stealing" } });
      isFresh = true;
    }
  }
  return sum;
}

function lineScore({ players, slot: own, results }, state, runs) {
  const team = (slot) => {
    const bats = !results && facts.batting[state.half] === slot;
    return h("tr", {},
      h("th", { scope: "row", class: bats && "bats" },
        players[slot].name, slot === own && h("span", { class: "you faint" }, " (you)")),
      range(state.innings).map((inning) =>
        h("td", { class: bats && inning + 1 === state.inning && "now" }, runs[slot][inning] ?? (results ? "x" : ""))),
      h("td", { class: "total" }, state.scores[slot]));
  };
  return h("table", { class: "line-score", "aria-label": "Line score" },
    h("thead", {}, h("tr", {}, h("td"), range(state.innings).map((inning) => h("th", {}, inning + 1)), h("th", {}, "R"))),
    h("tbody", {}, team(facts.batting.top), team(facts.batting.bottom)));
}

function diamond({ bases, shift }) {
  const taken = ["first", "second", "third"].filter((_, base) => bases[base]);
  const label = taken.length ? `Runners on ${taken.join(" and ")}` : "Bases empty";
  return svg("svg", { class: "diamond", viewBox: "-8 0 216 196", role: "img", "aria-label": label },
    svg("path", { class: "grass", d: "M100 190L-4 86A112 112 0 0 1 204 86Z" }),
    svg("path", { class: "dirt", d: "M100 190L30 120A74 74 0 0 1 170 120Z" }),
    svg("path", { class: "grass", d: "M100 168L60 128L100 88L140 128Z" }),
    svg("circle", { class: "dirt", cx: 100, cy: 130, r: 9 }),
    svg("circle", { class: "dirt", cx: 100, cy: 177, r: 15 }),
    svg("path", { class: "chalk", d: "M1 79L100 178L199 79" }),
    svg("path", { class: "base", d: "M95 173h10v5l-5 5l-5-5z" }),
    [...OUTFIELD[shift ?? "standard"], [100, 130]].map(([cx, cy]) => svg("circle", { class: "fielder", cx, cy, r: 3.5 })),
    BASES.map(([x, y], base) => [
      svg("path", { class: "base", d: `M${x} ${y - 7}l7 7l-7 7l-7-7z` }),
      bases[base] && svg("circle", { class: "runner", cx: x, cy: y, r: 8 }),
    ]));
}

function zone({ ask, answer }, pitches) {
  const aims = ask?.legal.zone;
  const cell = (number) => {
    const balls = pitches.map((pitch, index) => pitch.zone === number && h("span", {
      class: `pitch ${CALL_TONES[pitch.call]} ${index === pitches.length - 1 ? "last" : ""}`,
      title: `${pitch.pitch_type}: ${words(pitch.call)}`,
    }, index + 1));
    return h("button", {
      "data-key": number, "aria-label": `Zone ${number}`, disabled: !aims?.includes(number),
      onclick: () => answer({ pitch_type: chosen.pitch_type, zone: number }),
    }, h("small", {}, number), balls);
  };
  return h("div", { class: `zone ${aims ? "aiming" : ""}`, role: "group", "aria-label": "The zone" },
    range(9).map((index) => cell(index + 1)));
}

function headline({ latest, ending }) {
  const pitch = latest.at(-1);
  const call = pitch && `${capital(pitch.pitch_type)}: ${words(pitch.call)}`;
  const runs = ending?.runs ? `, ${ending.runs} in` : "";
  const outcome = ending && capital(words(ending.outcome)).replace("Homerun", "Home run") + runs;
  return h("p", { class: "headline" }, h("b", {}, outcome || call || "Play ball"), h("span", { class: "faint" }, ending && call));
}

function chart({ players }, all, slot) {
  const [thrown, faced] = [false, true].map((bats) => all.filter((pitch) => (pitch.batter === slot) === bats));
  const share = (some, of) => `${Math.round((100 * some.length) / (of.length || 1))}%`;
  const cells = (type) => range(9).map((index) => thrown.filter((p) => p.pitch_type === type && p.zone === index + 1).length);
  const most = Math.max(1, ...facts.pitch_types.flatMap(cells));
  const cell = (count, index) =>
    h("span", { title: `Zone ${index + 1}: ${count}`, class: count > 0.6 * most && "hot", style: { "--heat": `${(100 * count) / most}%` } }, count || "");
  return h("section", { class: "card chart" },
    h("h2", {}, `${players[slot].name}: ${thrown.length} thrown`),
    h("div", { class: "heats" }, facts.pitch_types.map((type) => h("figure", {},
      h("div", { class: "heat" }, cells(type).map(cell)),
      h("figcaption", {}, `${type} ${share(thrown.filter((pitch) => pitch.pitch_type === type), thrown)}`)))),
    h("p", { class: "faint" }, `At bat: swung at ${share(faced.filter((pitch) => pitch.swing), faced)} of ${faced.length}.`));
}

Object.assign(scene, {
  draw(world) {
    const [state, sum] = [world.ask?.state ?? world.state, tally(world.events)];
    const stance = state.shift && [`${state.shift} shift`, state.approach && `${state.approach} batter`].filter(Boolean);
    return [
      h("section", { class: "card" }, lineScore(world, state, sum.runs)),
      h("section", { class: "card" },
        h("div", { class: "count row" },
          h("b", {}, world.results ? "Final" : `${capital(state.half)} ${state.inning}`),
          lamps("Balls", state.balls, 3, "good"), lamps("Strikes", state.strikes, 2, "warn"), lamps("Outs", state.outs, 2, "bad")),
        h("div", { class: "park" },
          diamond(state), zone(world, sum.latest),
          h("p", { class: "faint" }, stance ? capital(stance.join(", ")) : ""), headline(sum))),
    ];
  },

  // A replay charts the whole game from its first step on.
  extras(world) {
    const { pitches } = tally(world.steps?.flatMap((step) => step.events) ?? world.events);
    return h("div", { class: "charts" }, [facts.batting.top, facts.batting.bottom].map((slot) => chart(world, pitches, slot)));
  },

  question: ({ ask }) => ({
    pa_setup_fielding: "A new batter. Set your fielders.",
    pa_setup_batting: "You are up. Pick your approach.",
    pitch: "Pick a pitch, then a zone.",
    swing: "Here comes the pitch.",
  })[ask.ask],

  choices({ ask, answer, redraw }) {
    const choose = (change) => () => (Object.assign(chosen, change), redraw());
    const each = (field, keys, attributes) => ask.legal[field].map((value, index) =>
      keyed(keys[index], capital(value), attributes(value), NOTES[value]));
    const bat = (approach) => {
      const { steal } = chosen;
      chosen.steal = false;
      answer({ approach, steal });
    };
    return h("div", { class: "row" }, {
      pa_setup_fielding: () => each("shift", "123", (shift) => ({ onclick: () => answer({ shift }) })),
      pa_setup_batting: () => [
        each("approach", "123", (approach) => ({ onclick: () => bat(approach) })),
        ask.state.bases.includes(true) &&
          keyed("r", "Steal", { "aria-pressed": `${chosen.steal}`, onclick: choose({ steal: !chosen.steal }) }, "first to second"),
      ],
      pitch: () => each("pitch_type", "fsc", (pitch_type) =>
        ({ "aria-pressed": `${pitch_type === chosen.pitch_type}`, onclick: choose({ pitch_type }) })),
      swing: () => [
        keyed("s", "Swing", { class: "primary", onclick: () => answer({ swing: true }) }, "go for it"),
        keyed("t", "Take", { onclick: () => answer({ swing: false }) }, "let it pass"),
      ],
    }[ask.ask]());
  },
});
