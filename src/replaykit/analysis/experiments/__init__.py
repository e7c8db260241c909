"""Experiments that vary how requests overlap, and hold everything else still."""
