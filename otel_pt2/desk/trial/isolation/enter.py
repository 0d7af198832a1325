"""Runs a command in namespaces of its own: python -I -S enter.py VIEW.json [COMMAND...]

This guards against a job's accidents, and not against an attacker. It calls the kernel itself,
since the tools that could do it are absent or too old on most clusters, where a user installs none.
It imports nothing of the package, so that it starts at once and has no thread.
"""

import contextlib
import ctypes
import errno
import fcntl
import itertools
import json
import os
import pwd
import re
import shutil
import signal
import socket
import struct
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, NoReturn

MOST_COPIED_BYTES = 1 << 30

_NEW_USERS = 0x10000000
_NEW_MOUNTS_IPC_PIDS_NETWORK = 0x20000, 0x8000000, 0x20000000, 0x40000000
_BIND, _RECURSIVE, _PRIVATE = 0x1000, 0x4000, 0x40000
_MOUNT_SETATTR, _AT_CWD, _AT_RECURSIVE = 442, -100, 0x8000
_SET_PARENT_DEATH_SIGNAL, _SET_INTERFACE_FLAGS = 1, 0x8914
_libc = ctypes.CDLL(None, use_errno=True)


class View(NamedTuple):
    """What the command is to see. All paths are real and absolute."""

    parent: int  # it ends when this process does
    layers: str  # an empty folder, for what it writes
    refusal: str  # a file that gets the reason, if it cannot be started
    has_network: bool
    shared: list[str]  # folders in which its writes last
    folders: list[str]  # to be made the user's own
    files: dict[str, str]  # each file to replace, and the one to copy in its place


def _call(function: str, *arguments: object, about: str = "") -> None:
    if getattr(_libc, function)(*arguments) < 0:
        number = ctypes.get_errno()
        raise OSError(number, os.strerror(number), about or function)


def _mount(source: str, target: str, kind: str = "", flags: int = 0, options: str = "") -> None:
    texts = [os.fsencode(each) for each in (source, target, kind, options)]
    _call("mount", *texts[:3], ctypes.c_ulong(flags), texts[3], about=f"mounting {source}")


def _bind_read_only(source: str, target: str) -> None:
    _mount(source, target, flags=_BIND | _RECURSIVE)
    read_only, path = struct.pack("4Q", 1, 0, 0, 0), os.fsencode(target)
    arguments = _AT_CWD, path, _AT_RECURSIVE, read_only, ctypes.c_size_t(len(read_only))
    _call("syscall", ctypes.c_long(_MOUNT_SETATTR), *arguments, about=f"protecting {source}")


def _enter_namespaces(has_network: bool) -> None:
    flags = sum(_NEW_MOUNTS_IPC_PIDS_NETWORK[: 3 if has_network else 4])
    user, group = os.geteuid(), os.getegid()
    try:
        _call("unshare", flags)
    except PermissionError:  # expected: all but root need a namespace of users for that
        _call("unshare", flags | _NEW_USERS, about="creating a user namespace")
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
        Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
    _mount("none", "/", flags=_RECURSIVE | _PRIVATE)  # or the machine would see our mounts


class _Root:
    """A second root folder, which shows the files of the first and takes no write to them."""

    def __init__(self, view: View) -> None:
        self._view, self._numbers = view, itertools.count()
        table = Path("/proc/self/mountinfo").read_bytes().splitlines()
        points = (re.sub(rb"\\(\d{3})", _unescaped, line.split()[4]) for line in table)
        self._above_mounts = {str(up) for each in points for up in Path(os.fsdecode(each)).parents}
        self._disk, self._memory, self.path = (f"{view.layers}/{n}" for n in ("a", "b", "root"))
        for folder in (self._disk, self._memory, self.path):
            os.mkdir(folder)
        _mount("tmpfs", self._memory, "tmpfs")
        _mount(self.path, self.path, flags=_BIND)

    def build(self) -> None:
        self._cover("/")
        _mount("proc", f"{self.path}/proc", "proc")
        if os.path.isdir("/dev/shm"):
            self._overlay("/dev/shm", self._memory)
        for path, source in self._view.files.items():
            with _unless_gone(source):
                (target := Path(self.path + path)).parent.mkdir(parents=True, exist_ok=True)
                target.unlink(missing_ok=True)
                shutil.copy2(source, target)
        for path in self._view.shared:
            _mount(path, self.path + path, flags=_BIND)
        if not self._view.has_network:
            # Launchers listen under the machine's name, whose address is now out of reach.
            self._add_line("/etc/hosts", f"127.0.0.1 localhost {socket.gethostname()}")
        # On a cluster, a server behind a socket knows the users.
        with contextlib.suppress(KeyError):  # expected: a container's user may have no name
            self._add_line("/etc/passwd", ":".join(map(str, pwd.getpwuid(os.geteuid()))))

    def _add_line(self, path: str, line: str) -> None:
        if os.path.exists(path):
            copy = Path(self._disk, os.path.basename(path))
            copy.write_bytes(os.fsencode(f"{line}\n") + Path(path).read_bytes())
            _mount(str(copy), self.path + os.path.realpath(path), flags=_BIND)

    def _cover(self, folder: str) -> None:
        if folder in ("/dev", "/proc", "/sys"):  # a device still takes writes
            _bind_read_only(folder, self.path + folder)
        elif folder in self._above_mounts:  # an overlay cannot span another mount
            for entry in os.scandir(folder) if os.access(folder, os.R_OK) else self._known(folder):
                with _unless_gone(entry):
                    self._rebuild(os.fspath(entry))
        else:
            try:
                self._overlay(folder, self._disk, self._memory)
            except OSError:  # expected of some file systems, and of a folder that is another's
                if Path.cwd().is_relative_to(folder):
                    raise
                _bind_read_only(folder, self.path + folder)

    def _known(self, folder: str) -> set[Path]:
        """The entries of a folder that may be crossed but not listed, as far as they are known."""
        paths = map(Path, (*self._above_mounts, *self._view.folders))
        return {each for each in paths if str(each.parent) == folder}

    def _rebuild(self, path: str) -> None:
        target = self.path + path
        if os.path.islink(path):
            os.symlink(os.readlink(path), target)
        elif os.path.isdir(path):
            _make_like(path, target)
            self._cover(path)
        elif os.path.isfile(path):  # a socket is left out, since it leads to a real server
            is_small = os.path.getsize(path) <= MOST_COPIED_BYTES
            if is_small and os.access(path, os.R_OK | os.W_OK) and not path.startswith("/usr/"):
                shutil.copy2(path, target)
            else:
                Path(target).touch()
                _bind_read_only(path, target)

    def _overlay(self, folder: str, *stores: str) -> None:
        """The writes go to the first store that can hold them, as NFS and an overlay cannot."""
        layer = f"{stores[0]}/{next(self._numbers)}"
        os.makedirs(f"{layer}/work")
        _make_like(folder, f"{layer}/upper")
        for own in self._view.folders:
            if own.startswith(f"{folder}/"):
                with _unless_gone(own):
                    _make_like(own, f"{layer}/upper{own.removeprefix(folder)}")
        paths = {"lower": folder, "upper": f"{layer}/upper", "work": f"{layer}/work"}
        options = [
            f"{name}dir=" + re.sub(r"[\\,:]", r"\\\g<0>", each) for name, each in paths.items()
        ]
        try:
            options += ["userxattr", "volatile"]
            _mount(folder, self.path + folder, "overlay", options=",".join(options))
        except OSError as error:
            if error.errno != errno.EINVAL or not stores[1:]:
                raise
            self._overlay(folder, *stores[1:])


def _unescaped(octal: re.Match[bytes]) -> bytes:
    return bytes([int(octal[1], 8)])


def _make_like(folder: str, new: str) -> None:
    mode = os.stat(folder).st_mode & 0o1777 | 0o700
    os.mkdir(new)
    os.chmod(new, mode)


@contextlib.contextmanager
def _unless_gone(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except OSError:  # expected if another process has deleted it meanwhile
        if os.path.lexists(path):
            raise


def _exit_as(pid: int) -> NoReturn:
    """The first process of a namespace must also collect its orphans. Its end is theirs."""
    while (ended := os.wait())[0] != pid:
        pass
    status = os.waitstatus_to_exitcode(ended[1])
    os._exit(status if status >= 0 else 128 - status)


def _run(view: View, command: list[str]) -> None:
    working_folder = os.getcwd()
    _enter_namespaces(view.has_network)
    _call("prctl", _SET_PARENT_DEATH_SIGNAL, ctypes.c_ulong(signal.SIGKILL))
    if os.getppid() != view.parent:
        return
    if first := os.fork():
        _exit_as(first)
    _call("prctl", _SET_PARENT_DEATH_SIGNAL, ctypes.c_ulong(signal.SIGKILL))
    (root := _Root(view)).build()
    if not view.has_network:
        with socket.socket() as any_socket:
            fcntl.ioctl(any_socket, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", 1))
    os.chroot(root.path)
    os.chdir(working_folder)
    if command:
        try:
            job = subprocess.Popen(command)
        except OSError as error:  # the job's own failure
            sys.exit(f"cannot run {command[0]!r}: {error.strerror}")
        _exit_as(job.pid)


if __name__ == "__main__":
    given = View(*json.loads(Path(sys.argv[1]).read_text()))
    try:
        _run(given, sys.argv[2:])
    except OSError as refused:
        Path(given.refusal).write_text(f"{ascii(refused.filename)[1:-1]}: {refused.strerror}")
        sys.exit(1)
