// Starts Chromium or Firefox for the tests and the benchmark. Neither can look up a host's name.
import { basename } from "node:path";
import puppeteer from "puppeteer-core";

const OPTIONS = {
  chrome: {
    args: [
      "--no-sandbox",
      "--disable-gpu",
      "--enable-unsafe-swiftshader", // speedscope draws with WebGL
      "--disable-quic",
      "--disable-component-update",
      "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ],
  },
  firefox: {
    extraPrefsFirefox: {
      "network.dns.disabled": true,
      "dom.ipc.processPrelaunch.enabled": false,
      "browser.sessionhistory.max_total_viewers": 0,
      "browser.navigation.requireUserInteraction": false,
      "dom.navigation.navigationRateLimit.count": 0,
    },
  },
};

export function launch(executablePath, options = {}) {
  const browser = basename(executablePath).startsWith("firefox") ? "firefox" : "chrome";
  return puppeteer.launch({
    browser,
    executablePath,
    headless: executablePath.endsWith("headless-shell") ? "shell" : true,
    timeout: 120_000,
    ...OPTIONS[browser],
    ...options,
  });
}
