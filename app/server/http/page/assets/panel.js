// One run on the page: its progress, what went wrong, its figures, its table and its downloads.
// A run stays until the server accepts another, and a reload fetches it again from its job.

import { call, curlCall, json, patiently, submitJob } from "./api.js";
import { byId, download, element } from "./dom.js";
import { figureCard } from "./figures.js";
import { Job } from "./job.js";
import { linkTo, recall, remember } from "./memory.js";
import { cards, plainTable, quantityTable } from "./tables.js";

const TITLES = {
  analyze: "Analysis",
  assess: "Assessment",
  simulate: "Simulation",
  sweep: "Sweep",
};
const FIGURES = { assess: "What the log proves", simulate: "The runs", sweep: "Across the grid" };
const ENDINGS = { json: ".json", csv: ".csv", latex: ".tex", request: "_request.json" };
const PHASES = {
  waiting: "Waiting for a worker",
  reading: "Reading the MDP",
  solving: "Solving",
  storing: "Storing the result",
  waiting_for_disk_space: "Waiting for disk space on the server",
};
const OLD = "These results are from an earlier request than the one in the form.";
const TOO_LARGE =
  "The request was too large to keep across a reload. Run it again to go on from it.";
const items = (sentences) => sentences.filter(Boolean).map((text) => element("li", {}, text));

export class Panel {
  // {kind, text, id, old, restarted, brackets}, and once it has ended, {state, error, answer}
  run = null;
  view = null;
  job = null; // while it runs
  #parts = {};
  #submitted = 0;
  #accepted = 0;
  #cancelled = 0;
  #resting = false;
  #own = null; // the last job that this tab started. A duplicated tab follows another's.

  // `prefix` begins the ids of its parts. `onChange` hears of a new run, and of a new view.
  constructor(prefix, onChange = () => {}) {
    Object.assign(this, { prefix, onChange, node: byId(`${prefix}results`) });
    this.node.append(byId("panel").content.cloneNode(true));
    for (const part of this.node.querySelectorAll("[data-part]")) {
      part.id = prefix + part.dataset.part;
      this.#parts[part.dataset.part] = part;
    }
    const { cancel, digits, full, link, copy } = this.#parts;
    cancel.onclick = () => this.cancel();
    digits.onchange = full.onchange = () => this.#showAnswer(this.run, false);
    link.onclick = () => this.#copy(link, linkTo(this.run.text));
    copy.onclick = () => this.#copy(copy, curlCall(this.run.kind, this.run.text));
    for (const button of this.node.querySelectorAll("[data-format]"))
      button.onclick = () => this.#save(button.dataset.format).catch(this.#fail);
  }

  // `prepare` resolves to {kind, text} and perhaps the text to send, as `sent`.
  // Throws if that fails or the server refuses it, and the run that is shown then goes on.
  async start(prepare) {
    const ticket = ++this.#submitted;
    this.#showSending();
    try {
      const { sent, ...run } = await prepare();
      const { id } = await submitJob(run.kind, sent ?? run.text);
      if (ticket < this.#accepted) return await call("POST", `v1/jobs/${id}/cancel`);
      this.#accepted = ticket;
      this.#show({ ...run, id });
      this.#own = this.job;
      this.job.isCancelled = ticket <= this.#cancelled;
    } catch (error) {
      if (ticket < this.#accepted) return;
      this.#parts.progress.hidden = !this.job;
      this.node.hidden = !this.run;
      this.markOld();
      throw error;
    }
  }

  #showSending() {
    this.node.hidden = this.#parts.progress.hidden = false;
    this.#parts.phase.textContent = "Sending the request";
    this.#parts.bar.removeAttribute("value");
  }

  markOld() {
    this.#update({ old: true });
  }

  // A request that is still on its way is cancelled as soon as it has a job.
  cancel() {
    this.#cancelled = this.#submitted;
    if (this.job) this.job.isCancelled = true;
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
    if (this.job && this.job === this.#own) this.job.isCancelled = true;
    Object.assign(this, { run, view: null, job: run && new Job(run.id) });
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
    if (run) this.#follow(run, this.job);
  }

  #update(changes) {
    const { run, view } = this;
    if (run) Object.assign(run, changes);
    const name = `${this.prefix}run`;
    const kept = run && { ...run, state: undefined, answer: undefined };
    remember(name, kept) || remember(name, { ...kept, text: null });
    const hasNumbers = run?.answer || run?.brackets;
    const cancelled = hasNumbers ? "Cancelled. These are the results so far." : "Cancelled.";
    const ending = run?.state === "cancelled" ? cancelled : run?.error;
    this.#parts.alerts.replaceChildren(
      ...items([run?.old && OLD, run && !run.text && TOO_LARGE, ending, ...(view?.alerts ?? [])]),
    );
    this.node.classList.toggle("old", Boolean(run?.old && run.state));
  }

  async #follow(run, job) {
    const { phase, progress } = this.#parts;
    const onAway = ({ message }) => {
      const next = job.isCancelled ? "cancel the job when it is back" : "pick the job up again";
      phase.textContent = `${message} The page will ${next}.`;
    };
    this.#showProgress(run, { state: "queued" });
    const ended = await job
      .follow(
        () => this.run === run,
        (now) => this.#showProgress(run, now),
        onAway,
      )
      .catch(({ message }) => ({ state: "failed", error: `The job is lost. ${message}` }));
    if (this.run !== run) return;
    // A restarted server begins again, so it may know less than the page was shown.
    run.restarted ||= job.wasAway;
    if (ended.state !== "succeeded" && run.restarted && !isAsNarrow(ended.answer, run.brackets))
      ended.answer = undefined;
    this.#update(ended);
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
    if (!this.job.isCancelled) this.#update({ brackets: progress });
    this.#fetchView(JSON.stringify(progress))
      .then(
        (view) => this.run === run && !run.state && this.#showNumbers(view),
        () => {},
      )
      .then(() => setTimeout(() => (this.#resting = false), 1000));
  }

  get #style() {
    const { digits, full } = this.#parts;
    return `full=${full.checked}${digits.value && `&digits=${digits.value}`}`;
  }

  #fetchView = (body) => json("POST", `v1/view?${this.#style}`, body);

  #fail = (error) => (this.#parts["result-error"].textContent = error.message);

  #showNumbers(view) {
    this.#parts.headlines.replaceChildren(...cards(view.cards ?? [], this.#parts.table));
    this.#parts.table.replaceChildren(
      view.about ? quantityTable(view.table, view.about) : plainTable(view.table),
    );
  }

  async #showAnswer(run, isNew) {
    if (!run.answer && !run.brackets) return;
    const light = run.answer ? withoutArrays(run.answer) : JSON.stringify(run.brackets);
    const goOn = (error) => this.run === run && this.#fail(error);
    const style = this.#style;
    const view = await patiently(() => this.#fetchView(light), goOn).catch((error) => {
      goOn(error);
    });
    if (this.run !== run) return;
    if (style !== this.#style) return this.#showAnswer(run, isNew);
    this.#parts.downloads.hidden = false;
    for (const button of this.node.querySelectorAll("[data-of-answer]"))
      button.hidden = !run.answer;
    if (!view) return;
    this.view = view;
    this.#parts["result-error"].textContent = "";
    this.#parts.summary.textContent = view.heading ?? "";
    this.#parts.remarks.replaceChildren(...items(view.caveats ?? []));
    this.#showNumbers(view);
    this.#update();
    if (!isNew || !run.answer) return;
    this.#parts.figures.replaceChildren(...figuresOf(run, light, this.fileName));
    this.onChange();
  }

  get fileName() {
    return `${TITLES[this.run.kind].toLowerCase()}_${this.view?.file_name ?? "phistar"}`;
  }

  async #save(format) {
    const { run, fileName } = this;
    this.#parts["result-error"].textContent = "";
    const own = { json: run.answer ?? JSON.stringify(run.brackets.quantities), request: run.text }[
      format
    ];
    const query = `format=${format}&${this.#style}`;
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

// Whether the answer's brackets lie within those that were reported before.
function isAsNarrow(answer, before) {
  const now = JSON.parse(answer ?? "{}").quantities ?? {};
  return Object.entries(before?.quantities ?? {}).every(
    ([name, { lower, upper }]) =>
      (now[name]?.lower ?? -Infinity) >= (lower ?? -Infinity) &&
      (now[name]?.upper ?? Infinity) <= (upper ?? Infinity),
  );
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
  if (kind !== "analyze") return [figureCard(FIGURES[kind], answer, fileName)];
  const visits = withoutArrays(answer, "visits");
  return [
    figureCard("Chain of bounds", light, fileName, "bounds"),
    visits !== light && figureCard("Where the exploration policy goes", visits, fileName, "visits"),
  ].filter(Boolean);
}
