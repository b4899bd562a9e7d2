#!/usr/bin/env python3
"""Starts Chromium so that it cannot see the machine's network interfaces come and go.

Docker adds one for each episode. Chromium learns of that over a netlink socket, and then gives up
the requests that it has begun with ERR_NETWORK_CHANGED, even those to loopback.
"""

import errno
import os
import socket
import sys

import pyseccomp

rules = pyseccomp.SyscallFilter(pyseccomp.ALLOW)
rules.add_rule(
    pyseccomp.ERRNO(errno.EAFNOSUPPORT),
    "socket",
    pyseccomp.Arg(0, pyseccomp.EQ, socket.AF_NETLINK),
    pyseccomp.Arg(2, pyseccomp.EQ, socket.NETLINK_ROUTE),
)
rules.load()
os.execvp("chromium", ["chromium", *sys.argv[1:]])
