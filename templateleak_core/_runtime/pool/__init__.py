"""Run a function on many files in child processes, so that a crash or a hang costs only that file.

Describe the work as a `work.FileWork` and pass it to `executor.executor`. It runs on this machine
or on a Dask cluster, and on both `work.Processes` starts the children and `child` is their program.

No library pool fits. In concurrent.futures and loky one crash fails every pending item, and
multiprocessing.Pool waits for ever for the item that crashed; none of them can stop one that hangs.
pebble does both, but starts its workers through multiprocessing. That either forks, which is unsafe
in the threaded dashboard, or runs the user's script again unless it has a `__main__` guard. It also
refuses to start children from a daemon process, which a Dask worker is by default.
"""
