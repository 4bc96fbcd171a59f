"""Installs the resolvers, copies the source, and runs the one over the other."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import rich

from benchmarks.references import FOLDER
from tests.support.programs import TOOLS

_HERE = Path(__file__).parent
_CONDA = FOLDER / "conda"


def run(*argv, **options):
    subprocess.run([str(word) for word in argv], check=True, **options)


def install():
    if not (FOLDER / "jedi").exists():
        run(sys.executable, "-m", "pip", "install", "-q", "-t", FOLDER / "jedi", "jedi==0.19.2")
    if not (FOLDER / "node_modules").exists():
        run("npm", "install", "--silent", "--prefix", FOLDER, "typescript@5.9")
    if not _CONDA.exists():
        packages = "go-nocgo=1.24", "openjdk=21"
        run("micromamba", "create", "-qy", "-p", _CONDA, "-c", "conda-forge", *packages)


def copy(language, source, name):
    target = FOLDER / language / name
    if not target.exists():
        shutil.copytree(source, target, ignore=shutil.ignore_patterns("__pycache__", "testdata"))
    return FOLDER / language


def resolve(language, *argv, **env):
    answer = FOLDER / f"{language}.tsv"
    if not answer.exists():
        print(f"Resolving {language}", flush=True)
        with open(unfinished := answer.with_suffix(".part"), "wb") as output:
            run(*argv, stdout=output, env=os.environ | {k: str(v) for k, v in env.items()})
        unfinished.rename(answer)


def main():
    FOLDER.mkdir(exist_ok=True)
    install()
    for language, package in (
        ("TypeScript", "reference/node_modules/ajv"),
        ("JavaScript", "pi/node_modules/undici"),
    ):
        source = copy(language, TOOLS / package / "lib", "lib")
        resolve(language, "node", _HERE / "script.cjs", source, NODE_PATH=FOLDER / "node_modules")

    copy("Go", (root := _CONDA / "go") / "src" / "go", "go")
    go = _CONDA / "bin" / "go", "run", _HERE / "go.go", root / "src"
    resolve("Go", *go, GOROOT=root, GOCACHE=FOLDER / "go-cache", CGO_ENABLED=0)

    with zipfile.ZipFile(_CONDA / "lib" / "jvm" / "lib" / "src.zip") as archive:
        names = [name for name in archive.namelist() if name.startswith("java.net.http/")]
        archive.extractall(FOLDER / "Java", names)
    resolve("Java", _CONDA / "bin" / "java", _HERE / "Java.java", FOLDER / "Java")

    source = copy("Python", Path(rich.__file__).parent, "rich")
    resolve("Python", sys.executable, "-P", _HERE / "python.py", source, PYTHONPATH=FOLDER / "jedi")


main()
