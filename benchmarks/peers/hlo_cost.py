"""HLO OPTIMISED_HLO: XLA's own cost analysis of a step, which JAX exposes.

FLOPs are counted before optimisation, which hides products in library calls, and bytes after it, once ops are
fused. Bytes count whether or not they come from a cache.
"""

import json
import sys
from pathlib import Path

import jax
from jaxlib import _hlo, _jax


def cost(text: str) -> dict[str, float]:
    return _jax.hlo_module_cost_analysis(jax.devices("cpu")[0].client, _hlo.hlo_module_from_text(text))


if __name__ == "__main__":
    plain, optimised = (Path(name).read_text() for name in sys.argv[1:])
    work = {"flops": cost(plain)["flops"], "bytes": cost(optimised)["bytes accessed"]}
    print(json.dumps(work))
