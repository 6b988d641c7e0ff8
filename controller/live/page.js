"use strict";
const EVERY_MS = 250, PATIENCE_MS = 3000, REFUSAL_MS = 8000, JOG_S = 1, HOLD_S = 10;
const token = new URLSearchParams(location.search).get("token");
const $ = (id) => document.getElementById(id);
let refusal = { text: "", until: 0 };

async function ask(path, body) {
  let reply;
  try {
    const response = await fetch(path, {
      method: body ? "POST" : "GET",
      body: body && JSON.stringify(body),
      headers: { Authorization: `Bearer ${token}` },
      signal: AbortSignal.timeout(PATIENCE_MS),
    });
    reply = await response.json();
  } catch {
    throw new Error("the robot does not answer. If the arm moves, press the emergency stop.");
  }
  if (reply.error) throw new Error(reply.error);
  return reply.result;
}

function order(type, fields) {
  refusal.until = 0;
  ask("/order", { type, ...fields }).catch((error) => {
    refusal = { text: error.message, until: Date.now() + REFUSAL_MS };
  });
}

// Rebuilt only when it changes, so that a screen reader says it once.
function list(element, lines) {
  if (element.textContent === lines.join("")) return;
  const item = (textContent) => Object.assign(document.createElement("li"), { textContent });
  element.replaceChildren(...lines.map(item));
}

function set(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

function drawArm(scene) {
  const [x, top, width, height] = scene.frame_cm, r = width / 90;
  set($("scene"), { viewBox: [x, -top, width, height].join(" ") });
  const href = scene.picture ? `data:image/jpeg;base64,${scene.picture}` : "data:,";
  set($("picture"), { x, y: -top, width, height, href, opacity: scene.picture ? 1 : 0 });
  const circle = () => document.createElementNS($("scene").namespaceURI, "circle");
  $("markers").replaceChildren(...scene.markers_cm.map(([cx, cy]) => set(circle(), { cx, cy, r })));
  set($("path"), { points: scene.path_cm.join(" ") });
  set($("plan"), { points: scene.plan_cm.join(" ") });
  const [cx, cy] = scene.path_cm.at(-1) ?? [0, 0];
  set($("target"), { cx, cy, r: scene.path_cm.length ? 1.5 * r : 0 });
}

function drawChambers(scene) {
  const [least, ceiling, most] = scene.limit_kpa, valves = Object.keys(scene.valves);
  const share = (kpa) => `${Math.max(0, (100 * (kpa - least)) / (most - least))}%`;
  scene.chambers.forEach((name, index) => {
    const row = $("chambers").children[index]
      ?? $("chambers").appendChild($("chamber").content.firstElementChild.cloneNode(true));
    const kpa = scene.status.kpa[index], level = row.querySelector(".level");
    row.querySelector("b").textContent = name;
    row.querySelector("output").textContent = kpa?.toFixed(1) ?? "none";
    row.querySelector(".ceiling").style.left = share(ceiling);
    level.style.width = share(kpa ?? least);
    level.classList.toggle("high", kpa > ceiling);
    row.querySelectorAll("button").forEach((button, way) => {
      const valve = valves[2 * index + way];
      button.ariaLabel = `${button.textContent} ${name}`;
      button.classList.toggle("open", scene.valves[valve] > 0);
      button.onclick = () => order("Jog", { valve, seconds: JOG_S });
    });
  });
  $("limits").textContent = `kPa, from ${least} to the limit of ${most}. Filling ends at `
    + `${ceiling}. A button opens its valve for ${JOG_S} s, and is blue while that is open.`;
}

function drawStatus(status) {
  const { job, timing } = status;
  document.body.className = status.state === "armed" ? "armed" : "";
  $("state").textContent = status.state.split(",")[0] + (status.is_virtual ? " (virtual)" : "");
  $("job").textContent = job ? `${job.title}: ${job.progress}` : "No job yet";
  $("tip").textContent = status.tip_cm ? `${status.tip_cm.map((v) => v.toFixed(2)).join(", ")} cm` : "unseen";
  $("bundle").textContent = status.bundle?.slice(0, 12) ?? "none";
  $("clear").hidden = !status.problems.fault;
  $("missed").textContent = timing.missed_periods;
  for (const name of ["lateness_ms", "solve_ms", "frame_to_command_ms"]) {
    const [median, p99] = timing[name];
    $(name).textContent = timing[name].length ? `${median.toFixed(1)} ms, p99 ${p99.toFixed(1)}` : "not yet";
  }
  const notice = ([part, { text, age_s }]) => `${Math.round(age_s)} s ago, ${part}: ${text}`;
  list($("notices"), Object.entries(status.notices).map(notice));
}

async function refresh() {
  let problems;
  try {
    const scene = await ask("/scene");
    drawArm(scene), drawChambers(scene), drawStatus(scene.status);
    problems = Object.values(scene.status.problems);
  } catch (error) {
    document.body.className = "stale";
    $("state").textContent = "No contact";
    problems = [error.message];
  }
  list($("problems"), [...new Set(Date.now() < refusal.until ? [refusal.text, ...problems] : problems)]);
  setTimeout(refresh, EVERY_MS);
}

$("stop").onclick = () => order("Stop");
$("home").onclick = () => order("Home");
$("clear").onclick = () => order("Clear");
$("scene").onclick = (event) => {
  const toArm = $("plane").getScreenCTM().inverse();
  const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(toArm);
  order("Move", { path: [[+x.toFixed(1), +y.toFixed(1)]], hold_s: HOLD_S });
};
// Space would also press the button that has the focus, when it is let go.
for (const kind of ["keydown", "keyup"]) {
  addEventListener(kind, (event) => {
    if (![" ", "Escape"].includes(event.key)) return;
    event.preventDefault();
    if (kind === "keydown" && !event.repeat) order("Stop");
  });
}
refresh();
