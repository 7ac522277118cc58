"""The work of each subcommand, in a module of its name. `cli.app` imports one when it is run."""
