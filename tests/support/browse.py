"""A job that opens a page in Chromium, in one of the ways that jobs do, and leaves it open.

python browse.py WAY CHROMIUM PROFILE URL FLAG...
"""

import os
import shutil
import subprocess
import sys
import time

way, chromium, profile, url, *flags = sys.argv[1:]
argv = [chromium, "--headless", f"--user-data-dir={profile}", *flags, url]


def wait_for_word():
    """The test makes this file once the page has loaded."""
    while not os.path.exists(profile + ".go"):
        time.sleep(0.05)


if way == "plain":
    os.execv(chromium, argv)
elif way == "background":
    subprocess.Popen(argv)
    wait_for_word()
elif way == "detached":
    if os.fork() == 0:
        subprocess.Popen(argv, start_new_session=True)
        os._exit(0)
    wait_for_word()
elif way == "selenium":
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    for flag in argv[1:-1]:
        options.add_argument(flag)
    driver = webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver")))
    driver.get(url)
    wait_for_word()
    os.kill(os.getpid(), 9)
else:
    import psutil
    from playwright.sync_api import sync_playwright

    launcher = sync_playwright().start().chromium
    context = launcher.launch_persistent_context(profile, executable_path=chromium, args=flags)
    context.pages[0].goto(url)
    wait_for_word()
    if way == "playwright-hung":
        (driver,) = psutil.Process().children()
        driver.children()[0].suspend()
        driver.kill()
        os.kill(os.getpid(), 9)
    time.sleep(3600)
