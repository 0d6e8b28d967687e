"""The state of the stages: a store of entries, and the structures kept in it."""
