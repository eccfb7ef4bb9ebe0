"""Storage and migrations, safe writes, tables, caches, executors and progress."""
