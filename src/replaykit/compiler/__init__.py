"""Routes, steps, delays and the workload itself."""
