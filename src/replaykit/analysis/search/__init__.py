"""What `capacity` and `shrink` share. Both answer a question by running many trials on one target.

`bench` sets the target up once, runs each trial, and lets the target rest in between. `rules`
follows one rule of a gate from trial to trial: its step, its metric, and the requests that count
against it. `reduce` is delta debugging, made to need few tests.

For example, `reduce("abcdef", lambda kept: "b" in kept and "e" in kept)` gives `["b", "e"]`. In a
shrink, the letters are endpoints or records, and each test is a trial on the bench.
"""
