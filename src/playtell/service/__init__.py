"""The live service: events stream in, moderators work a queue, and confirmed cases leave.

Only `scoring` and the pages that draw evidence load the scorers, and only once they are needed.
"""
