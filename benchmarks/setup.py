"""How much longer `askllm setup --dry-run` takes than its slowest host's probe."""

from benchmarks.doctor import SLOW_STAND_IN, compare
from benchmarks.measure import scratch_world
from tests.hosts.machine import install_real

REAL_HOSTS = ("claude", "codex", "gemini", "grok", "opencode", "pi")
DRY_RUN = ["setup", "--dry-run"]
AS_SETUP_RUNS_IT = {"GEMINI_CLI_NO_RELAUNCH": "true"}


async def main():
    with scratch_world() as world:
        for host in REAL_HOSTS:
            install_real(world, host)
        await compare(world, "A dry run with six real hosts", DRY_RUN, AS_SETUP_RUNS_IT)
    with scratch_world() as world:
        for program in (*REAL_HOSTS, "agy"):
            world.script(program, SLOW_STAND_IN)
        await compare(world, "Seven stand-ins of 1 s a probe", DRY_RUN, {}, at_once=32)
