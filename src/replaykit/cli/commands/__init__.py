"""One thin command in each file, as a function named `command`."""
