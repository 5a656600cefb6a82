"""The `templateleak` command. Start at `main`.

Each subcommand is a module with `configure(parser)` and `run(arguments)`, and its docstring is
its line in `--help`. `options`, `console` and `jobs` hold what they share. Anything that loads
pandas or numba is imported inside a function, so that `--help` is instant.
"""
