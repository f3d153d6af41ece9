"""The README's commands and examples run, and the manual keeps up with the product."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

from typer.main import get_command

from pipeline.cli import app
from pipeline.params import Params
from tests.data import hourly

REPOSITORY = Path(__file__).parents[1]
README = (REPOSITORY / "README.md").read_text()


def test_the_readmes_commands_and_python_run(empty):
    hourly(400).to_csv(empty.root / "my.csv", index=False)
    commands = re.findall(r"^informer (.*)", README, re.M)
    assert len(commands) == 5
    for command in commands:
        empty.run(*shlex.split(command, comments=True))
    assert len((empty.root / "tomorrow.csv").read_text().splitlines()) == 1 + 2 * 48
    (example,) = re.findall(r"```python\n(.*?)```", README, re.S)
    assert (
        b"q90"
        in subprocess.run([sys.executable, "-c", example], check=True, capture_output=True).stdout
    )


def test_make_run_passes_its_source_on_as_one_word():
    plan = subprocess.run(
        ["make", "-n", "run", "DATA=a b.csv"], cwd=REPOSITORY, capture_output=True, text=True
    )
    assert 'informer run "$DATA"' in plan.stdout


def test_every_link_between_pages_leads_somewhere():
    for page in [REPOSITORY / "README.md", *REPOSITORY.glob("docs/*.md")]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page, path)
            if anchor:
                titles = re.findall(r"^#+ (.*)", target.read_text(), re.M)
                assert anchor in [
                    re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles
                ]


def test_every_setting_is_described_and_every_command_has_an_example():
    page = (REPOSITORY / "docs/settings.md").read_text()
    tree = Params.load(REPOSITORY / "params.yaml").tree
    assert [key for keys in tree.values() for key in keys if f"{key}`" not in page] == []
    commands = get_command(app).commands
    assert all(
        f"informer {name}" in command.epilog
        for name, command in commands.items()
        if not command.hidden
    )
