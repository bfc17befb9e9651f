"""The `htpsim` command, one module for each subcommand."""
