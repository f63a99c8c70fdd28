"""Solve every position of the 2×2×2 cube, and compare the counts by distance with OEIS A079762."""

import resource
import sys
import time

import numpy as np

import jaxrl

PUBLISHED = [1, 6, 27, 120, 534, 2256, 8969, 33058, 114149, 360508, 930588, 1350852, 782536]
PUBLISHED += [90280, 276]

began = time.perf_counter()
best = jaxrl.solve(jaxrl.tabulate(jaxrl.envs.PocketCube()), discount=1)
seconds = time.perf_counter() - began
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2 ** (
    30 if sys.platform == "darwin" else 20
)

counts = np.bincount(np.rint(-best.values).astype(int)).tolist()
print("quarter turns  positions  published")
for turns, (count, published) in enumerate(zip(counts, PUBLISHED, strict=False)):
    print(f"{turns:>13}{count:>11,}{published:>11,}")
print(f"Tabulated and solved in {seconds:.1f} s and {peak:.1f} GiB.")
sys.exit(counts != PUBLISHED)
