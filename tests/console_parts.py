"""A console and a browser, started as a user would, for the tests and the benchmarks."""

import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

PATIENCE_MS = 120_000
CHROMIUM_OPTIONS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
DESKTOP = {"viewport": {"width": 1440, "height": 900}}
PHONE = {"viewport": {"width": 390, "height": 844}, "has_touch": True, "is_mobile": True}
expect.set_options(timeout=PATIENCE_MS)


@contextmanager
def serving(workspace, *options, launcher=("-m", "seedsight"), own_session=False):
    """Yield the process and the link that it prints. It listens on loopback."""
    command = [sys.executable, *launcher, "serve", "--port", "0", "--workspace", str(workspace), *options]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, start_new_session=own_session
    ) as server:
        try:
            link = server.stdout.readline().strip()
            assert link.startswith("http://127.0.0.1:")
            yield server, link
        finally:
            server.send_signal(signal.SIGINT)
            server.wait(120)


@contextmanager
def chromium():
    # The shell is the same engine without the browser's own windows, which take time to draw.
    program = shutil.which("chromium-headless-shell") or shutil.which("chromium")
    assert program, "the console's tests need `chromium` on the PATH; `make test` installs it"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=CHROMIUM_OPTIONS)
        yield browser
        browser.close()


@contextmanager
def chromium_as_equal():
    """For timing. Playwright would start it in a session of its own, which Linux schedules apart."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile, sync_playwright() as playwright:
        command = [
            shutil.which("chromium") or "chromium-headless-shell",
            "--headless",
            "--no-sandbox",
            "--remote-debugging-port=0",
            *CHROMIUM_OPTIONS,
        ]
        command += [f"--user-data-dir={profile}", "about:blank"]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
            try:
                port_file = Path(profile, "DevToolsActivePort")
                while process.poll() is None and not (port_file.exists() and port_file.read_text()):
                    time.sleep(0.1)
                port = port_file.read_text().split()[0]
                yield playwright.chromium.connect_over_cdp(f"http://127.0.0.1:{port}", is_local=True)
            finally:
                process.terminate()


def new_visitor(browser, link, screen=DESKTOP):
    context = browser.new_context(base_url=link.partition("?")[0], **screen)
    context.set_default_timeout(PATIENCE_MS)
    context.request.get(link, max_redirects=0)  # This sets the token's cookie.
    return context


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def figure(page, name):
    """The number on a tile."""
    return page.get_by_role("group", name=name, exact=True).locator(".value")


def add_photos(page, *files):
    page.locator("input[type=file][multiple]").set_input_files(list(files))


def on_screen(picture, x, y):
    """Where a point of the photo shows, once the picture has loaded."""
    expect(picture).not_to_have_attribute("data-width", "0")
    picture.evaluate("image => image.scrollIntoView({block: 'center'})")
    place = picture.bounding_box()
    scale = place["width"] / float(picture.get_attribute("data-width"))
    return place["x"] + scale * float(x), place["y"] + scale * float(y)


def downloaded(page, name):
    with page.expect_download() as download:
        button(page, name).click()
    return download.value.path()


def children_of(parent_id):
    ids = set()
    for status in Path("/proc").glob("[0-9]*/status"):
        with suppress(OSError):
            if f"\nPPid:\t{parent_id}\n" in status.read_text():
                ids.add(int(status.parent.name))
    return ids
