"""Pacers, the session executor, one driver for each protocol, workers and the cluster."""
