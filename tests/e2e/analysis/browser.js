// Appended to a report by browser.rs: looks at the page as Chromium laid it out, and tells its parent what is wrong.
addEventListener("load", async () => {
  const faults = [];
  const figures = [...document.querySelectorAll("figure:has(svg)")];
  const toggled = [...document.querySelectorAll("details:not([open])")].map((details) => {
    details.open = true;
    return new Promise((done) => details.addEventListener("toggle", done));
  });
  await Promise.all(toggled);
  for (const box of document.querySelectorAll(".table")) {
    if (box.scrollWidth > box.clientWidth) faults.push(`a table is partly out of view: ${box.textContent.slice(0, 80)}`);
  }
  if (document.title === "run" || document.querySelector("img")) faults.push("text from the table ran as markup");
  if (document.documentElement.scrollWidth > innerWidth) faults.push("the page scrolls sideways");
  if (performance.getEntriesByType("resource").length) faults.push("the page loads something");

  for (const figure of figures) {
    const name = figure.querySelector("b").textContent;
    const svg = figure.querySelector("svg");
    const frame = svg.getBoundingClientRect();
    if (frame.width < 300 || frame.height < 100) faults.push(`${name}: too small`);
    const texts = [...svg.querySelectorAll("text")].map((text) => [text.textContent, text.getBoundingClientRect()]);
    texts.forEach(([text, box], index) => {
      if (box.left < frame.left || box.right > frame.right || box.top < frame.top || box.bottom > frame.bottom) {
        faults.push(`${name}: "${text}" is cut off`);
      }
      for (const [other, next] of texts.slice(index + 1)) {
        const across = Math.min(box.right, next.right) - Math.max(box.left, next.left);
        const down = Math.min(box.bottom, next.bottom) - Math.max(box.top, next.top);
        if (across > 1 && down > 2) faults.push(`${name}: "${text}" overlaps "${other}"`);
      }
    });
    const saved = new Image();
    const loaded = new Promise((done) => ((saved.onload = () => done(true)), (saved.onerror = () => done(false))));
    saved.src = figure.querySelector("a[download]").href;
    if (!(await loaded) || saved.naturalWidth !== svg.viewBox.baseVal.width) faults.push(`${name}: the saved SVG is no picture`);
  }
  parent.postMessage(`checked ${figures.length} figures; faults: [${faults.join("\n")}]`, "*");
});
