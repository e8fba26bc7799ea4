// One run on the page: its progress, what went wrong, its figures, its table and its downloads.
// A run stays until the server accepts another, and it outlives a reload.

import { call, curlCall, json, patiently, submitJob } from "./api.js";
import { byId, download, element } from "./dom.js";
import { figureCard } from "./figures.js";
import { Job } from "./job.js";
import { linkTo, recall, remember } from "./memory.js";
import { cards, plainTable, quantityTable } from "./tables.js";

const TITLES = { analyze: "Analysis", simulate: "Simulation", sweep: "Sweep" };
const ENDINGS = { json: ".json", csv: ".csv", latex: ".tex", request: "_request.json" };
const PHASES = {
  waiting: "Waiting for a worker",
  reading: "Reading the MDP",
  solving: "Solving",
  storing: "Storing the result",
  waiting_for_disk_space: "Waiting for disk space on the server",
};
const OLD = "The last request was not run. These results are from an earlier one.";
const items = (sentences) => sentences.filter(Boolean).map((text) => element("li", {}, text));

export class Panel {
  run = null; // {kind, text, id, old}, and once it has ended, {state, error, answer}
  view = null;
  job = null; // while it runs
  #parts = {};
  #submitted = 0;
  #accepted = 0;
  #cancelled = 0;
  #resting = false;

  // `prefix` begins the ids of its parts. `onChange` hears of a new run, and of a new view.
  constructor(prefix, onChange = () => {}) {
    Object.assign(this, { prefix, onChange, node: byId(`${prefix}results`) });
    this.node.append(byId("panel").content.cloneNode(true));
    for (const part of this.node.querySelectorAll("[data-part]")) {
      part.id = prefix + part.dataset.part;
      this.#parts[part.dataset.part] = part;
    }
    const { cancel, digits, link, copy } = this.#parts;
    cancel.onclick = () => this.cancel();
    digits.onchange = () => this.#showAnswer(this.run, false);
    link.onclick = () => this.#copy(link, linkTo(this.run.text));
    copy.onclick = () => this.#copy(copy, curlCall(this.run.kind, this.run.text));
    for (const button of this.node.querySelectorAll("[data-format]"))
      button.onclick = () => this.#save(button.dataset.format).catch(this.#fail);
    addEventListener("pagehide", () => this.job?.leave());
  }

  // `prepare` resolves to {kind, text} and perhaps the text to send, as `sent`.
  // Throws if that fails or the server refuses it, and the run that is shown then goes on.
  async start(prepare) {
    const ticket = ++this.#submitted;
    try {
      const { sent, ...run } = await prepare();
      const { id } = await submitJob(run.kind, sent ?? run.text);
      if (ticket < this.#accepted) return new Job(id).forget();
      this.#accepted = ticket;
      this.#show({ ...run, id });
      if (ticket <= this.#cancelled) this.job.cancel();
    } catch (error) {
      if (ticket < this.#accepted) return;
      if (this.run) this.#update({ old: true });
      throw error;
    }
  }

  // A request that is still on its way is cancelled as soon as it has a job.
  cancel() {
    this.#cancelled = this.#submitted;
    this.job?.cancel();
  }

  resume() {
    const run = recall(`${this.prefix}run`);
    if (run && !this.run) this.#show(run);
  }

  clear() {
    this.#accepted = ++this.#submitted;
    this.#show(null);
  }

  #show(run) {
    this.job?.forget();
    Object.assign(this, { run, view: null, job: run && !run.state ? new Job(run.id) : null });
    const { title, downloads, progress, copied } = this.#parts;
    for (const name of ["summary", "result-error", "headlines", "remarks", "figures", "table"])
      this.#parts[name].replaceChildren();
    title.textContent = TITLES[run?.kind] ?? "";
    this.node.hidden = !run;
    downloads.hidden = copied.hidden = true;
    progress.hidden = !this.job;
    for (const button of downloads.querySelectorAll("[data-of-request]"))
      button.hidden = !run?.text;
    this.#update();
    this.onChange();
    if (this.job) this.#follow(run, this.job);
    else if (run) this.#showAnswer(run, true);
  }

  #update(changes) {
    const { run, view } = this;
    if (run) Object.assign(run, changes);
    const name = `${this.prefix}run`;
    // What does not fit gives way: the arrays, and then the request.
    const light = () => ({ ...run, answer: run.answer && withoutArrays(run.answer) });
    remember(name, run) || remember(name, light()) || remember(name, { ...light(), text: null });
    const cancelled = run?.answer ? "Cancelled. These are the results so far." : "Cancelled.";
    const ending = run?.state === "cancelled" ? cancelled : run?.error;
    this.#parts.alerts.replaceChildren(
      ...items([run?.old && OLD, ending, ...(view?.alerts ?? [])]),
    );
    this.node.classList.toggle("old", Boolean(run?.old && run.state));
  }

  async #follow(run, job) {
    const { phase, progress } = this.#parts;
    const onProgress = (now) => this.run === run && this.#showProgress(run, now);
    const onLost = ({ message }) =>
      (phase.textContent = `${message} The page will pick the job up again.`);
    this.#showProgress(run, { state: "queued" });
    const ended = await job
      .follow(onProgress, onLost)
      .catch(({ message }) => ({ state: "failed", error: `The job is lost. ${message}` }));
    if (this.run !== run) return;
    this.#update(ended);
    job.forget();
    this.job = null;
    progress.hidden = true;
    phase.textContent = "";
    byId("announcement").textContent = `The job ${ended.state}.`;
    this.#showAnswer(run, true);
  }

  #showProgress(run, { state, progress }) {
    const {
      phase = state === "queued" ? "waiting" : "reading",
      seconds,
      done,
      total,
    } = progress ?? {};
    const count = total ? ` · ${done} of ${total} done` : "";
    const time = seconds >= 1 ? ` · ${Math.round(seconds)} s` : "";
    this.#parts.phase.textContent = PHASES[phase] + count + time;
    if (total) Object.assign(this.#parts.bar, { max: total, value: done });
    else this.#parts.bar.removeAttribute("value");
    // The brackets so far, at most once a second.
    if (run.kind !== "analyze" || phase !== "solving" || this.#resting) return;
    this.#resting = true;
    this.#fetchView(JSON.stringify(progress))
      .then(
        (view) => this.run === run && !run.state && this.#showNumbers(view),
        () => {},
      )
      .then(() => setTimeout(() => (this.#resting = false), 1000));
  }

  #fetchView = (body) => json("POST", `v1/view?digits=${this.#parts.digits.value}`, body);

  #fail = (error) => (this.#parts["result-error"].textContent = error.message);

  #showNumbers(view) {
    this.#parts.headlines.replaceChildren(...cards(view.cards ?? []));
    this.#parts.table.replaceChildren(
      view.about ? quantityTable(view.table, view.about) : plainTable(view.table),
    );
  }

  async #showAnswer(run, isNew) {
    if (!run.answer) return;
    const light = withoutArrays(run.answer);
    const goOn = (error) => this.run === run && this.#fail(error);
    const digits = this.#parts.digits.value;
    const view = await patiently(() => this.#fetchView(light), goOn).catch((error) => {
      goOn(error);
    });
    if (this.run !== run) return;
    if (digits !== this.#parts.digits.value) return this.#showAnswer(run, isNew);
    this.#parts.downloads.hidden = false;
    if (!view) return;
    this.view = view;
    this.#parts["result-error"].textContent = "";
    this.#parts.summary.textContent = view.heading;
    this.#parts.remarks.replaceChildren(...items(view.caveats));
    this.#showNumbers(view);
    this.#update();
    if (!isNew) return;
    this.#parts.figures.replaceChildren(...figuresOf(run, light, this.fileName));
    this.onChange();
  }

  get fileName() {
    return `${TITLES[this.run.kind].toLowerCase()}_${this.view?.file_name ?? "phistar"}`;
  }

  async #save(format) {
    const { run, fileName } = this;
    this.#parts["result-error"].textContent = "";
    const own = { json: run.answer, request: run.text }[format];
    const query = `format=${format}&digits=${this.#parts.digits.value}`;
    const blob = own
      ? new Blob([own], { type: "application/json" })
      : await call("POST", `v1/table?${query}`, withoutArrays(run.answer));
    download(blob, fileName + ENDINGS[format]);
  }

  async #copy(button, text) {
    if (!text) return this.#fail(new Error("The request is too long for a link. Save it instead."));
    try {
      await navigator.clipboard.writeText(text);
      const label = (button.dataset.label ??= button.textContent);
      byId("announcement").textContent = button.textContent = "Copied";
      setTimeout(() => (button.textContent = label), 1500);
    } catch {
      // Browsers keep the clipboard from a page that comes over plain HTTP from another machine.
      const { copied } = this.#parts;
      Object.assign(copied, { textContent: text, hidden: false }).focus();
      getSelection().selectAllChildren(copied);
    }
  }
}

// The arrays that an analysis has by default would only make a call slow.
function withoutArrays(text, kept = null) {
  const answer = JSON.parse(text);
  if (!answer.quantities) return text;
  for (const name of ["visits", "exploration_policy", "live_states"])
    if (name !== kept) delete answer[name];
  return JSON.stringify(answer);
}

function figuresOf({ kind, answer }, light, fileName) {
  if (kind !== "analyze")
    return [figureCard(kind === "sweep" ? "Across the grid" : "The runs", answer, fileName)];
  const visits = withoutArrays(answer, "visits");
  return [
    figureCard("Chain of bounds", light, fileName, "bounds"),
    visits !== light && figureCard("Where the exploration policy goes", visits, fileName, "visits"),
  ].filter(Boolean);
}
