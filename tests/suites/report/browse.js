// Opens a page in Chromium, takes the steps in the JSON of the second argument, and prints what each
// has left in sight.
"use strict";

const { execFileSync } = require("node:child_process");
const { chromium } = require("playwright-core");

/** Runs in the page. */
function observe() {
  const shown = (selector) => [...document.querySelectorAll(selector)].filter((it) => it.checkVisibility());
  const texts = (selector) => shown(selector).map((it) => it.innerText.replace(/\s+/g, " ").trim());
  const luminance = (colour) => {
    const linear = (part) => (part <= 0.04045 ? part / 12.92 : ((part + 0.055) / 1.055) ** 2.4);
    const [red, green, blue] = colour.match(/[\d.]+/g).map((part) => linear(part / 255));
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05;
  };
  document.documentElement.style.background = "Canvas";
  const paper = luminance(getComputedStyle(document.documentElement).backgroundColor);
  const contrasts = shown("body *").map((it) => luminance(getComputedStyle(it).color) / paper);
  const isMarked = (it) => parseFloat(getComputedStyle(it).outlineWidth) > 0;
  return {
    header: texts("header")[0],
    verdict: texts(".verdict").join(" | "),
    sections: shown("main h2").map((it) => it.firstChild.data.trim()),
    titles: texts("h3 a"),
    differences: texts(".differences li"),
    text: texts("main")[0],
    footer: texts("footer")[0],
    chosen: shown(".filter").filter(isMarked).map((it) => it.innerText),
    target: document.querySelector("article:target a")?.innerText,
    contrast: Math.min(...contrasts.map((it) => Math.max(it, 1 / it))),
    overflows: document.documentElement.scrollWidth > innerWidth,
    height: document.documentElement.scrollHeight,
    foreign: document.querySelectorAll("img, script, a:not([href^='#'])").length,
  };
}

/** Copies the command of the item with this title by the keyboard alone, and pastes it elsewhere. */
async function copy(page, title) {
  await page.getByRole("link", { name: title }).focus();
  for (let tabs = 0; tabs < 5; tabs += 1) {
    await page.keyboard.press("Tab");
    if (await page.locator(".copy summary:focus").count()) break;
  }
  for (const key of ["Enter", "Tab", "Control+a", "Control+c"]) await page.keyboard.press(key);
  const other = await page.context().newPage();
  await other.setContent("<textarea></textarea>");
  await other.locator("textarea").press("Control+v");
  return other.locator("textarea").inputValue();
}

async function main([file, steps]) {
  const executablePath = execFileSync("sh", ["-c", "command -v chromium"]).toString().trim();
  const args = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"];
  const browser = await chromium.launch({ executablePath, args });
  const page = await (await browser.newContext({ viewport: { width: 1000, height: 700 } })).newPage();
  const requests = new Set();
  page.on("request", (request) => requests.add(request.url().split("#")[0]));
  await page.goto(`file://${file}`);
  const results = [];
  for (const step of JSON.parse(steps)) {
    if (step.width) await page.setViewportSize({ width: step.width, height: 700 });
    if (step.media) await page.emulateMedia(step.media);
    if (step.click) await page.getByText(step.click, { exact: true }).filter({ visible: true }).first().click();
    if (step.reload) await page.reload();
    if (step.pdf) await page.pdf({ path: step.pdf });
    if (step.picture) await page.screenshot({ path: step.picture, fullPage: true });
    const copied = step.copy && (await copy(page, step.copy));
    results.push({ ...(await page.evaluate(observe)), copied, requests: requests.size });
  }
  console.log(JSON.stringify(results));
  await browser.close();
}

main(process.argv.slice(2));
