// The lab. A control changes the state; the state says which jobs are wanted; and `render` shows
// what is known of them. A result is looked up by its job, so it cannot pass for another's.
import { controls } from "./controls.js";
import { fill, find, findAll, rounded, say } from "./dom.js";
import { figure, save, table } from "./downloads.js";
import { jobsOf, markedPoint } from "./jobs.js";
import { curveLabels } from "./labels.js";
import { showDefinitions, showStep } from "./mathematics.js";
import * as results from "./results.js";
import * as address from "./state.js";
import { Work } from "./work.js";

const MILLISECONDS_BEFORE_THE_ADDRESS_FOLLOWS = 200; // browsers limit how often it may change

/** @type {Stored} */
const stored = await (await fetch(new URL("stored.json", import.meta.url))).json();
/** @type {(query: string) => State} */
const example = (query) => /** @type {State} */ (address.readAddress(query, stored.defaults));

let state = example(stored.examples[0].query);
let linkRefused = false;
/** The kind of file to save as soon as it is ready. */
let awaitedFile = "";
/** @type {Curve} The newest good curve, which stays on the chart until there is another. */
let newest;
let addressTimer = 0;

const work = new Work(stored.results, (job) => {
  if (job?.[0] === "curve" && !isPinned(job[1])) keep(job);
  render();
});
const showControls = controls(stored, change, changeAxis);

/** @type {(one: unknown, other: unknown) => boolean} */
const same = (one, other) =>
  JSON.stringify(address.curveOf(Object(one))) === JSON.stringify(address.curveOf(Object(other)));
/** @type {(settings: unknown) => boolean} */
const isPinned = (settings) => state.pins.some((pin) => same(pin, settings));

/** @type {(job: Job) => Curve | undefined} */
function curveFrom(job) {
  const { reply } = work.result(job);
  return reply && { ...reply, settings: job[1] };
}

/** @param {Job} job */
function keep(job) {
  newest = curveFrom(job) ?? newest;
}

const axisEnds = () => [newest.x[0], newest.x[newest.x.length - 1]];
const currentJobs = () => jobsOf(state, markedPoint(state.settings, axisEnds()), stored);

// Changing the state

/** @param {State} next */
function go(next) {
  state = { ...next, pins: next.pins.map((pin) => address.alongside(next.settings, pin)) };
  [work.paused, linkRefused, awaitedFile] = [false, false, ""];
  clearTimeout(addressTimer);
  addressTimer = window.setTimeout(() => {
    history.replaceState(null, "", `#${address.writeAddress(state, stored.defaults)}`);
  }, MILLISECONDS_BEFORE_THE_ADDRESS_FOLLOWS);
  render();
}

/**
 * Fits and digits take long, so they are run again only on request.
 * @param {Settings} changes
 */
function change(changes) {
  const settings = { ...state.settings, ...changes };
  const moved = !same(settings, state.settings);
  if (moved || ["d", "seeds", "equivalent"].some((name) => name in changes)) settings.fits = "";
  if (moved || "at" in changes) settings.digits = "";
  go({ ...state, settings });
}

/** @type {(swept: string, held?: string) => void} */
function changeAxis(swept, held) {
  const { settings } = state;
  const solved = work.result(currentJobs().point).reply?.ratios ?? {};
  const ratios = address.RATIOS.map((name) => [name, rounded(Number(solved[name] ?? 2), 3)]);
  const marked = { [address.sweptOf(settings)]: markedPoint(settings, axisEnds()) };
  const point = { ...Object.fromEntries(ratios), ...settings, ...marked };
  const turned = address.withAxis(settings, point, swept, held);
  go({ ...state, settings: { ...turned, fits: "", digits: "" } });
}

/**
 * A fragment with no settings in it is a place on the page, and leaves the state as it is.
 * @param {HashChangeEvent} [event] - Has the link, which a late timer may since have overwritten.
 */
function followAddress(event) {
  const query = new URL(event?.newURL ?? location.href).hash.slice(1);
  const read = address.readAddress(query, stored.defaults);
  if (read) return go(read);
  linkRefused = query.includes("=");
  render();
}

/** @param {number} by */
function step(by) {
  const steps = work.result(currentJobs().derivation).reply?.steps;
  if (steps) change({ step: String(Math.max(1, Math.min(stepNumber(steps) + by, steps.length))) });
}

/** @param {unknown[] | undefined} steps */
function stepNumber(steps) {
  return Math.max(1, Math.min(parseInt(state.settings.step) || 1, steps?.length ?? 1));
}

// Showing it

/** @param {import("./jobs.js").Jobs} jobs */
function wanted(jobs) {
  const { reply, message } = work.result(jobs.curve);
  if (!reply || message) return [jobs.curve];
  const { step, fits, digits } = state.settings;
  const fitRefused = jobs.fits.some((job) => ["d", "seeds"].includes(work.result(job).control ?? ""));
  return [
    ...[jobs.curve, jobs.definitions, ...jobs.pins, jobs.point],
    ...(step ? [jobs.derivation] : []),
    ...(find("#lab-take").open ? [jobs.python] : []),
    ...(awaitedFile === "latex" || awaitedFile === "solver" ? [jobs[awaitedFile]] : []),
    ...(fits === "true" && !fitRefused ? jobs.fits : []),
    ...(digits === "true" ? [jobs.digits] : []),
  ];
}

/**
 * @param {import("./jobs.js").Jobs} jobs
 * @param {boolean} drawn - Whether the newest curve is that of the current settings.
 * @returns {Scene}
 */
function sceneOf(jobs, drawn) {
  const pins = state.pins.map((pin) => address.alongside(newest.settings, pin));
  const curves = [newest, ...pins.flatMap((pin) => curveFrom(["curve", pin]) ?? [])];
  const settings = curves.map((curve) => curve.settings);
  const quantities = new Set(settings.map(({ plot }) => stored.quantities[plot]));
  const fits = drawn ? jobs.fits.map((job) => work.result(job).reply) : [];
  return {
    curves,
    labels: curveLabels(settings, stored.quantities),
    quantity: [...quantities].join(", "),
    fits: fits.filter((fit) => fit && !fit.omitted),
    marked: drawn ? work.result(jobs.point).reply : undefined,
  };
}

/** @param {import("./jobs.js").Jobs} jobs */
function notesOf(jobs) {
  const [curve, ...fits] = [jobs.curve, ...jobs.fits].map((job) => work.result(job).reply);
  const omitted = fits.filter((fit) => fit?.omitted).length;
  return [
    ...(curve?.notes ?? []),
    ...(curve?.failed ? [`${curve.failed} points have no confirmed solution, and leave gaps.`] : []),
    ...fits.flatMap((fit) => fit?.notes ?? []).slice(0, 1),
    ...(omitted ? [`${omitted} places are too large to fit here, or need an infinite λ.`] : []),
  ];
}

/**
 * Dim a part of the page while it shows the result of earlier settings.
 * @param {string} selector
 * @param {unknown} current
 */
function markCurrent(selector, current) {
  for (const part of findAll(selector)) part.dataset.current = String(Boolean(current));
}

function render() {
  keep(["curve", address.curveOf(state.settings)]);
  const { settings } = state;
  const jobs = currentJobs();
  const { result } = work;
  work.want(wanted(jobs));

  const curve = result(jobs.curve);
  const drawn = Boolean(curve.reply);
  const scene = sceneOf(jobs, drawn);
  showControls(settings, markedPoint(settings, axisEnds()), axisEnds());
  results.showChart(scene, (place) => change({ at: rounded(place, 3) }));
  results.showLegend(scene.labels, scene.curves.slice(1).map((pin) => pin.settings), unpin);
  markCurrent("#lab-chart, #lab-legend", drawn);
  results.showNotes(notesOf(jobs));

  const definitions = result(jobs.definitions).reply;
  if (definitions) showDefinitions(definitions);
  markCurrent("#lab-formulas .lab-formula, .lab-graph, #lab-kappas", definitions);

  const point = (settings.digits === "true" && result(jobs.digits).reply) || result(jobs.point).reply;
  if (point) results.showPoint(point.values);
  markCurrent("#lab-point", point);

  const steps = result(jobs.derivation).reply?.steps;
  find("#lab-derivation").open = Boolean(settings.step);
  showStep(steps, stepNumber(steps));
  say(find("#lab-python"), result(jobs.python).reply?.text ?? "");

  showExample();
  showRefusals(jobs);
  showProgress(jobs, drawn);
  find("#lab-pin").ariaDisabled = String(!canPin());
  saveIfReady(jobs, scene);
}

function showExample() {
  const shown = stored.examples.find(({ query }) => {
    const { settings, pins } = example(query);
    const curves = [settings, ...pins];
    const current = [state.settings, ...state.pins];
    return curves.length === current.length && curves.every((one, k) => same(one, current[k]));
  });
  find("#lab-example").value = shown?.query ?? "";
  // The story stays while the reader plays with its example, so that the page does not jump.
  if (shown) say(find("#lab-story"), shown.story);
  markCurrent("#lab-story", shown);
}

/** @param {import("./jobs.js").Jobs} jobs */
function showRefusals(jobs) {
  /** @type {(place: string, ...list: Job[]) => [string, Result][]} */
  const at = (place, ...list) => list.map((job) => [place, work.result(job)]);
  const link = "This link needs two independent ratios, and one range. Here is an example instead.";
  results.showRefusals([
    ["curve", { message: linkRefused ? link : "" }],
    ...at("curve", jobs.curve, jobs.definitions),
    ...jobs.pins.map((job) => {
      const { message } = work.result(job);
      return /** @type {[string, Result]} */ (["curve", { message: message && `A pin: ${message}` }]);
    }),
    ...at("point", jobs.point, jobs.digits),
    ...at("fit", ...jobs.fits),
    ...at("derivation", jobs.derivation),
    ...at("download", jobs.latex, jobs.solver, jobs.python),
  ]);
}

/**
 * @param {import("./jobs.js").Jobs} jobs
 * @param {boolean} drawn
 */
function showProgress(jobs, drawn) {
  const job = work.ready ? work.pending : undefined;
  const fitted = jobs.fits.filter((fit) => work.result(fit).finished).length / jobs.fits.length;
  const share = job && (job[0] === "fit" ? fitted : work.result(job).reply?.done);
  results.showStatus(work, { drawn, refused: Boolean(work.result(jobs.curve).message), share });
}

/**
 * @param {import("./jobs.js").Jobs} jobs
 * @param {Scene} scene
 */
function saveIfReady(jobs, scene) {
  const kind = awaitedFile;
  let text;
  if (kind === "latex" || kind === "solver" || kind === "python") {
    text = work.result(jobs[kind]).reply?.text;
  } else if (kind && work.result(jobs.curve).reply && work.pending?.[0] !== "curve") {
    text = (kind === "figure" ? figure : table)(scene);
  }
  if (text === undefined) return;
  awaitedFile = "";
  save(kind, text);
}

// The buttons

function canPin() {
  const solved = work.result(currentJobs().curve).reply;
  return solved && state.pins.length < address.MOST_PINS && !isPinned(state.settings);
}

/** @param {Settings} pin */
function unpin(pin) {
  const pins = state.pins.filter((other) => !same(address.alongside(newest.settings, other), pin));
  go({ ...state, pins });
  find("#lab-pin").focus();
}

find("#lab-pin").onclick = () => {
  if (canPin()) go({ ...state, pins: [...state.pins, address.curveOf(state.settings)] });
};
find("#lab-fit").onclick = () => change({ fits: "true" });
find("#lab-digits").onclick = () => change({ digits: "true" });
find("#lab-stop").onclick = () => {
  if (work.paused) return go(state);
  // What was asked for is withdrawn, or it would start again with the next change.
  change({ fits: "", digits: "" });
  work.paused = true;
  render();
};
find("#lab-back").onclick = () => step(-1);
find("#lab-next").onclick = () => step(1);
find("#lab-derivation").onkeydown = (/** @type {KeyboardEvent} */ event) => {
  const by = { ArrowRight: 1, PageDown: 1, ArrowLeft: -1, PageUp: -1 }[event.key];
  if (!by || event.altKey || event.metaKey) return;
  event.preventDefault();
  step(by);
};
find("#lab-derivation").ontoggle = () => {
  const { open } = find("#lab-derivation");
  if (open !== Boolean(state.settings.step)) change({ step: open ? "1" : "" });
};
find("#lab-take").ontoggle = render;
for (const button of findAll("[data-download]")) {
  button.onclick = () => {
    [awaitedFile, work.paused] = [button.dataset.download, false];
    render();
  };
}
for (const button of findAll("[data-present]")) {
  button.hidden = !document.fullscreenEnabled;
  button.onclick = () => {
    if (document.fullscreenElement) document.exitFullscreen();
    else find(`#${button.dataset.present}`).requestFullscreen();
  };
}

fill(find("#lab-example"), stored.examples.map(({ query, title }) => [query, title]));
find("#lab-example").prepend(Object.assign(new Option("your own", ""), { disabled: true }));
find("#lab-example").onchange = () => {
  location.hash = find("#lab-example").value;
};

keep(["curve", address.curveOf(state.settings)]);
addEventListener("hashchange", followAddress);
new ResizeObserver(render).observe(find("#lab-chart"));
followAddress();
