"""Writes one set of models as case folders."""

import argparse
from pathlib import Path

from compare.generate.catalog import SETS


def main() -> None:
    parser = argparse.ArgumentParser(prog="compare.generate", description=__doc__)
    parser.add_argument("set", choices=SETS)
    parser.add_argument("folder", type=Path)
    parser.add_argument("networks", nargs="*", help="only these (default: the whole set)")
    args = parser.parse_args()
    for name in args.networks or SETS[args.set]:
        print(f"Generating {name}", flush=True)
        SETS[args.set][name](args.folder, name)


if __name__ == "__main__":
    main()
