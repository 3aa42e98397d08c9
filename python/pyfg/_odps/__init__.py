"""The parts of `FgTask`."""
