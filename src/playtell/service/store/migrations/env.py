"""Alembic runs this inside the transaction that opens a `Database`, so a migration happens whole and once."""

from alembic import context

context.configure(**context.config.attributes, render_as_batch=True, transactional_ddl=True)
context.run_migrations()
