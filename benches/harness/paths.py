"""Where the harness finds and keeps its files."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
WORK = ROOT / "target" / "harness"
DIGESTS = ROOT / "benches" / "digests.json"
