"""Reads every Delta table under a folder on Firesteel and on Spark, and compares them."""

import sys
from collections import Counter
from pathlib import Path

from engine import Peer

if __name__ == "__main__":
    firesteel, spark = Peer(sys.executable), Peer(sys.argv[1])
    verdicts = Counter()
    for log in sorted(Path(sys.argv[2]).resolve().rglob("_delta_log")):
        ours, sparks = (it.ask(f"SELECT * FROM delta.`{log.parent}`") for it in (firesteel, spark))
        if "error" in ours:
            verdict = "both refuse" if "error" in sparks else "only Firesteel refuses"
        elif "error" in sparks:
            verdict = "only Spark refuses"
        else:
            verdict = "same" if ours == sparks else "DIFFERENT"
        verdicts[verdict] += 1
        if verdict != "same":
            print(f"{verdict}: {log.parent}\n  {ours!s:.400}\n  {sparks!s:.400}", flush=True)
    print(dict(verdicts))
    firesteel.close()
    spark.close()
    sys.exit(1 if verdicts["DIFFERENT"] else 0)
