// What can be asked once an analysis is there: its policy, two sweeps and a simulation.

import { call, json } from "./api.js";
import { byId, download, element, onSubmit } from "./dom.js";
import { clearFault, field, fieldsIn, fill, read, readAll, showFault } from "./fields.js";
import { Panel } from "./panel.js";
import { plainTable } from "./tables.js";

const EPSILON_FACTORS = [10, 3, 1, 0.3, 0.1, 0.03, 0.01];
const RUNS = { runs: 16, time_limit: 30 };
const node = byId("follow-ups");
const simulationFields = [];
let main = null;
let simulations = null; // the server's description of their controls

export const followUps = {
  sweep: new Panel("sweep-"),
  compare: new Panel("compare-"),
  simulate: new Panel("simulate-"),
};

export function buildFollowUps(catalog, controls) {
  simulations = controls.simulate;
  const { algorithms, options, example } = simulations;
  for (const [name, { title }] of Object.entries(algorithms))
    byId("simulate-algorithm").add(new Option(title, name, false, name === example.algorithm));
  for (const control of options) {
    const made = field("simulate-", control);
    simulationFields.push(...fieldsIn(made));
    byId(control.folded ? "simulate-more" : "simulate-options").append(made);
  }
  showOptions();
  for (const { name } of catalog) {
    const box = element("input", { type: "checkbox", name: "other", value: name });
    byId("compare-entries").append(element("label", { className: "inline" }, box, name));
  }
}

function showOptions() {
  const { skips } = simulations.algorithms[byId("simulate-algorithm").value];
  for (const input of simulationFields) input.parentNode.hidden = skips.includes(input.name);
}
byId("simulate-algorithm").addEventListener("change", showOptions);

// The analysis's request, less the arrays that it asked for.
const analysed = () => ({ ...JSON.parse(main.run.text), include: undefined });

export function showFollowUps(panel) {
  main = panel;
  node.hidden = panel.run?.kind !== "analyze" || !panel.run.answer || !panel.view;
  if (node.hidden) return;
  const { settings, mdp, exploration_policy } = JSON.parse(panel.run.answer);
  const first = mdp.index_base ?? 0;
  Object.assign(byId("policy"), { hidden: !exploration_policy, open: false });
  Object.assign(byId("policy-stage"), { min: first, max: first + mdp.horizon - 1, value: first });
  byId("policy-table").replaceChildren();
  for (const box of node.querySelectorAll("[id$=-error]")) box.textContent = "";
  for (const id of Object.keys(followUps)) byId(id).hidden = !panel.run.text;
  if (!panel.run.text) return;
  byId("sweep").hidden = !panel.view.rivals.length;
  byId("sweep-epsilon").value = EPSILON_FACTORS.map((factor) =>
    Number((factor * settings.epsilon).toPrecision(6)),
  ).join(", ");
  fill(simulationFields, { ...analysed(), ...simulations.example, ...RUNS });
}

function whenAsked(id, kind, makeRequest) {
  const [form, box] = [byId(`${id}-form`), byId(`${id}-error`)];
  onSubmit(form.id, () => {
    clearFault(form, box);
    followUps[id]
      .start(() => ({ kind, text: JSON.stringify(makeRequest(analysed(), form)) }))
      .catch((error) => showFault(form, box, error));
  });
}

whenAsked("sweep", "sweep", (request) => ({
  request: { ...request, quantities: main.view.rivals, time_limit: read(byId("sweep-time_limit")) },
  grid: { epsilon: read(byId("sweep-epsilon")) ?? [] },
}));

whenAsked("compare", "sweep", ({ mdp, ...request }, form) => {
  const horizon = read(byId("compare-horizon"));
  const names = new FormData(form).getAll("other");
  if (!names.length) throw new Error("Tick the MDPs to compare this one with.");
  const others = Object.fromEntries(names.map((catalog) => [catalog, { catalog, horizon }]));
  const own = { ...mdp, horizon: horizon ?? mdp.horizon };
  return { request, grid: { mdp: { [`your ${mdp.catalog ?? "MDP"}`]: own, ...others } } };
});

whenAsked("simulate", "simulate", ({ mdp }, form) => ({ mdp, ...readAll(fieldsIn(form)) }));

const policyAnswer = () => JSON.stringify({ ...JSON.parse(main.run.answer), visits: undefined });
let lookups = 0;

function policyFailed(error) {
  byId("policy-error").textContent = error.message;
  byId("policy-table").replaceChildren();
}

async function lookUp() {
  const [stage, state] = [byId("policy-stage").value, byId("policy-state").value.trim()];
  const [ticket, { run }] = [++lookups, main];
  const query = new URLSearchParams({ stage, state });
  const table = await json("POST", `v1/view/policy?${query}`, policyAnswer());
  if (ticket !== lookups || run !== main.run) return;
  byId("policy-error").textContent = "";
  byId("policy-table").replaceChildren(plainTable(table));
}

onSubmit("policy-form", () => lookUp().catch(policyFailed));
byId("policy").addEventListener(
  "toggle",
  ({ target }) => target.open && lookUp().catch(policyFailed),
);
byId("policy-csv").addEventListener("click", () => {
  const name = `${main.fileName}_policy.csv`;
  call("POST", "v1/policy", policyAnswer()).then((blob) => download(blob, name), policyFailed);
});
