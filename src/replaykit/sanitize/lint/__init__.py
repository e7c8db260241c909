"""`lint`'s search of an edited workload for secrets and personal data.

`audit` walks the workload, its comments and the files beside it. `suspects` judges each literal,
under any encoding. There is no capture to compare with, so it goes by form: `ada@mailbox.co` is
reported, and `ada@example.com` is not, because stand-ins come from reserved ranges or carry a check
mark. A finding names the place and never the value.
"""
