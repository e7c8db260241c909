"""Pacers, the session executor, protocol drivers, workers and the cluster."""
