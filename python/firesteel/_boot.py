"""Starts an executor process, or the parent of an executor's workers.

    python [-S] _boot.py executor|workers DRIVER_VERSION PYSPARK_HOME

The interpreter need not have Firesteel installed, since this finds the copy that it is part of.
"""

import sys


def main(role: str, version: str, pyspark_home: str) -> None:
    own_version = ".".join(map(str, sys.version_info[:2]))
    if own_version != version:
        sys.exit(f"firesteel: {sys.executable} is Python {own_version}, the driver's is {version}")
    if not sys.flags.safe_path:
        del sys.path[0]
    sys.path.insert(0, __file__.rsplit("/", 2)[0])
    from firesteel import _native

    del sys.path[0]
    if role == "executor":
        _native.serve_as_executor([])
        sys.exit("firesteel: no driver started this executor")
    if sys.flags.no_site:
        _native.steady_the_hash_of_none()
        import site

        site.main()

    from firesteel import _takeover

    sys.meta_path.insert(0, _takeover.Finder(pyspark_home))
    _takeover.install_py4j_stand_in()
    from firesteel import _fork_server

    _fork_server.serve()


if __name__ == "__main__":
    main(*sys.argv[1:4])
