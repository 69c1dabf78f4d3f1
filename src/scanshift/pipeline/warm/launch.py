"""`launch.py PYTHON SCRIPT [ARGUMENT...]` has a job server run the script, and exits with the script's status.

Where no server takes it, the command runs as it is. This starts with every job, so it imports next to nothing.
"""

import marshal
import os
import signal
import socket
import sys

ADDRESSES = "SCANSHIFT_JOB_SERVERS"  # the environment variable that lists the servers' sockets
ACCEPTED = b"accepted\n"
GRACE_SECONDS = 5
KILLED = 128  # plus the signal's number, as a shell reports it


def ask(address: str, arguments: list[str]) -> int | None:
    """The script's exit status, or None if this server did not start it."""
    with socket.socket(socket.AF_UNIX) as connection, connection.makefile("rb") as replies:
        try:
            connection.connect(address)
            socket.send_fds(connection, [b"\0"], [0, 1, 2])
            connection.sendall(marshal.dumps((arguments, os.getcwd(), dict(os.environ))))
            if replies.readline() != ACCEPTED:
                return None
        except OSError:
            return None
        # Ctrl-C reaches the job itself, which may then clean up. If it goes on, as when a library has swallowed the
        # interrupt, the alarm ends this process, and the job dies with it.
        signal.signal(signal.SIGINT, lambda *_: signal.alarm(GRACE_SECONDS))
        status = int(replies.readline() or -signal.SIGKILL)
    return status if status >= 0 else KILLED - status


def main(command: list[str]) -> None:
    program, *arguments = command
    if program == sys.executable and arguments and arguments[0].endswith(".py"):
        for address in os.environ.get(ADDRESSES, "").split(os.pathsep):
            status = ask(address, arguments)
            if status is not None:
                sys.exit(status)
    os.execvp(program, command)


if __name__ == "__main__":
    main(sys.argv[1:])
