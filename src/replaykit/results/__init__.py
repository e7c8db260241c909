"""Histograms, time series and run metadata: stored, loaded and merged."""
