"""axe-core's checks, which .ci/system-packages installs."""

import subprocess
from functools import cache
from pathlib import Path


@cache
def _axe():
    modules = subprocess.run(["npm", "root", "--global"], capture_output=True, text=True, check=True).stdout.strip()
    return (Path(modules) / "axe-core" / "axe.min.js").read_text(encoding="utf-8")


def violations(page):
    """Each broken rule with the first element that breaks it, in light and in dark."""
    if not page.evaluate("'axe' in window"):
        page.evaluate(_axe())
    found = []
    for scheme, rules in (("light", {}), ("dark", {"runOnly": ["color-contrast", "link-in-text-block"]})):
        page.emulate_media(color_scheme=scheme)
        result = page.evaluate("(rules) => axe.run({...rules, preload: false, resultTypes: ['violations']})", rules)
        found += [(scheme, each["id"], each["nodes"][0]["html"][:200]) for each in result["violations"]]
    return found
