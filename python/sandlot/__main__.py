"""`python -m sandlot` is the `sandlot` command."""

import os
import sys

from ._executable import executable

if __name__ == "__main__":
    os.execv(executable(), ["sandlot", *sys.argv[1:]])
