"""A cluster whose figures can be worked out by hand.

It has two nodes of 64 CPUs and no GPUs, each in a partition of its own, and was polled daily for 14 weeks.
In week w, from 0, one job holds 20 + 2w CPUs of n1, with 500 MiB each. n2 is down on days 10, 60 and 61.
"""

DAY = 86_400
# 2026-01-05 00:00 UTC.
MONDAY = 1_767_571_200
WEEKS = 14
# The name of n1's partition, of the jobs and their user and account, and the reason for the outages.
NASTY = "<img/src=//a.invalid>&amp;</style><script>alert(1)</script>$x^${{7*7}}\u202e"
