"""Answers as a moderator meets them: one queue, and a file on each player. The report and the console share both."""
