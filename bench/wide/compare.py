"""Print each case's speed-ups, from the slowest, and hold its answer to Spark's.

python compare.py OURS.json SPARK.json [PEER.json ...]
"""

import json
import math
import sys
from pathlib import Path
from statistics import geometric_mean


def same(a: object, b: object) -> bool:
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(map(same, a, b))
    if isinstance(a, float) and isinstance(b, float):
        return math.isclose(a, b, rel_tol=1e-7)
    return a == b


def main(ours_path: Path, *peer_paths: Path) -> bool:
    ours = json.loads(ours_path.read_text())
    peers = {path.stem: json.loads(path.read_text()) for path in peer_paths}
    spark = next(iter(peers.values()))
    timed = {name: run for name, run in ours.items() if "seconds" in run}
    gains = {
        peer: {
            n: runs[n]["seconds"] / run["seconds"]
            for n, run in timed.items()
            if "seconds" in runs.get(n, {})
        }
        for peer, runs in peers.items()
    }
    print(f"{'case':34}{'seconds':>8}", *(f"{peer:>9}" for peer in peers))
    for name in sorted(
        timed,
        key=lambda n: min((gain[n] for gain in gains.values() if n in gain), default=math.inf),
    ):
        cells = (f"{gain[name]:8.2f}x" if name in gain else " " * 9 for gain in gains.values())
        print(f"{name:34}{timed[name]['seconds']:8.3f}", *cells)
    known = {name: run["answer"] for name, run in spark.items() if "answer" in run}
    failed = [
        name for name in known if name not in timed or not same(timed[name]["answer"], known[name])
    ]
    summary = (
        f"{p} mean {geometric_mean(g.values()):.2f}x, worst {min(g.values()):.2f}x"
        for p, g in gains.items()
    )
    print(*summary, f"refused or different: {' '.join(failed) or 'none'}", sep="; ")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main(*map(Path, sys.argv[1:])))
