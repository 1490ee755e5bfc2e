"""A model as a dbt model."""
