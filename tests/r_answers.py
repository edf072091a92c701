"""R's answers on data that the tests generate, stored so that no test needs R.

Each tests/r/<topic>.R writes <topic>.json. To renew them all: uv run python tests/r_answers.py

If there is a <topic>.py beside it, its `tables()` maps names to frames. The script then runs in a
folder that holds each as <name>.csv. It prints its answers as JSON, with jsonlite.
"""

import json
import runpy
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

FOLDER = Path(__file__).parent / "r"


@cache
def answers(topic):
    return json.loads((FOLDER / f"{topic}.json").read_text(encoding="utf-8"))


def tables(topic):
    source = FOLDER / f"{topic}.py"
    return runpy.run_path(str(source))["tables"]() if source.exists() else {}


def renew(topic):
    with tempfile.TemporaryDirectory() as folder:
        for name, frame in tables(topic).items():
            frame.to_csv(Path(folder, f"{name}.csv"), index=False)
        command = ["Rscript", str(FOLDER / f"{topic}.R")]
        printed = subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE).stdout
    (FOLDER / f"{topic}.json").write_text(json.dumps(json.loads(printed)) + "\n", encoding="utf-8")


if __name__ == "__main__":
    for topic in sys.argv[1:] or sorted(script.stem for script in FOLDER.glob("*.R")):
        renew(topic)
