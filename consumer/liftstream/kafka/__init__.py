"""The Kafka runner: drives the stages from topics, in transactions."""
