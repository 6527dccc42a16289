"""A file for each family of responses. The sandbox imports them: no pandas, and no pydantic."""
