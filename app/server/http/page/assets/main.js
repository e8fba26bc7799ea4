// Loads the catalogue, and takes a request from the form to the results.

import { json, keyNeeded, useKey } from "./api.js";
import { byId } from "./dom.js";
import { requestText, showCatalog } from "./form.js";
import { clearResults, knowQuantities, showJob, showQuantities } from "./results.js";
import { work } from "./work.js";

const MOST_DRAWN_CELLS = 2_000_000; // of visits, which travel to the page and back
let loaded = false;

function showError(error) {
  byId("error").textContent = error.message;
  byId("error").scrollIntoView({ block: "nearest" });
}

async function load() {
  const [catalog, quantities] = await Promise.all([
    json("GET", "v1/catalog"),
    json("GET", "v1/quantities"),
  ]);
  if (!loaded) showCatalog(catalog);
  knowQuantities(quantities);
  loaded = true;
}

// What is not a JSON object counts as an analysis, so that the server says what is wrong with it.
function classify(text) {
  try {
    const request = JSON.parse(text);
    const wrapped = ["analyze", "simulate", "sweep"].find((kind) => kind in request);
    if (wrapped && Object.keys(request).length === 1)
      return [wrapped, request[wrapped], text.slice(text.indexOf(":") + 1, text.lastIndexOf("}"))];
    return [
      "grid" in request ? "sweep" : "algorithm" in request ? "simulate" : "analyze",
      request,
      text,
    ];
  } catch {
    return ["analyze", null, text];
  }
}

async function withVisits(request, text, signal) {
  const { mdp } = await json("POST", "v1/validate", text, { signal });
  const covers = [request.quantities ?? "coverage"].flat().includes("coverage");
  if (!covers || mdp.horizon * mdp.states * mdp.actions > MOST_DRAWN_CELLS) return text;
  return JSON.stringify({ ...request, include: [request.include ?? [], "visits"].flat() });
}

async function submit(run, signal) {
  byId("error").textContent = byId("announcement").textContent = "";
  if (!loaded) await load();
  const [kind, request, text] = classify(await requestText());
  let accepted = false;
  const accept = () => {
    if (accepted) return;
    accepted = true;
    clearResults(kind, request, text);
    byId("title").focus();
  };
  const job = await run(
    kind,
    kind === "analyze" ? await withVisits(request, text, signal) : text,
    ({ progress }) => {
      accept();
      if (kind === "analyze" && progress?.phase === "solving") showQuantities(progress.quantities);
    },
  );
  accept();
  await showJob(job);
}

byId("request-form").addEventListener("submit", (event) => {
  event.preventDefault();
  work(submit, showError);
});
document.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  byId("request-form").requestSubmit();
});

keyNeeded.addEventListener("refused", () => {
  byId("key-form").hidden = false;
  byId("key").focus();
});
byId("key-form").addEventListener("submit", (event) => {
  event.preventDefault();
  useKey(byId("key").value);
  byId("error").textContent = "";
  load().then(() => {
    byId("key-form").hidden = true;
    byId("run").focus();
  }, showError);
});

load().catch(showError);
