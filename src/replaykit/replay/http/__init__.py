"""HTTP of any version, with no I/O: requests, cookies, expectations and captures."""
