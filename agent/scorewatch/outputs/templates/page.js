// Reads values off charts, and keeps a live page current. Every page works without it.
"use strict";

function showReading(svg, index) {
  const readings = JSON.parse(svg.dataset.readings);
  if (!readings.length) return;
  const at = Math.min(Math.max(index(readings), 0), readings.length - 1);
  svg.dataset.at = at;
  svg.querySelector(".cursor").setAttribute("transform", `translate(${readings[at][0]})`);
  svg.parentElement.querySelector("output").textContent = readings[at][1];
}

function point(event) {
  const svg = event.target.closest?.("svg[data-readings]");
  if (!svg) return;
  const box = svg.getBoundingClientRect();
  const x = ((event.clientX - box.left) / box.width) * svg.viewBox.baseVal.width;
  showReading(svg, (readings) => {
    const distances = readings.map(([place]) => Math.abs(place - x));
    return distances.indexOf(Math.min(...distances));
  });
}

addEventListener("pointermove", point);
addEventListener("pointerdown", point);
addEventListener("keydown", (event) => {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  const svg = event.target.closest?.("svg[data-readings]");
  if (svg && step) showReading(svg, (readings) => Number(svg.dataset.at ?? readings.length) + step);
});

// What is on the page is no longer what the controls say.
addEventListener("submit", () => document.body.classList.add("loading"));
addEventListener("pageshow", () => document.body.classList.remove("loading"));

// Changes only what differs, so that focus, selection, scrolling and half-filled controls stay as they are.
function update(old, fresh) {
  if (old.isEqualNode(fresh) || old.nodeName === "OUTPUT") return;
  if (old.nodeName === "FORM" && fresh.nodeName === "FORM" && old.dataset.touched) return;
  if (old.nodeName !== fresh.nodeName || old.nodeType !== Node.ELEMENT_NODE) return old.replaceWith(fresh);
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  const kept = [...old.childNodes];
  const wanted = [...fresh.childNodes];
  for (const child of kept) if (child.id && !wanted.some((each) => each.id === child.id)) child.remove();
  wanted.forEach((child, place) => {
    const there = old.childNodes[place];
    const same = child.id && kept.find((each) => each.id === child.id);
    if (same && same !== there) old.insertBefore(same, there ?? null);
    const match = same || (there && !there.id && !child.id && there);
    if (match) update(match, child);
    else old.insertBefore(child, there ?? null);
  });
  while (old.childNodes.length > wanted.length) old.lastChild.remove();
}

async function refresh() {
  try {
    if (!document.hidden) {
      const answer = await fetch(location.href, { signal: AbortSignal.timeout(60000) });
      if (answer.status >= 500) throw new Error(answer.statusText);
      const fresh = new DOMParser().parseFromString(await answer.text(), "text/html");
      const focused = document.activeElement?.id;
      update(document.querySelector("main"), fresh.querySelector("main"));
      if (focused && document.activeElement.id !== focused) document.getElementById(focused)?.focus({ preventScroll: true });
      document.body.classList.remove("stale");
    }
  } catch {
    document.body.classList.add("stale");
  }
}

async function keepCurrent() {
  const seconds = Number(document.querySelector("main").dataset.every);
  if (!seconds) return;
  await new Promise((resolve) => setTimeout(resolve, 1000 * seconds));
  await refresh();
  keepCurrent();
}

addEventListener("input", (event) => event.target.form && (event.target.form.dataset.touched = "yes"));
addEventListener("DOMContentLoaded", () => {
  if (document.querySelector("main").dataset.every) document.addEventListener("visibilitychange", refresh);
  keepCurrent();
});
