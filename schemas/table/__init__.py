"""An experiment's table, from a CSV or Parquet file or a data frame.

The entry point is `Experiment.from_table`, in `entry`. Only that call loads the rest, and DuckDB:

- `sources` finds the headings, and gives DuckDB the rows under them.
- `layout` says which heading is which column.
- `spellings` is the SQL that reads numbers, and cuts times, as people write them.
- `labels` merges the spellings of one arm or one period, and puts periods in order.
- `reader` adds the rows up in one pass, and names the row at fault. The rules are `Experiment`'s.
"""
