"""Learning beside a loop that the user owns, in a process of its own."""
