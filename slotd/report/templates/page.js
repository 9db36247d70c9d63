// Without this script the same details show as the browser's own, slower, tooltips.
const tip = document.getElementById("tip");
const details = new Map();
const runsByJob = new Map();
let lit = [];

for (const title of document.querySelectorAll("svg title")) {
  const mark = title.parentNode;
  const job = title.textContent.split("\n")[0];
  details.set(mark, title.textContent);
  title.remove();
  if (mark.parentNode.matches(".runs")) {
    if (!runsByJob.has(job)) runsByJob.set(job, []);
    runsByJob.get(job).push(mark);
  }
}

function light(runs) {
  if (runs === lit) return;
  for (const run of lit) run.classList.remove("lit");
  for (const run of runs) run.classList.add("lit");
  lit = runs;
}

function point({ target, clientX, clientY }) {
  const text = details.get(target) ?? details.get(target.parentNode);
  tip.hidden = !text;
  light(runsByJob.get(text?.split("\n")[0]) ?? []);
  if (!text) return;
  tip.textContent = text;
  const room = document.documentElement.clientWidth - tip.offsetWidth - 8;
  const below = clientY + 18 + tip.offsetHeight < innerHeight;
  const top = below ? clientY + 18 : clientY - 12 - tip.offsetHeight;
  tip.style.translate = `${Math.max(Math.min(clientX + 14, room), 8)}px ${top}px`;
}

addEventListener("pointermove", point);
addEventListener("pointerdown", point);
addEventListener("wheel", () => point({ target: document.body }), { passive: true });
