"use strict";
// Draws the plots, filters the experiments and, on a live page, keeps both up to date.

const REFRESH_MS = 2000, TIMEOUT_MS = 20000, STUDIES_WITHOUT_FILTER = 4;
const filter = document.getElementById("filter"), pulse = document.getElementById("pulse");
const drawn = new WeakMap();

function layout(own) {
  const style = getComputedStyle(document.body), colour = (name) => style.getPropertyValue(name);
  const axis = { fixedrange: true, automargin: true, zerolinecolor: colour("--muted") };
  const title = { ...own.xaxis.title, font: { size: 11 }, standoff: 8 };
  return {
    ...own,
    xaxis: { ...axis, showgrid: false, zeroline: false, tickangle: 0, ...own.xaxis, title },
    yaxis: { ...axis, gridcolor: colour("--line"), ticklabelstandoff: 6, ...own.yaxis },
    font: { family: style.fontFamily, size: 11, color: colour("--soft") },
    hoverlabel: { bgcolor: colour("--card"), bordercolor: colour("--line"), font: { color: colour("--ink") } },
    hovermode: "x unified",
    margin: { l: 8, r: 16, t: 14, b: 8 },
    paper_bgcolor: "transparent",
    plot_bgcolor: "transparent",
    barcornerradius: 3,
    showlegend: false,
  };
}

function drawPlots(again = false) {
  for (const plot of document.querySelectorAll(".study:not([hidden]) .arm[open] .plot")) {
    if (again || drawn.get(plot) !== plot.dataset.figure) {
      drawn.set(plot, plot.dataset.figure);
      const figure = JSON.parse(plot.dataset.figure);
      Plotly.react(plot, figure.data, layout(figure.layout), { displayModeBar: false, responsive: true });
    }
  }
}

function show() {
  const studies = document.querySelectorAll(".study"), wanted = filter.value.trim().toLowerCase();
  filter.hidden = !wanted && studies.length <= STUDIES_WITHOUT_FILTER;
  for (const study of studies) {
    study.hidden = !study.querySelector("h2").textContent.toLowerCase().includes(wanted);
  }
  drawPlots();
}

// Changes only what differs, so that the reader's scrolling, selection and open rows stay.
function update(old, fresh) {
  if (!(old instanceof Element)) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.matches(".plot")) {
    old.dataset.figure = fresh.dataset.figure;
    return;
  }
  for (const { name, value } of fresh.attributes) {
    if (name !== "open" && old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  let next = old.firstChild;
  for (const child of [...fresh.childNodes]) {
    const known = child.id ? document.getElementById(child.id) : next;
    const fits = known?.parentNode === old && isAlike(known, child);
    const placed = fits ? known : child;
    if (fits) update(known, child);
    if (placed === next) next = next.nextSibling;
    else old.insertBefore(placed, next);
  }
  while (next) {
    const gone = next;
    next = next.nextSibling;
    if (gone instanceof Element) {
      [gone, ...gone.querySelectorAll(".plot")].filter((each) => drawn.has(each)).forEach(Plotly.purge);
    }
    gone.remove();
  }
}

function isAlike(one, other) {
  const traits = (node) => [node.nodeName, node.id, node.matches?.(".plot"), node.hasAttributes?.()].join();
  return traits(one) === traits(other);
}

let timer, latest = 0, heardAt = new Date();

async function refresh() {
  clearTimeout(timer);
  const mine = ++latest, started = performance.now();
  try {
    if (document.hidden) return;
    const open = [...document.querySelectorAll(".arm[open]")].map((arm) => ["open", arm.id]);
    // Not relative, since the page's own address may hold a login, which fetch refuses.
    const address = `${location.origin}${location.pathname}?${new URLSearchParams(open)}`;
    const answer = await fetch(address, { signal: AbortSignal.timeout(TIMEOUT_MS) });
    if (!answer.ok) throw new Error(answer.statusText);
    const page = new DOMParser().parseFromString(await answer.text(), "text/html");
    if (mine !== latest) return;
    update(document.querySelector("main"), page.querySelector("main"));
    show();
    heardAt = new Date();
    pulse.className = "";
    if (pulse.textContent !== "Live") pulse.textContent = "Live";
  } catch {
    pulse.className = "lost";
    pulse.textContent = `Offline since ${heardAt.toLocaleTimeString()}`;
  } finally {
    // A large page is asked for less often.
    const pause = Math.min(Math.max(REFRESH_MS, 10 * (performance.now() - started)), TIMEOUT_MS);
    if (mine === latest) timer = setTimeout(refresh, pause);
  }
}

const isLive = "live" in document.body.dataset;
document.addEventListener("toggle", ({ target }) => {
  if (isLive && target.open && target.querySelector(".loading")) refresh();
  drawPlots();
}, true);
filter.addEventListener("input", show);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => drawPlots(true));
if (isLive) timer = setTimeout(refresh, REFRESH_MS);
show();
