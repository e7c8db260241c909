"""Requests that the plan settles, which are added without asking the correlator.

A program's session sends the same few requests as every other, with tokens of its own. Such a
request is a *routine*. Each of its parts is one of these:

- a constant, or a cookie from the jar;
- a token whose field's rule leaves no doubt about its source;
- a header or a cookie that the session has sent since its first request, such as its address.

`learning.py` makes a routine of a request that was rewritten in full. `sessions.py` adds later ones
by filling in what differs. While a session sends nothing but routines it needs no memory, and its
replies are only held. At its first other request the held ones are rewritten after all.
"""
