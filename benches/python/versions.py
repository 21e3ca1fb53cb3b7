"""Prints the versions of the Python peers."""

import platform
from importlib import metadata


def main() -> None:
    versions = [f"Python {platform.python_version()}"]
    versions += [f"uvloop {d.version}" for d in metadata.distributions(name="uvloop")]
    print(", ".join(versions))


if __name__ == "__main__":
    main()
