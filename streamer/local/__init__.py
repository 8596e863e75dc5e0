"""PostgreSQL and Kafka for one machine."""
