// An answer on the page: its headlines, figures, table and downloads.

import { call, curlCall, json } from "./api.js";
import { byId, download, element, hint } from "./dom.js";
import { figureCard } from "./figures.js";
import { quantityTable, rowTable, valueOf } from "./tables.js";
import { formula } from "./typeset.js";
import { work } from "./work.js";

const HEADLINES = {
  coverage: ["Episodes to cover, ", "φ*(c)"],
  concentrability: ["Concentrability, ", "φ*(W)"],
  optimal_value: ["Optimal value, ", "V*"],
};
const TITLES = { analyze: "Analysis", simulate: "Simulation", sweep: "Sweep" };
const EXTENSIONS = { json: "json", csv: "csv", latex: "tex" };
const RIVALS = ["moca", "pedel", "principle"];
const EPSILON_FACTORS = [10, 3, 1, 0.3, 0.1, 0.03, 0.01];
const FOLLOW_UP = { runs: 16, seconds: 10 };
const LONGEST_SHOWN_CALL = 4000;

let declarations = new Map();
let shown = null; // {kind, request, curl, answer}

export function knowQuantities(list) {
  declarations = new Map(list.map((declared) => [declared.name, declared]));
}

export function clearResults(kind, request, text) {
  const curl = curlCall(kind, text);
  shown = { kind, request, curl, answer: null };
  for (const id of ["summary", "result-error", "headlines", "remarks", "figures", "table"])
    byId(id).replaceChildren();
  byId("title").textContent = request.mdp?.catalog ?? TITLES[kind];
  byId("welcome").hidden = byId("downloads").hidden = true;
  byId("results").hidden = false;
  byId("curl").textContent =
    curl.length > LONGEST_SHOWN_CALL ? `${curl.slice(0, LONGEST_SHOWN_CALL)}…` : curl;
}

export function showQuantities(quantities) {
  const headlines = Object.entries(HEADLINES).filter(
    ([name]) => quantities[name] && quantities[name].status !== "not_applicable",
  );
  byId("headlines").replaceChildren(
    ...headlines.map(([name, [label, symbol]]) =>
      element(
        "div",
        { className: "card" },
        element("dt", {}, label, formula(symbol)),
        element("dd", {}, valueOf(quantities[name], 5)),
      ),
    ),
  );
  byId("table").replaceChildren(quantityTable(quantities, declarations));
}

export async function showJob({ state, result: answer, error }) {
  const mine = Object.assign(shown, { answer });
  const cancelled =
    state === "cancelled" && (answer ? "Cancelled. These are the results so far." : "Cancelled.");
  const remarks = [cancelled, answer?.comparison?.summary, ...(answer?.warnings ?? [])].filter(
    Boolean,
  );
  byId("remarks").replaceChildren(...remarks.map((remark) => element("li", {}, remark)));
  byId("result-error").textContent = error?.detail ?? "";
  byId("announcement").textContent = cancelled || `The job ${state}.`;
  if (!answer) return;

  byId("downloads").hidden = false;
  if (answer.mdp) byId("summary").replaceChildren(...summary(answer));
  if (mine.kind === "analyze") {
    showQuantities(answer.quantities);
    byId("figures").replaceChildren(...analysisFigures(mine.request, answer));
    return;
  }
  byId("figures").replaceChildren(
    drawn(mine.kind === "sweep" ? "Across the grid" : "Stopping times", answer),
  );
  const rows = await json("POST", "v1/table?format=json", JSON.stringify(answer));
  if (shown !== mine) return;
  byId("table").replaceChildren(rowTable(rows));
  if (answer.bounds) byId("table").prepend(quantityTable(answer.bounds, declarations));
}

function summary(answer) {
  const { states, actions, horizon, live_triples } = answer.mdp;
  const { epsilon, delta } = answer.settings ?? answer;
  const symbols = Object.entries({ S: states, A: actions, H: horizon, ε: epsilon, δ: delta });
  return [
    ...symbols.flatMap(([symbol, value]) => [
      element("var", {}, symbol),
      `\u00a0=\u00a0${value}, `,
    ]),
    `${live_triples.toLocaleString("en")} live triples`,
  ];
}

function drawn(title, answer, name) {
  const card = figureCard(title);
  card.draw(answer, name);
  return card.node;
}

function analysisFigures(request, answer) {
  const { coverage, concentrability, optimal_value } = answer.quantities;
  return [
    (coverage || concentrability) && drawn("Chain of bounds", withoutArrays(answer), "bounds"),
    answer.visits &&
      drawn(
        "Where the exploration policy goes",
        { ...withoutArrays(answer), visits: answer.visits },
        "visits",
      ),
    optimal_value?.status !== "not_applicable" && sweepCard(request, answer.settings),
    simulationCard(request, answer.settings),
  ].filter(Boolean);
}

const withoutArrays = (answer) => ({ ...answer, visits: undefined, exploration_policy: undefined });

// A card whose figure takes a job of its own.
function followUpCard(title, explanation, label, kind, makeRequest, ...controls) {
  const start = () =>
    work(async (run) => {
      const { result, error } = await run(kind, JSON.stringify(makeRequest()));
      if (error) throw new Error(error.detail);
      if (result) card.draw(result);
    }, card.fail);
  const card = figureCard(
    title,
    hint(explanation),
    element("div", { className: "inline" }, controls, element("button", { onclick: start }, label)),
  );
  return card.node;
}

function sweepCard({ mdp }, { epsilon }) {
  const grid = {
    epsilon: EPSILON_FACTORS.map((factor) => Number((factor * epsilon).toPrecision(6))),
  };
  const request = { mdp, quantities: RIVALS, time_limit: FOLLOW_UP.seconds };
  const explanation = `From ε = ${grid.epsilon.at(-1)} to ${grid.epsilon[0]}, with up to ${FOLLOW_UP.seconds} s a point.`;
  return followUpCard("MOCA, PEDEL and PRINCIPLE", explanation, "Sweep ε", "sweep", () => ({
    request,
    grid,
  }));
}

function simulationCard({ mdp, target }, { epsilon, delta }) {
  const choice = byId("algorithms").content.firstElementChild.cloneNode(true);
  const makeRequest = () => ({
    ...{
      mdp,
      epsilon,
      delta,
      algorithm: choice.value,
      runs: FOLLOW_UP.runs,
      time_limit: FOLLOW_UP.seconds,
    },
    target: "covers" in choice.selectedOptions[0].dataset ? target : undefined,
  });
  const explanation = `${FOLLOW_UP.runs} seeded runs of an algorithm beside its bounds, for up to ${FOLLOW_UP.seconds} s.`;
  return followUpCard(
    "Measured stopping times",
    explanation,
    "Simulate",
    "simulate",
    makeRequest,
    choice,
  );
}

async function save(format) {
  const { kind, answer } = shown;
  const blob =
    format === "json"
      ? new Blob([JSON.stringify(answer)], { type: "application/json" })
      : await (
          await call("POST", `v1/table?format=${format}`, JSON.stringify(withoutArrays(answer)))
        ).blob();
  download(blob, `phistar-${TITLES[kind].toLowerCase()}.${EXTENSIONS[format]}`);
}

async function copyCall() {
  const { curl } = shown;
  try {
    await navigator.clipboard.writeText(curl);
    byId("announcement").textContent = byId("copy").textContent = "Copied";
    setTimeout(() => (byId("copy").textContent = "Copy curl"), 1500);
  } catch {
    // Browsers keep the clipboard from a page that comes over plain HTTP from another machine.
    byId("call").open = true;
    byId("curl").textContent = curl;
    byId("curl").focus();
    getSelection().selectAllChildren(byId("curl"));
  }
}

for (const button of document.querySelectorAll("[data-format]")) {
  button.addEventListener("click", () => {
    byId("result-error").textContent = "";
    save(button.dataset.format).catch(
      (error) => (byId("result-error").textContent = error.message),
    );
  });
}
byId("copy").addEventListener("click", copyCall);
