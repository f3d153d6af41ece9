// Draws line charts. A plotting library would add megabytes to every night's run.
const [INK, BLUE, ORANGE, GREY] = ["#1d2530", "#1f6fd0", "#d9730d", "#8993a1"];
const DAY = 864e5;

function add(parent, tag, attributes = {}, text = "") {
  const inSvg = tag === "svg" || parent instanceof SVGElement;
  const node = inSvg ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [key, value] of Object.entries(attributes)) node.setAttribute(key, value);
  node.textContent = text;
  return parent.appendChild(node);
}

function ticks(low, high, most, dated) {
  const least = (high - low) / most, power = 10 ** Math.floor(Math.log10(least));
  const days = [1 / 1440, 1 / 96, 1 / 24, 1 / 8, 1 / 4, 1 / 2, 1, 2, 7, 14, 28, 91, 182, 365.25, 1826.25, 7305];
  const steps = dated ? days.map((n) => n * DAY) : [1, 2, 5, 10].map((n) => n * power);
  const step = steps.find((size) => size >= least) ?? least, first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, i) => (first + i) * step);
}

function label(value, dated) {
  if (!dated) return value.toLocaleString("en", { maximumSignificantDigits: 7 });
  const stamp = new Date(value).toISOString();
  return value % DAY ? stamp.slice(5, 16).replace("T", " ") : stamp.slice(0, 10);
}

// `lines` are {name, colour, x, y}, and a band also has `top`.
function draw(id, title, lines, { dated = false, xTitle = "", zero = true } = {}) {
  const figure = document.getElementById(id);
  lines = lines.filter((line) => line.y?.some((y) => y != null));
  if (!figure?.clientWidth || !lines.length) return;
  figure.replaceChildren();
  const caption = add(figure, "figcaption");
  add(caption, "strong", {}, title);
  for (const line of lines) add(caption, "span", { style: `color:${line.colour}` }, `${line.top ? "▒" : "━"} ${line.name}`);

  const [width, height, left, bottom] = [figure.clientWidth, 270, 66, 38];
  const extent = (values, unit) => {
    const known = values.filter((v) => v != null), [low, high] = [Math.min(...known), Math.max(...known)];
    const margin = (high - low) * 0.03 || unit;
    return [low === 0 ? 0 : low - margin, high + margin];
  };
  const [x0, x1] = extent(lines.flatMap((line) => line.x), dated ? DAY : 1);
  const [y0, y1] = extent([...lines.flatMap((line) => [...line.y, ...(line.top ?? [])]), zero ? 0 : null], 1);
  const X = (x) => left + ((x - x0) / (x1 - x0)) * (width - left - 30);
  const Y = (y) => 8 + ((y1 - y) / (y1 - y0)) * (height - bottom - 8);
  const svg = add(figure, "svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": title });
  for (const y of ticks(y0, y1, 6)) {
    add(svg, "path", { d: `M${left},${Y(y)}H${width - 30}`, stroke: "#e4e8ee" });
    add(svg, "text", { x: left - 6, y: Y(y) + 4, "text-anchor": "end" }, label(y));
  }
  for (const x of ticks(x0, x1, width / 105, dated)) {
    add(svg, "text", { x: X(x), y: height - bottom + 16, "text-anchor": "middle" }, label(x, dated));
  }
  add(svg, "text", { x: (width + left) / 2, y: height - 4, "text-anchor": "middle" }, xTitle);
  for (const { x, y, top, colour } of lines) {
    const path = y.map((v, i) => (v == null ? "" : `${y[i - 1] == null ? "M" : "L"}${X(x[i])},${Y(v)}h0`)).join("");
    const back = top?.map((v, i) => `L${X(x[i])},${Y(v)}`).reverse().join("");
    const look = top ? { fill: colour, opacity: 0.18 } : { fill: "none", "stroke-linecap": "round" };
    add(svg, "path", { d: path + (back ?? ""), stroke: colour, "stroke-width": x.length > 1 ? 1.8 : 7, ...look });
  }
}
