"""What `git cdg` costs, against its targets. Run it with `make bench`."""
