// Loads the catalogue, and takes a request from the form to the results.

import { json, patiently, useTypedKey } from "./api.js";
import { byId, onSubmit } from "./dom.js";
import { clearFault, showFault } from "./fields.js";
import { buildFollowUps, followUps, showFollowUps } from "./follow_ups.js";
import { requestText, showForm, useFile, useLinked, useText } from "./form.js";
import { newlyLinked, showInAddress } from "./memory.js";
import { Panel } from "./panel.js";
import { formula } from "./typeset.js";

const MOST_DRAWN_CELLS = 2_000_000; // of visits, which travel to the page and back
const KINDS = { grid: "sweep", algorithm: "simulate", log: "assess" }; // by a field of the request
const form = byId("request-form");
const showError = (error) => showFault(form, byId("error"), error);
const clearError = () => clearFault(form, byId("error"));
const main = new Panel("", () => showFollowUps(main));
const panels = [main, ...Object.values(followUps)];
let loaded = false;

async function load() {
  const catalog = await json("GET", "v1/catalog");
  const controls = await json("GET", "v1/view/controls");
  if (loaded) return;
  loaded = true;
  showForm(catalog, controls);
  buildFollowUps(catalog, controls);
  for (const panel of panels) panel.resume();
  await openLink();
}

async function openLink() {
  const text = loaded && newlyLinked();
  if (!text) return;
  main.markOld();
  await useLinked(text);
}

// What is not a JSON object counts as an analysis, so that the server says what is wrong with it.
function classify(text) {
  try {
    const request = JSON.parse(text);
    const wrapped = ["analyze", "assess", "simulate", "sweep"].find((kind) => kind in request);
    if (wrapped && Object.keys(request).length === 1)
      return [wrapped, request[wrapped], text.slice(text.indexOf(":") + 1, text.lastIndexOf("}"))];
    const telling = Object.keys(KINDS).find((name) => name in request);
    return [KINDS[telling] ?? "analyze", request, text];
  } catch {
    return ["analyze", null, text];
  }
}

async function withVisits(request, text) {
  const { mdp } = await json("POST", "v1/validate", text);
  const covers = [request.quantities ?? "coverage"].flat().includes("coverage");
  if (!covers || mdp.horizon * mdp.states * mdp.actions > MOST_DRAWN_CELLS) return text;
  return JSON.stringify({ ...request, include: [request.include ?? [], "visits"].flat() });
}

async function prepare() {
  if (!loaded) await load();
  const [kind, request, text] = classify(await requestText());
  const sent = kind === "analyze" ? await withVisits(request, text) : text;
  return { kind, text, sent };
}

async function run() {
  clearError();
  const before = main.run;
  await main.start(prepare);
  if (!main.run || main.run === before) return;
  for (const panel of Object.values(followUps)) panel.clear();
  showInAddress(main.run.text);
  byId("title").focus();
}

function open(file) {
  useFile(file).catch(showError);
}

byId("table").before(byId("follow-ups"));
for (const term of byId("notation").querySelectorAll("dt"))
  term.replaceChildren(formula(term.textContent));

// Whichever button is pressed, the key that has been typed counts.
for (const event of ["submit", "change"]) document.addEventListener(event, useTypedKey, true);
onSubmit("key-form", () =>
  load().then(() => {
    clearError();
    byId("run").focus();
  }, showError),
);
form.addEventListener("shown", clearError);
onSubmit(form.id, () => run().catch(showError));
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") for (const panel of panels) panel.cancel();
  if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  (event.target.closest("form") ?? form).requestSubmit();
});
addEventListener("hashchange", openLink);

byId("choose-file").addEventListener("click", () => byId("file").click());
byId("file").addEventListener("change", ({ target }) => {
  if (target.files.length) open(target.files[0]);
  target.value = ""; // so that the same file can be opened again
});
document.addEventListener("paste", (event) => {
  const text = event.clipboardData.getData("text/plain");
  const typing = event.target.matches?.("input:not([type=radio]), textarea");
  if (!typing && text.trim().startsWith("{")) useText(text);
});
document.addEventListener("dragover", (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  document.body.classList.add("dropping");
});
document.addEventListener("dragleave", () => document.body.classList.remove("dropping"));
document.addEventListener("drop", (event) => {
  document.body.classList.remove("dropping");
  if (!event.dataTransfer.files.length) return;
  event.preventDefault();
  event.target.closest(".switch label")?.click(); // a file may be dropped on “A log”
  open(event.dataTransfer.files[0]);
});

patiently(load, (error) => {
  showError(error);
  return error.status !== 401; // giving a key loads it
}).catch(showError);
