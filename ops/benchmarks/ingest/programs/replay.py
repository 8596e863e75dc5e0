"""Send PostgreSQL the statements that `recording.py` prepared, and do nothing else."""

import io
import pickle
from pathlib import Path

import psycopg2
from job import JOB

connection = psycopg2.connect(**JOB.database)
cursor = connection.cursor()
with Path(JOB.recording).open("rb") as recording:
    while recording.peek(1):
        statement, rows = pickle.load(recording)
        if statement is None:
            connection.commit()
        elif rows is None:
            cursor.execute(statement)
        else:
            cursor.copy_expert(statement, io.BytesIO(rows), 1 << 20)
