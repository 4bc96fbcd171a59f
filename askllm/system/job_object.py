"""Job objects. Windows ends a job when its last handle closes, as ours does at our death."""

import ctypes
import subprocess
import sys
from collections.abc import Mapping, Sequence
from ctypes import wintypes
from pathlib import Path
from typing import Self

import trio

from askllm.system.windows_programs import check_windows_line, without_shell

assert sys.platform == "win32"

GRACE = 3

_CREATE_SUSPENDED = 0x4
_EXTENDED_LIMITS = 9
_KILL_ON_CLOSE = 0x2000
_PROCESS_ACCESS = 0x1 | 0x100 | 0x800  # terminate, set quota, suspend and resume

_kernel = ctypes.WinDLL("kernel32", use_last_error=True)
_kernel.CreateJobObjectW.restype = _kernel.OpenProcess.restype = wintypes.HANDLE


class _BasicLimits(ctypes.Structure):
    _fields_ = (
        ("user_time_limits", ctypes.c_int64 * 2),
        ("flags", wintypes.DWORD),
        ("working_set_sizes", ctypes.c_size_t * 2),
        ("active_process_limit", wintypes.DWORD),
        ("affinity", ctypes.c_size_t),
        ("priority_and_scheduling", wintypes.DWORD * 2),
    )


class _ExtendedLimits(ctypes.Structure):
    _fields_ = (
        ("basic", _BasicLimits),
        ("io_counters", ctypes.c_uint64 * 6),
        ("memory_sizes", ctypes.c_size_t * 4),
    )


def _checked(result: int | None) -> int:
    if not result:
        raise ctypes.WinError(ctypes.get_last_error())
    return result


class Group:
    """A process with three pipes, and everything that it starts."""

    def __init__(self, leader: trio.Process, *, brief: bool) -> None:
        self.leader = leader
        self._brief = brief
        self._job: wintypes.HANDLE | None = None

    @classmethod
    async def start(
        cls, argv: Sequence[str], env: Mapping[str, str], cwd: Path | None, *, brief: bool = False
    ) -> Self:
        """A `brief` program gets a moment to end by itself. No other can be asked to end here."""
        await trio.lowlevel.checkpoint_if_cancelled()
        argv = without_shell(argv, env.get("PATH", ""))
        check_windows_line(argv)
        with trio.CancelScope(shield=True):
            leader = await trio.lowlevel.open_process(
                argv,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env=env,
                cwd=cwd,
                # Suspended, so that it can start nothing before it is in the job.
                creationflags=_CREATE_SUSPENDED | subprocess.CREATE_NO_WINDOW,
            )
            group = cls(leader, brief=brief)
            try:
                group._enclose()
            except OSError:
                await group.aclose()
                raise
        return group

    def kill(self) -> None:
        job, self._job = self._job, None
        if job:
            _kernel.CloseHandle(job)
        self.leader.kill()

    async def aclose(self) -> None:
        with trio.CancelScope(shield=True):
            with trio.move_on_after(GRACE if self._brief else 0):
                await self.leader.wait()
            self.kill()
            await self.leader.wait()
            for stream in filter(None, (self.leader.stdin, self.leader.stdout, self.leader.stderr)):
                await stream.aclose()

    def _enclose(self) -> None:
        job = self._job = wintypes.HANDLE(_checked(_kernel.CreateJobObjectW(None, None)))
        limits = _ExtendedLimits(_BasicLimits(flags=_KILL_ON_CLOSE))
        size = ctypes.sizeof(limits)
        _checked(_kernel.SetInformationJobObject(job, _EXTENDED_LIMITS, ctypes.byref(limits), size))
        opened = _checked(_kernel.OpenProcess(_PROCESS_ACCESS, False, self.leader.pid))
        process = wintypes.HANDLE(opened)
        try:
            _checked(_kernel.AssignProcessToJobObject(job, process))
            if ctypes.WinDLL("ntdll").NtResumeProcess(process):
                raise OSError("the process could not be resumed")
        finally:
            _kernel.CloseHandle(process)
