"""varsel beside its peers. Run `python -m benchmarks --help` in the checkout."""

import os

# A first small search would otherwise run uncompiled.
os.environ["VARSEL_COMPILE"] = "1"
