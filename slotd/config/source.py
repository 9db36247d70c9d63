"""Reading the job file from disk. Whoever can write it can run anything as its user."""

import grp
import os
import pwd
import shlex
import stat

from slotd.config.problems import ConfigError, Problem

LARGEST_FILE = 32 * 2**20


def _is_private_group(gid: int) -> bool:
    """Whether the group is the user's alone, as on systems whose umask is 002."""
    try:
        user, group = pwd.getpwuid(os.geteuid()), grp.getgrgid(gid)
    except KeyError:
        return False
    return (
        gid == user.pw_gid
        and group.gr_name == user.pw_name
        and set(group.gr_mem) <= {user.pw_name}
        and all(other.pw_uid == user.pw_uid for other in pwd.getpwall() if other.pw_gid == gid)
    )


def exposure(path: str, found: os.stat_result) -> str | None:
    """How another user could change the file, and what ends that."""
    danger, word = "and so run commands as you", shlex.quote(path)
    if found.st_uid not in (os.geteuid(), 0):
        fix = f'sudo chown "$USER" {word}'
        return f"another user owns this file and can write it, {danger}; run: {fix}"
    by_group = found.st_mode & stat.S_IWGRP and not _is_private_group(found.st_gid)
    if by_group or found.st_mode & stat.S_IWOTH:
        return f"other users can write this file, {danger}; run: chmod go-w {word}"
    for folder in map(os.path.dirname, (os.path.abspath(path), os.path.realpath(path))):
        if os.stat(folder).st_mode & (stat.S_IWOTH | stat.S_ISVTX) == stat.S_IWOTH:
            fix = f"chmod o-w {shlex.quote(folder)}"
            return f"other users can replace this file, {danger}; run: {fix}"
    return None


def _read(path: str, to_run: bool) -> bytes:
    # Without O_NONBLOCK, opening a named pipe would wait for a writer.
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    try:
        found = os.fstat(descriptor)
        if not stat.S_ISREG(found.st_mode):
            raise ValueError("the job file is not a regular file")
        if found.st_size > LARGEST_FILE:
            raise ValueError(f"the job file is larger than {LARGEST_FILE >> 20} MB")
        if to_run and (exposed := exposure(path, found)):
            raise ValueError(exposed)
        with open(descriptor, "rb", closefd=False) as file:
            return file.read()
    finally:
        os.close(descriptor)


def read_job_file(path: str, to_run: bool = True) -> bytes:
    """The file's bytes. If its jobs are `to_run`, no other user may be able to write it."""
    try:
        return _read(path, to_run)
    except FileNotFoundError:
        message = "the job file does not exist; `slotctl init` writes a first one"
    except OSError as error:
        message = f"the job file cannot be read: {error.strerror}"
    except ValueError as error:
        message = str(error)
    raise ConfigError(path, [Problem(None, "", message)])
