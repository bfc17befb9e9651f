"""`python -m tests.comparison SEED COUNT`: how well random models agree, and which do not."""

import sys
from itertools import islice

from htpsim_device.check.qnn_compiler import QnnCompiler
from tests.comparison.comparing import compare
from tests.comparison.random_models import random_models

seed, count = map(int, sys.argv[1:])
with QnnCompiler() as qnn:
    agreement = compare(qnn, islice(random_models(seed), count))
print(*sorted(agreement.unlike), agreement.row(), sep="\n")
