"""How quickly the lab answers a drag, in real JupyterLab, beside a matplotlib redraw of the same contours."""

import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "browser"))
from jupyter_driver import expect, jupyterlab, pixel, settle

import gctutor as gc
from gctutor.plots.render import still
from gctutor.plots.terrain import terrain

SOURCE = """
import gctutor as gc
camel = gc.landscapes.three_hump_camel()
for center in [(-1, 1.4), (1, 1.2), (0, -1.4), (-2, -1), (2, 0.8)]:
    camel = camel.with_well(center, depth=4, radius=0.7)
gc.LandscapeLab(camel, start=(0, 0))
"""
# From each pointer event to the first frame after the picture that answers it.
STOPWATCH = """([event, name]) => {
  window.delays = [];
  let since = null;
  window.watch?.abort();
  const { signal } = (window.watch = new AbortController());
  addEventListener(event, () => (since = performance.now()), { capture: true, signal });
  addEventListener("gc-drawn", ({ target }) => {
    if (since === null || !target.dataset.name.startsWith(name)) return;
    const start = since;
    since = null;
    requestAnimationFrame(() => delays.push(performance.now() - start));
  }, { signal });
}"""


def report(name, delays):
    print(f"{name}: median {statistics.median(delays):.0f} ms, worst {max(delays):.0f} ms, of {len(delays)}")


def main():
    camel = gc.landscapes.three_hump_camel()
    with tempfile.TemporaryDirectory() as folder, jupyterlab(Path(folder)) as lab, lab.scratch(SOURCE) as page:
        board, handle = page.locator(".gc-canvas").first, page.locator('[data-id="bump 1"]')
        expect(handle).to_be_visible()
        for name, event, picture in [
            ("drag to contours", "pointermove", "Landscape"),
            ("release to graph", "pointerup", "Transition"),
        ]:
            delays = []
            for sweep in range(6):
                handle.hover()
                page.mouse.down()
                settle(page)
                page.evaluate(STOPWATCH, [event, picture])
                for step in range(1, 6):
                    page.mouse.move(*pixel(board, camel.box, (1 - 0.1 * step, 1.3 - 0.12 * sweep)))
                    settle(page)
                page.mouse.up()
                settle(page)
                page.wait_for_timeout(100)
                delays += page.evaluate("delays")
            report(name, delays)
    delays = []
    for _ in range(6):
        start = time.perf_counter()
        still([terrain(camel)])
        delays.append(1000 * (time.perf_counter() - start))
    report("baseline, drawing the contours as a matplotlib PNG", delays[1:])


if __name__ == "__main__":
    main()
