"""What an import says about its result.

`advice` words its warnings. `evidence` gives the reason for each field, for the review file and
`inspect --why`. `profile` stores the capture's statuses and times, for comparison with a run.

For example, if an id in a path is linked, its evidence has the address `path.2`, the reason "an
earlier reply gives it", and the source `POST /orders {json: "$.id"}`. It never has the id.
"""
