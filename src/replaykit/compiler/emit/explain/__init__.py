"""What an import says about its result.

`advice` words its warnings. `evidence` gives the reason for each field, for the review file and
`inspect --why`. `profile` stores the capture's statuses and times, for comparison with a run.
"""
