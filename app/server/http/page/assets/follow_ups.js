// What can be asked once an analysis is there: its policy, a sweep over ε and a simulation.

import { call, json } from "./api.js";
import { byId, download, onSubmit } from "./dom.js";
import { clearFault, read, showFault } from "./fields.js";
import { Panel } from "./panel.js";
import { plainTable } from "./tables.js";

const EPSILON_FACTORS = [10, 3, 1, 0.3, 0.1, 0.03, 0.01];
const node = byId("follow-ups");
const chosenOptions = () =>
  byId("simulate-algorithm").selectedOptions[0].dataset.options.split(" ");
let main = null;

export const followUps = { sweep: new Panel("sweep-"), simulate: new Panel("simulate-") };

export function showFollowUps(panel) {
  main = panel;
  node.hidden = panel.run?.kind !== "analyze" || !panel.run.text || !panel.view;
  if (node.hidden) return;
  const { settings, mdp, exploration_policy } = JSON.parse(panel.run.answer);
  byId("sweep").hidden = !panel.view.rivals.length;
  byId("sweep-epsilon").value = EPSILON_FACTORS.map((factor) =>
    Number((factor * settings.epsilon).toPrecision(6)),
  ).join(", ");
  const first = mdp.index_base ?? 0;
  Object.assign(byId("policy"), { hidden: !exploration_policy, open: false });
  Object.assign(byId("policy-stage"), { min: first, max: first + mdp.horizon - 1, value: first });
  for (const id of ["policy-table", "policy-error", "sweep-error", "simulate-error"])
    byId(id).replaceChildren();
}

function whenAsked(kind, makeRequest) {
  const [form, box] = [byId(`${kind}-form`), byId(`${kind}-error`)];
  onSubmit(form.id, () => {
    clearFault(form, box);
    followUps[kind]
      .start(() => ({ kind, text: JSON.stringify(makeRequest(JSON.parse(main.run.text))) }))
      .catch((error) => showFault(form, box, error));
  });
}

whenAsked("sweep", ({ mdp, delta }) => ({
  request: { mdp, delta, quantities: main.view.rivals, time_limit: read(byId("sweep-time_limit")) },
  grid: { epsilon: read(byId("sweep-epsilon"), "numbers") ?? [] },
}));

whenAsked("simulate", ({ mdp, epsilon, delta, target, sigma }) => {
  const typed = (names) => names.map((name) => [name, read(byId(`simulate-${name}`))]);
  const takes = (name) => chosenOptions().includes(name);
  return Object.fromEntries([
    ...Object.entries({ mdp, epsilon, delta }),
    ...Object.entries({ target, sigma }).filter(([name]) => takes(name)),
    ...typed(["algorithm", "runs", "max_episodes", "time_limit"]),
    ...typed(["bonus_scale", "known_transitions"].filter(takes)),
  ]);
});

function showOptions() {
  for (const control of node.querySelectorAll("[data-option]"))
    control.hidden = !chosenOptions().includes(control.dataset.option);
}
byId("simulate-algorithm").addEventListener("change", showOptions);
showOptions();

const policyAnswer = () => JSON.stringify({ ...JSON.parse(main.run.answer), visits: undefined });
const policyFailed = (error) => (byId("policy-error").textContent = error.message);
let lookups = 0;

async function lookUp() {
  const [stage, state] = [byId("policy-stage").value, byId("policy-state").value.trim()];
  const [ticket, { run }] = [++lookups, main];
  const query = new URLSearchParams({ stage, state });
  const table = await json("POST", `v1/view/policy?${query}`, policyAnswer());
  if (ticket !== lookups || run !== main.run) return;
  const found = table.sections[0].rows.length;
  byId("policy-error").textContent = found ? "" : "No policy reaches such a state at that stage.";
  byId("policy-table").replaceChildren(...(found ? [plainTable(table)] : []));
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
