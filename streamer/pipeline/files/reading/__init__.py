"""Reading tables in text, JSON, Parquet and workbooks. Start at `data_file.open_data_file`."""
