"""Where records come from: Kafka clients and files."""
