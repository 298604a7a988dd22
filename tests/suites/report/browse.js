// Opens the page given as argument in Chromium, clicks each FILTER=CHOICE that follows, and prints
// what was shown. With PICTURE set, it first saves a screenshot there.
"use strict";

const { execFileSync } = require("node:child_process");
const { chromium } = require("playwright-core");

async function main([file, ...clicks]) {
  const executablePath = execFileSync("sh", ["-c", "command -v chromium"]).toString().trim();
  const args = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"];
  const browser = await chromium.launch({ executablePath, args });
  const page = await browser.newPage({ viewport: { width: 1000, height: 700 } });
  let requests = 0;
  page.on("request", () => (requests += 1));
  await page.goto(`file://${file}`);
  if (process.env.PICTURE) {
    await page.screenshot({ path: process.env.PICTURE, fullPage: true });
  }
  const shown = () =>
    page.locator("article:visible h2").evaluateAll((all) => all.map((it) => it.firstChild.data.trim()));
  const titles = [await shown()];
  for (const click of clicks) {
    const [name, choice] = click.split("=");
    await page.getByRole("group", { name }).getByText(choice, { exact: true }).click();
    titles.push(await shown());
  }
  const foreign = await page.locator("img, script, a").count();
  const overflows = await page.evaluate(() => document.documentElement.scrollWidth > innerWidth);
  console.log(JSON.stringify({ titles, requests, foreign, overflows }));
  await browser.close();
}

main(process.argv.slice(2));
