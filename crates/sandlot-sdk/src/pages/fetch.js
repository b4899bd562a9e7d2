// Loads the replay whose address follows `replay=` in the page's own.
async function load(show) {
  const address = [location.hash, location.search].map((part) => new URLSearchParams(part.slice(1)).get("replay")).find(Boolean);
  try {
    if (!address) throw new Error("this page's address must end in #replay=ADDRESS");
    const response = await fetch(address);
    if (!response.ok) throw new Error(`its server answers ${response.status}`);
    let content = await response.blob();
    const [first] = new Uint8Array(await content.slice(0, 1).arrayBuffer());
    // Hosts store replays packed, and may serve them so.
    const packing = { 0x1f: "gzip", 0x78: "deflate" }[first];
    if (packing) content = content.stream().pipeThrough(new DecompressionStream(packing));
    const { config, steps, results } = await new Response(content).json();
    show({ players: config.players, steps, results });
  } catch (error) {
    notice(`The replay cannot be shown: ${error.message}.`);
  }
}
