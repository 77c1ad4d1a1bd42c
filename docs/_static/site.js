// Marks each figure or inline formula that is wider than its box, so that site.css can say that it scrolls.

function isTooWide(box) {
  // A formula is measured by itself: MathJax's hidden copy for screen readers adds to the width of its box.
  const width = box.matches(".math") ? box.querySelector("mjx-math")?.offsetWidth : box.scrollWidth;
  return width > box.clientWidth + 2;
}

addEventListener("DOMContentLoaded", () => {
  const observer = new ResizeObserver((entries) => requestAnimationFrame(() => {
    const verdicts = entries.map(({ target }) => [target, isTooWide(target)]);
    for (const [box, scrolls] of verdicts) box.classList.toggle("scrolls", scrolls);
  }));
  for (const part of document.querySelectorAll(".cell_output > img, .gc-animation, span.math")) {
    observer.observe(part.closest("span.math, .output, .cell_output"));
  }
});
