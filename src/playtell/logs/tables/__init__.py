"""From sheets to tables: which table, which columns, which rows, and each row once."""
