// Adds a review to a replay: slot 0's chance of winning, and what the decisions cost.
load(({ slots, chances, mistakes }) => {
  const name = (slot) => world.players[slot].name;
  const points = (share) => (100 * share).toFixed(share < 0.00995 ? 2 : 1);
  const signed = (share) => `${share < 0 ? "−" : "+"}${(100 * Math.abs(share)).toFixed(1)}`;
  const percent = (share) => `${Math.round(100 * share)}%`;
  const stepOf = ({ decision }) => steps.findIndex((step) => step.decisions > decision);
  const x = (position) => (100 * position) / (last || 1);
  const y = (position) => 100 * (1 - chances[position]);
  const goTo = (position) => (seek(position), run(false));

  const inWords = ({ played, better, fallback, situation }) => {
    const mix = Object.entries(better);
    const advice = mix.length === 1 ? mix[0][0] : mix.map(([it, share]) => `${it} ${percent(share)}`).join(", ");
    return `${played}${fallback ? " (a fallback)" : ""} at ${situation}. Better: ${advice}.`;
  };

  const line = chances.map((_, position) => `${x(position)},${y(position)}`).join(" ");
  const cursor = svg("line", { class: "cursor", y1: 0, y2: 100 });
  const mark = (mistake) =>
    h("button", {
      class: `mark slot-${mistake.slot}`,
      title: `${name(mistake.slot)} lost ${points(mistake.cost)}: ${inWords(mistake)}`,
      // The lists below have the same decisions, for a keyboard.
      tabindex: -1,
      style: { left: `${x(stepOf(mistake))}%`, top: `${y(stepOf(mistake))}%` },
      onclick: () => goTo(stepOf(mistake)),
    });
  const seekToClick = ({ clientX, currentTarget }) => {
    const { left, width } = currentTarget.getBoundingClientRect();
    goTo(Math.round((last * (clientX - left)) / width));
  };
  const label = `The chance that ${name(0)} wins, over the game`;
  const graph = h("div", { id: "chances" },
    svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": label, onclick: seekToClick },
      svg("polygon", { points: `0,50 ${line} 100,50` }),
      svg("line", { x1: 0, x2: 100, y1: 50, y2: 50 }),
      svg("polyline", { points: line }),
      cursor),
    slots.map(({ worst }) => worst.map(mark)));

  const row = (title, of) =>
    h("tr", {}, h("td", {}, title), slots.map((own, slot) => h("td", { class: "figure" }, of(own, slot))));
  const account = h("table", {},
    h("thead", {}, h("tr", {}, h("th", {}, "In points out of 100"),
      slots.map((_, slot) => h("th", { class: `slot-${slot}` }, name(slot))))),
    h("tbody", {},
      row("Chance at the start", (own) => (100 * own.expected).toFixed(1)),
      row("Its own mistakes", (own) => signed(-own.lost)),
      row("The other side's", (_, slot) => signed(slots[1 - slot].lost)),
      row("Luck", (own) => signed(own.luck)),
      row("Guessing right", (own) => signed(own.guessing)),
      row("Result", (own) => (100 * own.points).toFixed(1))));

  const worstOf = ({ worst }, slot) => [
    h("h3", { class: `slot-${slot}` }, `Worst decisions of ${name(slot)}`),
    worst.length === 0 && h("p", { class: "faint" }, "None cost anything against the equilibrium."),
    worst.map((mistake) =>
      h("button", { class: "mistake", onclick: () => goTo(stepOf(mistake)) },
        h("b", {}, `−${points(mistake.cost)} `), inWords(mistake), h("small", {}, mistake.moment))),
  ];

  const now = h("div", { id: "now" });
  byId("deck").after(h("section", { id: "review", class: "card", "aria-label": "Review" },
    h("h2", {}, "Chance of winning"), graph, now, account, slots.map(worstOf)));

  drawReview = () => {
    const { position } = world;
    fill(cursor, { x1: x(position), x2: x(position) }, []);
    const [from, to] = [steps[position - 1]?.decisions ?? 0, steps[position].decisions];
    const made = mistakes.filter(({ decision }) => from <= decision && decision < to);
    replace(now,
      h("p", {}, h("b", {}, `${name(0)} ${percent(chances[position])}`),
        made.length === 0 && to > from && h("span", { class: "faint" }, " These decisions cost nothing.")),
      made.map((it) => h("p", { class: "faint" }, `${name(it.slot)} lost ${points(it.cost)}: ${inWords(it)}`)));
  };
  drawReview();
});
