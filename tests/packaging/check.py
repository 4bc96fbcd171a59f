"""Install askllm in each way that a user would, and try each installation.

    python -m tests.packaging.check [PYTEST ARGUMENTS]
    python -m tests.packaging.check --bounds [PYTEST ARGUMENTS]

Installing needs the package index, so it happens here. askllm itself runs only afterwards, under
pytest, which has no network. With --bounds, the ordinary tests run on the oldest dependencies that
pyproject.toml allows.
"""

import argparse
import itertools
import os
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from uv import find_uv_bin

from tests.github.runner import run_action

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
PYTHONS = ("3.11", "3.13")
WAYS = [*itertools.product(PYTHONS, ("wheel", "git"), ("pip", "uv")), (PYTHONS[-1], "git", "pipx")]
UV = find_uv_bin()


def run(*argv, cwd=None, **env):
    argv, env = list(map(str, argv)), os.environ | {name: str(env[name]) for name in env}
    done = subprocess.run(argv, cwd=cwd, env=env, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(argv)} failed:\n{done.stdout}{done.stderr}")
    return done.stdout.strip()


def find_python(version):
    """pyenv's shims refuse a version that is not selected, so its folders are searched too."""
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    folders = [*map(str, pyenv.glob(f"versions/{version}.*/bin")), os.environ["PATH"]]
    find = [UV, "python", "find", "--system", "--no-project", version]
    return run(*find, PATH=os.pathsep.join(folders))


def publish(folder):
    """The working tree as a repository, an sdist, and a wheel that is built from that sdist."""
    repository = folder / "repository"
    listed = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in listed.split("\0"):
        if (ROOT / name).is_file():
            (repository / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, repository / name)
    author = ["-c", "user.name=check", "-c", "user.email=check@example.invalid"]
    for step in (["init"], ["add", "--all"], [*author, "commit", "-m", "Everything"]):
        run("git", *step, cwd=repository, GIT_CONFIG_GLOBAL=os.devnull)
    run(UV, "build", "--python", sys.executable, "--out-dir", folder / "dist", cwd=repository)
    return {"wheel": next(folder.glob("dist/*.whl")), "git": f"git+{repository.as_uri()}"}


def install(place, python, source, installer):
    """Leaves the executables in `place/bin`."""
    if installer == "pip":
        run(python, "-m", "venv", place)
        run(place / "bin/python", "-m", "pip", "install", "--no-compile", source, cwd=place)
    elif installer == "pipx":
        folders = {"PIPX_HOME": place / "pipx", "PIPX_BIN_DIR": place / "bin"}
        pipx = [UV, "tool", "run", "--python", python, "pipx", "install", "--python", python]
        run(*pipx, source, cwd=place.parent, PIPX_MAN_DIR=place / "man", **folders)
    else:
        folders = {"UV_TOOL_DIR": place / "tools", "UV_TOOL_BIN_DIR": place / "bin"}
        run(UV, "tool", "install", "--python", python, source, cwd=place.parent, **folders)
    print(f"Installed {place.name}.", flush=True)


def install_as_action(folder, python):
    """By the step of action.yml, which leaves the executables in `action/askllm-*/bin`."""
    (folder / "action").mkdir()
    env = os.environ | {"RUNNER_TEMP": str(folder / "action")}
    job = run_action(folder / "repository", env, python={"python-path": python}, review={})
    if job.status:
        sys.exit(f"The action could not install askllm:\n{job.log}")
    print("Installed by the action.", flush=True)


def prepare(folder):
    sources, pythons = publish(folder), {version: find_python(version) for version in PYTHONS}

    def install_by(way):
        version, source, installer = way
        install(folder / "-".join(way), pythons[version], sources[source], installer)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(install_by, WAYS))
    install_as_action(folder, pythons[PYTHONS[-1]])
    # Fills the cache from which a host later starts it, offline.
    uvx = [UV, "tool", "run", "--python", sys.executable, "--from", sources["git"]]
    run(*uvx, "python", "-c", "", cwd=folder, UV_CACHE_DIR=folder / "uv-cache")
    pinned = folder / "pinned"
    run(UV, "venv", "--python", pythons[PYTHONS[-1]], pinned)
    constrained = ["--constraint", ROOT / "constraints.txt", f"{sources['wheel']}[dev,local]"]
    run(UV, "pip", "install", "--python", pinned, "--only-binary", ":all:", *constrained)
    print(f"constraints.txt installs on Python {PYTHONS[-1]}.", flush=True)


def oldest_environment(folder):
    bounded = [*PROJECT["dependencies"], *PROJECT["optional-dependencies"]["local"]]
    pins = [re.sub(r">=([^,]+).*", r"==\1", wanted) for wanted in bounded]
    run(UV, "venv", "--python", find_python(PYTHONS[0]), folder)
    run(UV, "pip", "install", "--python", folder, "--editable", f"{ROOT}[dev]", *pins)
    print(f"Installed {', '.join(pins)}.", flush=True)
    return folder / "bin/python"


def main():
    parser = argparse.ArgumentParser(usage=__doc__, allow_abbrev=False)
    parser.add_argument("--bounds", action="store_true")
    options, for_pytest = parser.parse_known_args()
    with tempfile.TemporaryDirectory(prefix="askllm-packaging-") as folder:
        if options.bounds:
            pytest = [oldest_environment(Path(folder)), "-m", "pytest"]
        else:
            prepare(Path(folder))
            pytest = [sys.executable, "-m", "pytest", "tests/packaging/installed.py"]
        env = os.environ | {"TESTS_INSTALLED": folder}
        return subprocess.run([*pytest, *for_pytest], cwd=ROOT, env=env).returncode


if __name__ == "__main__":
    sys.exit(main())
