"""Headers that a file says once, or not at all, and that each step still sends.

`browsing` knows what a browser derives from the page that it is on, such as `Referer`. `headers`
writes those, and `headers_from_here`, out on each step as the workload is loaded.
"""
