"""A first run on a small table compiles nothing, and gives what machine code does."""

import json
import os
import subprocess
import sys

import numba
import numpy as np
import pandas as pd
import pytest

from varsel import ModelSpace

RESPONSES = {
    ("gaussian", None): "y",
    **{("binomial", link): "yes" for link in ("logit", "probit", "cloglog")},
    **{(family, None): "count" for family in ("poisson", "negative_binomial")},
    **{("gamma", link): "time" for link in ("log", "inverse")},
    **{(family, None): "grade" for family in ("ordinal", "multinomial")},
    ("cox", None): "Surv(count, x1 < 1)",
}


def results():
    random = np.random.RandomState(0)
    frame = pd.DataFrame(random.randn(40, 3)).add_prefix("x").assign(kind=list("abcd") * 10)
    y = frame.x0 + random.randn(40)
    frame = frame.assign(y=y, yes=y > 0, grade=pd.qcut(y, 3, labels=False), time=np.exp(y))
    frame["count"] = np.floor(2 * frame.time)
    for (family, link), response in RESPONSES.items():
        space = ModelSpace(f"{response} ~ x0 + x1 + x2 + kind", frame, family=family, link=link)
        for choice in space.best("aic"), space.stepwise("aic"), space.lasso(alpha=0.1):
            table = choice.fit.coefficients
            yield from [*table.estimate, *table.std_error]


@pytest.mark.skipif(numba.config.DISABLE_JIT, reason="there is nothing to compare with")
def test_uncompiled_searches_agree_with_compiled_ones(tmp_path):
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("NUMBA", "VARSEL"))}
    environment["NUMBA_CACHE_DIR"] = str(tmp_path)
    printed = subprocess.check_output([sys.executable, __file__], env=environment)
    assert not list(tmp_path.rglob("*.nbi"))
    np.testing.assert_allclose(json.loads(printed), list(results()), rtol=1e-7)


if __name__ == "__main__":
    from varsel.compiled import dispatch

    dispatch._LEAST_PATIENCE = 100  # so that a slow machine does not compile either
    print(json.dumps(list(results())))
