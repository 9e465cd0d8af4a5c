"""old_landlock.py ABI COMMAND...: runs the command on a kernel that says it has this Landlock ABI, or with 0 none.

Programs ask for the ABI, and then use only the rights that it has, so they behave as on that older kernel.
"""

import ctypes
import errno
import fcntl
import os
import platform
import select
import struct
import sys

SECCOMP = {"x86_64": 317, "aarch64": 277}[platform.machine()]
CREATE_RULESET, ASKS_FOR_ABI = 444, 1
LOAD, JUMP_IF_EQUAL, RETURN = 0x20, 0x15, 0x06
CALL_NUMBER, THIRD_ARGUMENT = 0, 32
NOTIFY, ALLOW = 0x7FC00000, 0x7FFF0000
SET_FILTER, NEW_LISTENER, NO_NEW_PRIVS = 1, 8, 38
RECEIVE, SEND = 0xC0502100, 0xC0182101


def listen():
    steps = [
        (LOAD, 0, 0, CALL_NUMBER),
        (JUMP_IF_EQUAL, 0, 3, CREATE_RULESET),
        (LOAD, 0, 0, THIRD_ARGUMENT),
        (JUMP_IF_EQUAL, 0, 1, ASKS_FOR_ABI),
        (RETURN, 0, 0, NOTIFY),
        (RETURN, 0, 0, ALLOW),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    libc = ctypes.CDLL(None, use_errno=True)
    libc.prctl(NO_NEW_PRIVS, 1, 0, 0, 0)
    listener = libc.syscall(SECCOMP, SET_FILTER, NEW_LISTENER, struct.pack("HP", len(steps), ctypes.addressof(code)))
    if listener < 0:
        sys.exit(f"seccomp: {os.strerror(ctypes.get_errno())}")
    return listener


abi, command = int(sys.argv[1]), sys.argv[2:]
listener = listen()
child = os.posix_spawnp(command[0], command, os.environ)
ended = os.pidfd_open(child)
while ended not in select.select([listener, ended], [], [])[0]:
    question = bytearray(80)
    try:
        fcntl.ioctl(listener, RECEIVE, question)
        fcntl.ioctl(listener, SEND, question[:8] + struct.pack("qiI", abi, 0 if abi else -errno.ENOSYS, 0))
    except FileNotFoundError:
        pass  # The process that asked has ended.
sys.exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
