"""`hwfault memory`: a file per subcommand."""
