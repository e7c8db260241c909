"""Headers that a file says once, or not at all, and that each step still sends.

`browsing` knows what a browser derives from the page that it is on, such as `Referer`. `headers`
writes those, and `headers_from_here`, out on each step as the workload is loaded.

For example, a browser's session opens `/cart`, and a script then posts to `/api/orders`. The file
has neither header, but the loaded step has the cart's URL as its `Referer`, and an `Origin`. So
replay needs to know none of these rules.
"""
