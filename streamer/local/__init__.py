"""PostgreSQL and Kafka for one machine. Start reading at stack.py."""
