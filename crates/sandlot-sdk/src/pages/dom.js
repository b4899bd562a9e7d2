// What every page shares. Text only ever enters a page through `append`, so it stays text.
const byId = (id) => document.getElementById(id);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node[name] = value;
    else if (name === "style") Object.entries(value).forEach((rule) => node.style.setProperty(...rule));
    else if (value !== false && value != null) node.setAttribute(name, value === true ? "" : value);
  }
  node.append(...children.flat(Infinity).filter((child) => child !== false && child != null));
  return node;
}

const h = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const replace = (node, ...children) => (node.replaceChildren(), fill(node, {}, children));
const range = (length) => Array.from({ length }, (_, index) => index);
const words = (value) => (typeof value === "string" ? value.replaceAll("_", " ") : JSON.stringify(value));
const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

// Storage is refused in some private windows and sandboxed frames.
function remembered(key, value) {
  try {
    if (value !== undefined) localStorage.setItem(`sandlot-${key}`, value);
    return localStorage.getItem(`sandlot-${key}`);
  } catch {
    return value;
  }
}

document.documentElement.dataset.theme = remembered("theme") ?? "";
byId("theme").onclick = () => {
  const root = document.documentElement.dataset;
  const now = root.theme || (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
  root.theme = remembered("theme", now === "dark" ? "light" : "dark");
};
