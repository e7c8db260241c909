"""HTTP Archive files, as browsers and proxies export them."""
