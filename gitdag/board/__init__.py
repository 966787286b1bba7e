"""`git cdg board`: a full-screen view of the same operations that the commands call."""
