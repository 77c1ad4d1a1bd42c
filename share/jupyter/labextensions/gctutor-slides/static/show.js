// One presentation: a stage that covers JupyterLab, and the lecturer's place in the slides.

import { fit, place, SCALES } from "./fit.js";
import { listenToKeys } from "./keys.js";
import { draw, nextFrame, slidesOf } from "./slide.js";

const STAGE = `<div class="gc-frame"><div class="gc-sheet"></div></div>
  <nav>
    <button data-action="run" title="Run the notebook, which brings its widgets to life">Run all cells</button>
    <button data-action="restart" title="Restart the kernel, and run all cells">Restart</button>
    <button data-action="fullScreen" title="F">Full screen</button>
    <button data-action="leave" title="Escape">Leave</button>
    <span role="status"></span>
    <output></output>
    <button data-action="previous" aria-label="Previous">‹</button>
    <button data-action="next" aria-label="Next">›</button>
  </nav>`;

export class Show {
  #closing = new AbortController();
  #moves = Promise.resolve();  // each waits for the one before, so that quick keys skip nothing
  #waiting = 0;
  #observer = new ResizeObserver(() => this.#keepFitted());

  /** `follow(path, id)` is called for a click on a link to another file. */
  constructor(lab, app, panel, cellIndex, follow) {
    Object.assign(this, { lab, app, panel, follow, slides: slidesOf(panel.model) });
    this.stage = Object.assign(document.createElement("div"), { className: "gc-slides jp-ThemedContainer", tabIndex: -1, innerHTML: STAGE });
    [this.frame, this.sheet] = [".gc-frame", ".gc-sheet"].map((part) => this.stage.querySelector(part));
    document.body.append(this.stage);
    app.shell.node.inert = true;  // so the notebook cannot take the focus, and with it the keys
    this.stage.focus();
    this.#listen();
    const earlier = new Set([...panel.model.cells].slice(0, cellIndex + 1));
    this.#queue(() => this.#open(Math.max(0, this.slides.findLastIndex(([first]) => earlier.has(first)))));
  }

  get isOpen() {
    return !this.#closing.signal.aborted;
  }

  close() {
    if (this.isOpen && document.fullscreenElement) document.exitFullscreen();
    this.remove();
  }

  /** Stays in full screen, for the presentation that takes this one's place. */
  remove() {
    if (!this.isOpen) return;
    this.#closing.abort();
    this.#observer.disconnect();
    this.drawing?.erase();
    this.stage.remove();
    this.app.shell.node.inert = false;
  }

  #listen() {
    const { signal } = this.#closing;
    const actions = {
      next: () => this.#queue(() => this.#step(1)),
      previous: () => this.#queue(() => this.#step(-1)),
      first: () => this.#queue(() => this.#open(0)),
      last: () => this.#queue(() => this.#open(this.slides.length - 1, Infinity)),
      leave: () => this.#queue(() => this.#leave()),
      blank: () => this.stage.classList.add("gc-blank"),
      run: () => this.app.commands.execute("notebook:run-all-cells"),
      restart: () => this.app.commands.execute("notebook:restart-run-all"),
      fullScreen: () => (document.fullscreenElement ? document.exitFullscreen() : document.documentElement.requestFullscreen()),
    };
    listenToKeys(this.stage, actions, signal);
    for (const button of this.stage.querySelectorAll("nav button")) button.onclick = actions[button.dataset.action];
    for (const part of [this.frame, this.sheet]) this.#observer.observe(part);
    for (const name of ["pointerdown", "focusin"]) this.sheet.addEventListener(name, (event) => this.#touch(event), true);
    for (const name of ["pointerup", "pointercancel"]) window.addEventListener(name, () => this.#letGo(), { capture: true, signal });
    this.sheet.addEventListener("click", ({ target }) => target.closest("a[href^='#']") && actions.leave(), true);
    this.panel.disposed.connect(() => this.close());
    const clock = setInterval(() => this.#showProgress(), 500);
    signal.addEventListener("abort", () => clearInterval(clock));
  }

  /** A cell that waits for the kernel has no output, and its slide would look broken. */
  #showProgress() {
    const left = [...this.panel.model.cells].filter((cell) => cell.executionState === "running").length;
    const [status, text] = [this.stage.querySelector("nav [role=status]"), left ? `Cells still to run: ${left}` : ""];
    if (status.textContent !== text) status.textContent = text;
  }

  #queue(move) {
    this.stage.ariaBusy = ++this.#waiting > 0;
    this.#moves = this.#moves
      .then(() => this.isOpen && move())
      .catch(reportError)
      .then(() => (this.stage.ariaBusy = --this.#waiting > 0));
  }

  /** `key` is the lecturer's place on the slide. It outlasts a change of layout, as a page number would not. */
  async #open(index, key = 0) {
    this.drawing?.erase();
    this.sheet.style.opacity = 0;
    Object.assign(this, { index, key, most: SCALES[0], fitted: "", isTouched: false, isGripped: false });
    this.drawing = draw(this.lab, this.panel.content.rendermime, this.slides[index], this.sheet, this.follow);
    await this.drawing.ready;
    this.#refit();
    this.sheet.style.opacity = 1;
  }

  #step(by) {
    const { stops } = this.layout;
    const stop = stops[stops.indexOf(this.#stop()) + by];
    if (!stop) return this.slides[this.index + by] && this.#open(this.index + by, by > 0 ? 0 : Infinity);
    this.key = stop.key;
    this.#place();
  }

  #stop() {
    return this.layout.stops.findLast((stop) => stop.key <= this.key) ?? this.layout.stops[0];
  }

  #sizes() {
    return [this.frame, this.sheet].flatMap((part) => [part.offsetWidth, part.offsetHeight]).join();
  }

  /** Widgets arrive late, solutions unfold, outputs change and windows are resized. */
  #keepFitted() {
    if (this.#sizes() === this.fitted) return;
    this.#queue(async () => this.#sizes() === this.fitted || nextFrame().then(() => this.#refit()));
  }

  #refit() {
    if (this.isGripped || !this.isOpen) return;
    this.layout = fit(this.sheet, this.frame, this.most);
    this.fitted = this.#sizes();
    if (this.isTouched) this.most = this.layout.size;
    this.#place();
  }

  #place() {
    const [stop, { pages }] = [this.#stop(), this.layout];
    place(this.sheet, this.frame, this.layout, stop);
    const part = pages.length > 1 ? ` (${pages.indexOf(stop.page) + 1} of ${pages.length})` : "";
    this.stage.querySelector("nav output").value = `${this.index + 1} / ${this.slides.length}${part}`;
  }

  /** What is being used stays on the screen, holds still under the pointer, and does not swell and shrink by turns. */
  #touch({ type, target }) {
    if (!this.fitted) return;
    const stop = this.#stop();
    this.key = Math.max(stop.key, stop.shown.find(({ element }) => element.contains(target))?.key ?? 0);
    Object.assign(this, { isTouched: true, most: this.layout.size });
    this.isGripped ||= type === "pointerdown" && !target.closest("select");  // an open list swallows the release
  }

  #letGo() {
    if (!this.isGripped) return;
    this.isGripped = false;
    this.#keepFitted();
  }

  /** Back to the notebook, at this slide. A cell under a folded heading is left alone: going there would unfold it. */
  #leave() {
    const notebook = this.panel.content;
    const index = notebook.widgets.findIndex((cell) => cell.model === this.slides[this.index][0] && !cell.isHidden);
    this.close();
    this.app.shell.activateById(this.panel.id);
    notebook.mode = "command";
    if (index >= 0) {
      notebook.activeCellIndex = index;
      notebook.scrollToItem(index, "start").catch(() => {});  // it is rejected when a later scroll overtakes it
    }
    notebook.activate();
  }
}
