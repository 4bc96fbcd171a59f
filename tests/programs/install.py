"""Install the real programs and the small model that the tests use, into `.tools/`.

Each JSON file beside this one is an npm project. Whatever cannot be had is reported here, and its
tests are then skipped. With `--newest`, the latest release of each CLI goes to a folder of its own.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.github import schema
from tests.support import programs, real_ollama

MODEL_NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
DRIFTING = ("clis", "copilot", "opencode", "pi")  # the others are fixed points of comparison


def install_packages(folder, wanted):
    stamp = folder / "installed.json"
    if stamp.exists() and stamp.read_text() == wanted:
        return
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "package.json").write_text(wanted)
    flags = ["--ignore-scripts", "--no-audit", "--no-fund", "--no-package-lock", "--loglevel=error"]
    subprocess.run(["npm", "install", *flags], cwd=folder, check=True)
    # Some put their binary in place with a script, which must not see or touch the real home.
    with tempfile.TemporaryDirectory() as home:
        env = {"PATH": os.environ["PATH"], "HOME": home, "npm_config_update_notifier": "false"}
        for package in json.loads(wanted)["dependencies"]:
            script = ["npm", "run", "--silent", "--if-present", "postinstall"]
            subprocess.run(script, cwd=folder / "node_modules" / package, env=env, check=True)
    stamp.write_text(wanted)


def install_newest(manifest):
    """Raises if one cannot be had, since the pinned release must not pass for the newest."""
    folder, project = programs.NEWEST / manifest.stem, json.loads(manifest.read_text())
    for package, pinned in project["dependencies"].items():
        view = ["npm", "view", f"{package}@latest", "version"]
        newest = subprocess.run(view, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()
        project["dependencies"][package] = newest
        print(f"{package}: pinned {pinned}, newest {newest}", flush=True)
    install_packages(folder, json.dumps(project))


def download_model():
    if not (programs.MODEL / "complete").exists():
        from huggingface_hub import snapshot_download

        files = ["*.json", "model.safetensors", "merges.txt"]
        snapshot_download(MODEL_NAME, local_dir=programs.MODEL, allow_patterns=files)
        (programs.MODEL / "complete").touch()


def import_into_ollama():
    if real_ollama.IMPORTED.exists() or not (ollama := programs.find("ollama")):
        return
    with tempfile.TemporaryDirectory() as home, real_ollama.serving(ollama, Path(home)) as env:
        shutil.copytree(programs.MODEL, Path(home, "model"))
        Path(home, "Modelfile").write_text(real_ollama.MODELFILE)
        create = [ollama, "create", real_ollama.MODEL]
        subprocess.run(create, cwd=home, env=env, check=True, capture_output=True)
    real_ollama.IMPORTED.touch()


def main():
    manifests = sorted(Path(__file__).parent.glob("*.json"))
    if sys.argv[1:] == ["--newest"]:
        for manifest in manifests:
            if manifest.stem in DRIFTING:
                install_newest(manifest)
        return
    if not shutil.which("npm"):
        print("npm is not installed, so the tests of the vendors' CLIs will skip.", file=sys.stderr)
        manifests = []
    steps = [
        (manifest.stem, install_packages, [programs.TOOLS / manifest.stem, manifest.read_text()])
        for manifest in manifests
    ]
    steps += [("GitHub's schema", schema.extract, [])]
    steps += [("the model", download_model, []), ("Ollama's model", import_into_ollama, [])]
    for name, step, arguments in steps:
        try:
            step(*arguments)
        except Exception as error:
            print(f"Could not install {name}, so its tests will skip: {error}", file=sys.stderr)


if __name__ == "__main__":
    main()
