"""`htpsim cc` with the shortest start, as the compilers in the folder of `htpsim sdk` run it."""

import sys

from htpsim.toolchain.driver import main

sys.exit(main(sys.argv[1:]))
