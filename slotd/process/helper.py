"""The small process from which keepers are forked, which is far quicker than starting Python."""

import gc
import os
import signal
import socket
import sys

from slotd.process.keeper import become_keeper


def serve() -> None:
    """For each channel that arrives on standard input, fork a keeper and answer with its pid."""
    requests = socket.socket(fileno=os.dup(sys.stdin.fileno()))
    os.dup2(os.open(os.devnull, os.O_RDONLY), sys.stdin.fileno())
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    # A collection would touch, and so copy, every page that the keepers share.
    gc.freeze()
    while descriptors := socket.recv_fds(requests, 1, 1)[1]:
        with socket.socket(fileno=descriptors[0]) as channel:
            channel.set_inheritable(False)
            try:
                pid = os.fork()
            except OSError as error:
                pid = -(error.errno or 1)
            if pid == 0:
                requests.close()
                become_keeper(channel)
        requests.sendall(pid.to_bytes(4, signed=True))
