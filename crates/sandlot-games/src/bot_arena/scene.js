// Bot Arena: the galaxy as a map, one planet's history, and what the governors say.
const [HEALTH, WEALTH, PRICES, STOCKS] = [0, 1, 2, 5];
const RADII = { hub: 2.3, colony: 1.25, farm: 1.5, mine: 1.5, refinery: 1.5 };
const shown = { planet: null, layer: "health", isWhole: null };
// A person's orders for the open ask, by planet.
let orders = {};

const figure = (value) => value.toLocaleString("en", { maximumFractionDigits: value < 100 ? 2 : 0 });
const change = (world, fields) => () => (Object.assign(shown, fields), world.redraw());

function colour(figures) {
  if (figures[HEALTH] === 0) return "none";
  if (shown.layer === "health") return `hsl(${135 * figures[HEALTH] ** 2} 65% 55%)`;
  const asset = facts.assets.indexOf(shown.layer);
  const dearness = Math.max(-1, Math.min(1, Math.log2(figures[PRICES + asset] / facts.base[asset])));
  return `hsl(${dearness < 0 ? 205 : 28} ${90 * Math.abs(dearness)}% 62%)`;
}

function ship(sites, tick, [start, seller, buyer, asset, loads, left, arrives]) {
  const isLaden = tick >= loads;
  const [from, to] = (isLaden ? [seller, buyer] : [start, seller]).map((planet) => sites[planet]);
  const done = isLaden ? (tick - loads) / (arrives - loads) : (tick - left) / (loads - left);
  const [x, y] = [from.x + (to.x - from.x) * done, from.y + (to.y - from.y) * done];
  const turn = (Math.atan2(to.y - from.y, to.x - from.x) * 180) / Math.PI;
  return svg("g", { class: isLaden ? `asset-${asset}` : "empty" },
    isLaden && svg("line", { class: "lane", x1: x, y1: y, x2: to.x, y2: to.y }),
    svg("path", { class: "ship", d: "M1 0L-0.7 0.6V-0.6Z", transform: `translate(${x} ${y}) rotate(${turn}) scale(${shown.isWhole ? 1 : 0.6})` }));
}

function galaxy(world, sites) {
  const { tick, map } = world.state;
  const { sector } = sites[shown.planet];
  const [framed, scale] = shown.isWhole ? [sites, 1] : [sites.filter((site) => site.sector === sector), 0.6];
  const [[left, width], [top, height]] = ["x", "y"].map((axis) => {
    const places = framed.map((site) => site[axis]);
    return [Math.min(...places) - 5, Math.max(...places) - Math.min(...places) + 10];
  });
  const planet = (site, index) => {
    const [figures, radius] = [map.planets[index], RADII[site.kind] * scale];
    const isNamed = shown.isWhole ? site.role === "hub" : site.sector === sector;
    const name = shown.isWhole ? site.sector : site.id.split("-")[1];
    return svg("g", { class: `planet ${index === shown.planet ? "chosen" : ""} ${shown.isWhole || site.sector === sector ? "" : "far"}`, onclick: change(world, { planet: index }) },
      svg("title", {}, `${site.id}, ${site.kind}: health ${figures[HEALTH]}`),
      svg("circle", { cx: site.x, cy: site.y, r: radius, fill: colour(figures) }),
      isNamed && svg("text", { x: site.x, y: site.y + (shown.isWhole ? 11 : radius + 1.4), "font-size": shown.isWhole ? 3 : 1.3 }, name));
  };
  return svg("svg", { class: "galaxy", viewBox: `${left} ${top} ${width} ${height}`, role: "img", "aria-label": "The galaxy" },
    map.voyages.map((voyage) => ship(sites, tick, voyage)), sites.map(planet));
}

function plot(world, title, columns, floor) {
  const series = columns.map((column) => world.states.map(({ tick, map }) => [tick, map.planets[shown.planet][column]]));
  const most = series.flat().reduce((most, [, value]) => Math.max(most, value), floor);
  const x = (tick) => (300 * tick) / world.state.total_ticks;
  const line = (points, index) => svg("polyline", {
    class: columns.length > 1 ? `asset-${index}` : "good", points: points.map(([tick, value]) => `${x(tick)},${78 - (76 * value) / most}`).join(" "),
  });
  return h("figure", {}, h("figcaption", { class: "faint" }, `${title}, up to ${figure(most)}`),
    svg("svg", { class: "plot", viewBox: "0 0 300 80", preserveAspectRatio: "none", role: "img", "aria-label": `${title} by tick` },
      series.map(line), svg("line", { x1: x(world.state.tick), x2: x(world.state.tick), y1: 0, y2: 80 })));
}

function detail(world, sites) {
  const [site, figures, [pricing, priority]] = [sites, world.state.map.planets, world.state.map.controls].map((list) => list[shown.planet]);
  const onchange = ({ target }) => change(world, { planet: target.selectedIndex })();
  // A list that is open would close if it were drawn again.
  const list = (shown.list ??= h("select", { "aria-label": "Planet", onchange }, sites.map(({ id }) => h("option", {}, id))));
  list.selectedIndex = shown.planet;
  const refines = ["hub", "refinery"].includes(site.kind) ? `, refinery ${priority}` : "";
  const row = (asset, index) => h("tr", {}, h("td", { class: `asset-${index}` }, words(asset)),
    [PRICES, STOCKS].map((column) => h("td", { class: "figure" }, figure(figures[column + index]))));
  const each = (column) => facts.assets.map((_, index) => column + index);
  return h("section", { class: "card detail" },
    h("div", { class: "stack" },
      h("div", { class: "row" }, list, figures[HEALTH] ? h("b", {}, `health ${figures[HEALTH]}`) : h("b", { class: "bad" }, "dead")),
      h("span", { class: "faint" }, `${capital(site.kind)}, ${pricing} prices${refines}, wealth ${figure(figures[WEALTH])}`),
      h("table", {}, h("thead", {}, h("tr", {}, h("th"), ["price", "stock"].map((name) => h("th", { class: "figure" }, name)))),
        h("tbody", {}, facts.assets.map(row)))),
    h("div", { class: "plots" }, plot(world, "Health", [HEALTH], 1), plot(world, "Prices", each(PRICES), 1), plot(world, "Stocks", each(STOCKS), 1)));
}

Object.assign(scene, {
  beat: 300,

  draw(world) {
    const sites = world.events[0].planets;
    const { tick, total_ticks, map } = world.state;
    shown.planet ??= sites.findIndex((site) => site.id === map.standings[world.slot ?? 0].hub_id);
    shown.isWhole ??= world.players.length > 1;
    const toggle = (key, label, fields, isOn) => keyed(key, label, { "aria-pressed": `${isOn}`, onclick: change(world, fields) });
    const standing = (own, slot) => h("tr", {}, h("td", {}, h("b", {}, world.players[slot].name)), h("td", {}, own.hub_id),
      h("td", { class: "figure" }, `${own.planets_alive} of ${own.planets_total} alive`), h("td", { class: "figure" }, `health ${own.health.toFixed(3)}`));
    return h("section", { class: "card stack" },
      h("div", { class: "row spread" }, h("b", {}, `Tick ${tick} of ${total_ticks}`), h("span", { class: "faint" }, `Galaxy wealth ${figure(map.wealth)}`)),
      h("table", { class: "standings" }, h("tbody", {}, map.standings.map(standing))),
      galaxy(world, sites),
      h("div", { class: "row layers" },
        ["health", ...facts.assets].map((layer, index) => toggle(index + 1, capital(words(layer)), { layer }, shown.layer === layer)),
        toggle("g", "Whole galaxy", { isWhole: !shown.isWhole }, shown.isWhole)),
      h("small", { class: "faint" }, shown.layer === "health" ? "Green is healthy, red is dying, and a ring is dead." : "Blue is cheap, and orange is dear.",
        " Traders carry ", facts.assets.map((asset, index) => [h("b", { class: `asset-${index}` }, words(asset)), [", ", " or ", "."][index]])));
  },

  extras(world) {
    const sites = world.events[0].planets;
    const note = ({ tick, slot, planet, reasoning }) =>
      h("p", { class: "note" }, h("span", { class: "faint" }, `Tick ${tick}, ${world.players[slot].name} on ${sites[planet].id}: `), h("bdi", {}, reasoning));
    const { notes } = world.state.map;
    return [detail(world, sites), notes.length > 0 && h("section", { class: "card" }, h("h2", {}, "Reasoning"), notes.toReversed().map(note))];
  },

  question: ({ ask }) => `Tick ${ask.state.tick}: pick a planet on the map, and give it orders.`,

  choices(world) {
    const { ask, answer } = world;
    if (!world.state) return null;
    const planet = ask.state.planets[world.events[0].planets[shown.planet].id];
    const now = { pricing_strategy: "dynamic", refinery_priority: "normal", ...planet.current_strategy, ...orders[planet.id] };
    const menu = (name, values) => h("label", {}, words(name), h("select", { name }, values.map((value) => h("option", { selected: value === now[name] }, value))));
    const price = (asset) => h("label", {}, words(asset),
      h("input", { name: asset, type: "number", min: 0, step: "any", value: (now.target_prices?.[asset] ?? planet.prices[asset]).toFixed(2) }));
    const onchange = ({ target, currentTarget: { elements } }) => {
      if (target.type === "number") elements.pricing_strategy.value = "fixed";
      const pricing_strategy = elements.pricing_strategy.value;
      const target_prices = pricing_strategy === "fixed" ? Object.fromEntries(facts.assets.map((asset) => [asset, Number(elements[asset].value)])) : undefined;
      orders[planet.id] = { planet_id: planet.id, pricing_strategy, target_prices, refinery_priority: elements.refinery_priority?.value };
    };
    const go = () => {
      const strategies = Object.values(orders);
      orders = {};
      answer({ strategies });
    };
    return [
      h("form", { class: "row orders", onchange, onsubmit: (event) => event.preventDefault() }, h("b", {}, planet.id),
        menu("pricing_strategy", facts.pricings), facts.assets.map(price), planet.has_refinery && menu("refinery_priority", facts.priorities)),
      (ask.state.warnings ?? []).map((warning) => h("small", { class: "warn" }, warning)),
      keyed("n", "Let time pass", { class: "primary", onclick: go }),
    ];
  },

  verdict: ({ players, state }) =>
    state.map.standings.map((own, slot) => `${players[slot].name} kept ${own.planets_alive} of ${own.planets_total} planets alive.`).join(" "),
});
