"""Events in SQLite or PostgreSQL.

A posted batch is one row of the `inbox`, so acknowledging it costs the same however many accounts it holds.
`compaction` then cuts the waiting batches into `segments`: compressed runs of one account's rows. An account's `window`
is therefore a short range of one index, and erasing or expiring events is deleting rows.
"""
